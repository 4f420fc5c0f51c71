package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/spelling"
)

// Config is a pool's file, as docs/slurm.md describes it.
type Config struct {
	// TokenFile holds the pool's token, if it is set.
	TokenFile string
	// State is a directory that the compute nodes can read too. The caller gives it a default.
	State string

	// server replaces the coordinator's address for the agents.
	server string
	total  count
	poll   period
	offers []*offer
}

// Load reads and checks a pool's file.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := parse(text)
	if fault, hasLine := errors.AsType[*lineError](err); hasLine {
		return nil, fmt.Errorf("%s:%d: %s", path, fault.line, fault.cause)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	c.TokenFile, c.State = resolve(dir, c.TokenFile), resolve(dir, c.State)
	for _, o := range c.offers {
		o.kiln = resolve(dir, o.kiln)
	}
	return c, err
}

// resolve makes a path absolute that starts with ~/, or is relative to dir.
func resolve(dir, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		dir, _ = os.UserHomeDir()
		path = rest
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func parse(text []byte) (*Config, error) {
	var document, offers yaml.Node
	if err := yaml.Unmarshal(recipe.CleanPasted(text), &document); err != nil {
		return nil, err
	}
	c := &Config{poll: period(30 * time.Second)}
	var common offer
	keys := common.keys()
	maps.Copy(keys, fields{"token_file": &c.TokenFile, "state": &c.State, "server": &c.server, "total": &c.total, "poll": &c.poll, "offers": &offers})
	for _, top := range document.Content {
		if err := keys.read(top); err != nil {
			return nil, err
		}
	}
	err := eachPair(&offers, func(name, settings *yaml.Node) error {
		o := common.named(name.Value)
		if err := o.keys().read(settings); err != nil {
			return err
		}
		if err := cmp.Or(recipe.CheckName(o.name), o.complete()); err != nil {
			return at(name, "offer %s: %v", o.name, err)
		}
		c.offers = append(c.offers, o)
		return nil
	})
	if err == nil && len(c.offers) == 0 {
		err = errors.New("the pool offers nothing; add one, as in 'offers: {cpu: {partition: batch}}'")
	}
	return c, err
}

// fields has, for each key of a map, a pointer to decode its value into.
type fields map[string]any

func (f fields) read(node *yaml.Node) error {
	return eachPair(node, func(key, value *yaml.Node) error {
		field, known := f[key.Value]
		if !known {
			nearest, _ := spelling.Nearest(key.Value, slices.Sorted(maps.Keys(f)))
			return at(key, "unknown key %q; the nearest valid key is %q", key.Value, nearest)
		}
		decode := func(value *yaml.Node) error { return value.Decode(field) }
		if own, ok := field.(yaml.Unmarshaler); ok { // Decode would bury its error.
			decode = own.UnmarshalYAML
		}
		err := decode(value)
		if fault, ok := errors.AsType[*lineError](err); ok {
			return at(key, "%s: %s", key.Value, fault.cause)
		} else if err != nil {
			return at(key, "%s cannot take this value; docs/slurm.md has an example", key.Value)
		}
		return nil
	})
}

// eachPair walks a map in its order. No value at all is an empty map.
func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	node = cmp.Or(node.Alias, node)
	if node.Kind == 0 || node.ShortTag() == "!!null" {
		return nil
	} else if node.Kind != yaml.MappingNode {
		return at(node, "a map is due here, written as key: value")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if seen[key.Value] {
			return at(key, "%q is set twice; keep one", key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, cmp.Or(pair[1].Alias, pair[1])); err != nil {
			return err
		}
	}
	return nil
}

type lineError struct {
	line  int
	cause string
}

func (e *lineError) Error() string { return e.cause }

func at(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}
