package elfcheck

const symbolCacheBytes = 256 << 20

// symbolCache reads a file's symbols when they are first asked for, and starts afresh when it is full.
type symbolCache struct {
	tree   *tree
	tables map[*object]*symbolTable
	bytes  int
}

// of returns an empty table and false for a file whose symbols cannot be read.
func (c *symbolCache) of(o *object) (*symbolTable, bool) {
	table, known := c.tables[o]
	if !known {
		if c.tables == nil || c.bytes > symbolCacheBytes {
			c.tables, c.bytes = map[*object]*symbolTable{}, 0
		}
		table = c.read(o)
		c.tables[o] = table
	}
	if table == nil {
		return &symbolTable{}, false
	}
	return table, true
}

func (c *symbolCache) read(o *object) *symbolTable {
	file, m, err := c.tree.open(o.path)
	var table *symbolTable
	if err == nil {
		defer file.Close()
		table, err = readSymbols(m, o)
	}
	if err != nil {
		c.tree.unreadable[o.label()] = err
		return nil
	}
	c.bytes += table.bytes
	return table
}
