package diagnose

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/text/spelling"
)

// RuleError is a mistake in a file of rules.
type RuleError struct {
	File  string
	Line  int
	Cause string
}

func (e *RuleError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause) }

func ruleErrorAt(node *yaml.Node, format string, args ...any) *RuleError {
	return &RuleError{Line: node.Line, Cause: fmt.Sprintf(format, args...)}
}

// parseDocument returns the one document in text, or nil if it is empty.
func parseDocument(text []byte) (*yaml.Node, *RuleError) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if fault, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, &RuleError{Line: max(1, fault.Mark.Line), Cause: "not valid YAML: " + fault.Message}
		}
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, &RuleError{Line: 1, Cause: err.Error()}
		case root != nil:
			return nil, ruleErrorAt(&document, "a second YAML document starts here; remove the --- line")
		case len(document.Content) > 0 && document.Content[0].Tag != "!!null":
			root = document.Content[0]
		}
	}
}

// parseRules reads a file of rules, which may name only the given kinds. If kinds is nil, they may name any.
func parseRules(file string, text []byte, kinds []string) ([]*rule, error) {
	list, fault := parseList(text, kinds)
	if fault != nil {
		fault.File = file
		return nil, fault
	}
	return list, nil
}

func parseList(text []byte, kinds []string) ([]*rule, *RuleError) {
	root, fault := parseDocument(text)
	if root == nil {
		return nil, fault
	}
	if root.Kind != yaml.SequenceNode {
		return nil, ruleErrorAt(root, `expected a list of rules, each starting with "- kind:"`)
	}
	list := make([]*rule, len(root.Content))
	for i, node := range root.Content {
		list[i], fault = parseRule(node, kinds)
		if fault != nil {
			return nil, fault
		}
	}
	return list, nil
}

func parseRule(node *yaml.Node, kinds []string) (*rule, *RuleError) {
	if node.Kind != yaml.MappingNode {
		return nil, ruleErrorAt(node, "a rule is a map with kind, match, summary and remedy")
	}
	r := &rule{role: roleError, subject: "{subject}"}
	for pair := range slices.Chunk(node.Content, 2) {
		if fault := r.set(pair[0], pair[1], kinds); fault != nil {
			return nil, fault
		}
	}
	if err := r.check(); err != nil {
		return nil, ruleErrorAt(node, "%v", err)
	}
	r.kind = cmp.Or(r.kind, finding.Unknown)
	return r, nil
}

var ruleKeys = []string{"kind", "role", "in", "match", "when", "unless", "explains", "subject", "summary", "remedy"}

func (r *rule) set(key, value *yaml.Node, kinds []string) *RuleError {
	if err := oneOf("key", key.Value, ruleKeys); err != nil {
		return ruleErrorAt(key, "%v", err)
	}
	items := []*yaml.Node{cmp.Or(value.Alias, value)}
	if items[0].Kind == yaml.SequenceNode && (key.Value == "match" || key.Value == "explains") {
		items = items[0].Content
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || item.Value == "" {
			return ruleErrorAt(item, "%s needs a text; quote one that starts with { or [", key.Value)
		}
		if err := r.setText(key.Value, item.Value, kinds); err != nil {
			return ruleErrorAt(item, "%v", err)
		}
	}
	return nil
}

func (r *rule) setText(key, text string, kinds []string) (err error) {
	switch key {
	case "kind":
		r.kind = text
		if kinds != nil {
			err = oneOf(key, text, kinds)
		}
	case "role":
		r.role, err = role(text), oneOf(key, role(text), roles)
	case "in":
		r.in, err = origin(text), oneOf("origin", origin(text), []origin{fromCompiler, fromConfigure})
	case "match":
		var p *pattern
		p, err = parsePattern(text)
		r.patterns = append(r.patterns, p)
	case "when":
		r.when, err = parsePattern(text)
	case "unless":
		r.unless, err = parsePattern(text)
	case "explains":
		r.explains = append(r.explains, text)
		if kinds != nil {
			err = oneOf("kind", text, append([]string{anyKind}, kinds...))
		}
	case "subject":
		r.subject = template(text)
	case "summary":
		r.summary = template(text)
	case "remedy":
		r.remedy, r.namesConfigLog = template(text), strings.Contains(text, autoconfLog)
	}
	return err
}

func (r *rule) check() error {
	if len(r.patterns) == 0 {
		return errors.New("the rule has no match")
	}
	if slices.Contains(findingRoles, r.role) && (r.kind == "" || r.summary == "" || r.remedy == "") {
		return errors.New("the rule needs a kind, a summary and a remedy")
	}
	for _, name := range placeholder().FindAllString(string(r.subject+r.summary+r.remedy), -1) {
		name = name[1 : len(name)-1]
		captures := func(p *pattern) bool { return slices.Contains(p.groups, name) }
		if !slices.Contains(builtinPlaceholders, name) && !slices.ContainsFunc(r.patterns, captures) {
			return fmt.Errorf("no pattern of the rule captures {%s}: add a group (?P<%s>...)", name, name)
		}
	}
	return nil
}

func oneOf[T ~string](what string, word T, valid []T) error {
	if slices.Contains(valid, word) {
		return nil
	}
	names := make([]string, len(valid))
	for i, name := range valid {
		names[i] = string(name)
	}
	nearest, _ := spelling.Nearest(string(word), names)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, string(word)) }); i >= 0 {
		nearest = names[i]
	}
	return fmt.Errorf("unknown %s %q; the nearest is %q", what, word, nearest)
}
