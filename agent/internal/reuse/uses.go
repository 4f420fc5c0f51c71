package reuse

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/agent/internal/trace"
)

// Use is an index into a record's paths, with how a command touched that path. A large build has millions.
type Use uint32

const (
	// early marks a path that a command touched before the runners that it started had ended.
	early    trace.How = trace.Write << 1
	howWidth           = 6
)

func useOf(path int, how trace.How) Use { return Use(path)<<howWidth | Use(how) }

func (u Use) path() int { return int(u >> howWidth) }

func (u Use) has(how trace.How) bool { return trace.How(u)&how != 0 }

func (u Use) how() trace.How { return trace.How(u & (1<<howWidth - 1)) }

// union joins two lists of uses, and sorts them by path.
func union(a, b []Use) []Use {
	all := slices.Concat(a, b)
	slices.Sort(all)
	joined := all[:0]
	for _, u := range all {
		if last := len(joined) - 1; last >= 0 && joined[last].path() == u.path() {
			joined[last] |= u
		} else {
			joined = append(joined, u)
		}
	}
	return joined
}

// Uses are those of one command, in the order of their paths.
type Uses []Use

// GobEncode is several times as fast as gob's default encoding of a slice.
func (uses Uses) GobEncode() ([]byte, error) {
	data := make([]byte, 0, 4*len(uses))
	for _, u := range uses {
		data = binary.LittleEndian.AppendUint32(data, uint32(u))
	}
	return data, nil
}

// GobDecode reads what GobEncode wrote.
func (uses *Uses) GobDecode(data []byte) error {
	*uses = make(Uses, len(data)/4)
	for i := range *uses {
		(*uses)[i] = Use(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return nil
}
