package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// at returns an error at a node's line. Parse and Expand add the file.
func at(node *yaml.Node, format string, args ...any) error {
	return &Error{Line: node.Line, Cause: fmt.Sprintf(format, args...)}
}

func inFile(file string, err error) error {
	if fault, ok := errors.AsType[*Error](err); ok && fault.Line > 0 {
		fault.File = file
	}
	return err
}

// load returns the only document in text, or a null node if the text has none.
func load(text []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if !isNull(root) {
			return nil, at(document.Content[0], "a second YAML document starts here; a recipe is one, so remove the --- line")
		}
		root = document.Content[0]
	}
}

var syntaxHints = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`[\[{].*\$\{`), `inside [] or {}, quote a word that holds ${VAR}: "--with-x=${X_HOME}"`},
	{regexp.MustCompile(`[:\[,-] *(>=?\s*\d|\*)`), `quote a value that starts with > or *: ">=13", "*.log"`},
	{regexp.MustCompile(`: [^"'{\[]*: `), "quote a value that holds a colon and a space"},
}

func syntaxError(text []byte, err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Line: 1, Cause: err.Error()}
	}
	if fault.Stage == yaml.ReaderStage {
		line := 1 + bytes.Count(text[:min(len(text), fault.Mark.Index)], []byte("\n"))
		return &Error{Line: line, Cause: fault.Message + "; save the file as plain UTF-8 text"}
	}
	lines := strings.Split(strings.TrimRight(string(text), "\r\n"), "\n")
	line, cause := min(max(fault.Mark.Line, 1), len(lines)), "not valid YAML: "+fault.Message
	if start := fault.ContextMark.Line; start > 0 && start != line && fault.ContextMsg != "" {
		cause += fmt.Sprintf(" (%s that starts on line %d)", fault.ContextMsg, start)
	}
	for _, h := range syntaxHints {
		if h.pattern.MatchString(lines[line-1]) {
			return &Error{Line: line, Cause: cause + "; " + h.hint}
		}
	}
	return &Error{Line: line, Cause: cause}
}

// expandedSize returns the size of a node with its aliases written out, or more than limit.
func expandedSize(node *yaml.Node, limit int64, known map[*yaml.Node]int64) int64 {
	node = resolve(node)
	if size, ok := known[node]; ok {
		return size
	}
	if node.Anchor != "" {
		known[node] = limit + 1 // An anchor that holds itself has no end.
	}
	size := max(1, int64(len(node.Value)))
	for _, child := range node.Content {
		size = min(limit+1, size+expandedSize(child, limit, known))
	}
	if node.Anchor != "" {
		known[node] = size
	}
	return size
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// isAnchorHolder reports whether a key exists only for others to refer to, by the custom of GitLab or of Compose.
func isAnchorHolder(key string) bool {
	return strings.HasPrefix(key, ".") || strings.HasPrefix(key, "x-")
}

type pair struct{ key, value *yaml.Node }

// mapping returns a map's pairs in their order, with aliases and merge keys resolved.
func mapping(node *yaml.Node, what string) ([]pair, error) {
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, at(node, "%s must be a map, written as key: value", what)
	}
	var own, merged []pair
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		p := pair{resolve(node.Content[i]), resolve(node.Content[i+1])}
		switch first, twice := lines[p.key.Value]; {
		case p.key.Kind != yaml.ScalarNode:
			return nil, at(p.key, "a key must be a word")
		case p.key.Value == "<<":
			more, err := mergedPairs(p.value)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		case twice:
			return nil, at(p.key, "%q is set twice, first on line %d; keep one", p.key.Value, first)
		default:
			lines[p.key.Value] = p.key.Line
			own = append(own, p)
		}
	}
	var pairs []pair
	for _, p := range merged {
		if _, overridden := lines[p.key.Value]; !overridden {
			lines[p.key.Value] = p.key.Line
			pairs = append(pairs, p)
		}
	}
	return append(pairs, own...), nil
}

func mergedPairs(value *yaml.Node) ([]pair, error) {
	var pairs []pair
	for _, source := range flatten(value) {
		more, err := mapping(source, "what << merges")
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, more...)
	}
	return pairs, nil
}

// flatten returns a list's items, with those of the lists in it, so that `[*common, --extra]` is one list.
// Anything else is a list of itself.
func flatten(node *yaml.Node) []*yaml.Node {
	node = resolve(node)
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	var items []*yaml.Node
	for _, item := range node.Content {
		items = append(items, flatten(item)...)
	}
	return items
}
