// Package settings fills in a daemon's flags from the environment and from a config file.
package settings

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/text/spelling"
)

const configFlag = "config"

// Help explains Apply, for a command's help.
const Help = `Each flag can also be set as a variable, such as KILN_DATA for --data, or as a key in the YAML
file of --config. A flag wins over a variable, and a variable over the file.`

// AddFlag adds --config.
func AddFlag(flags *pflag.FlagSet) {
	flags.String(configFlag, "", "read settings from this YAML `FILE`")
}

// Apply sets the flags that the command line left out.
func Apply(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "KILN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if text := os.Getenv(variable); text != "" && !flag.Changed && err == nil {
			if setErr := setFromText(flags, flag, text); setErr != nil {
				err = fmt.Errorf("%s: %w", variable, setErr)
			}
		}
	})
	if path := flags.Lookup(configFlag).Value.String(); err == nil && path != "" {
		return applyFile(flags, path)
	}
	return err
}

func repeats(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}

// setFromText splits the values of a flag that may be repeated as a shell would.
func setFromText(flags *pflag.FlagSet, flag *pflag.Flag, text string) (err error) {
	values := []string{text}
	if repeats(flag) {
		values, err = shellquote.Split(text)
	}
	return cmp.Or(err, set(flags, flag, values))
}

func set(flags *pflag.FlagSet, flag *pflag.Flag, values []string) error {
	if len(values) > 1 && !repeats(flag) {
		return fmt.Errorf("%s takes one value", flag.Name)
	}
	for _, value := range values {
		if err := flags.Set(flag.Name, value); err != nil {
			return err
		}
	}
	return nil
}

func applyFile(flags *pflag.FlagSet, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(recipe.CleanPasted(text), &document); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
		return nil
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode {
		return fmt.Errorf("%s:%d: the file must be a map of settings, such as 'data: /var/lib/kiln'", path, top.Line)
	}
	seen := map[*pflag.Flag]bool{}
	for i := 0; i < len(top.Content); i += 2 {
		key, value := top.Content[i], top.Content[i+1]
		flag, err := flagFor(flags, key.Value)
		if err == nil && seen[flag] {
			err = fmt.Errorf("%s is set twice; keep one", flag.Name)
		} else if err == nil && !flag.Changed {
			err = set(flags, flag, texts(value))
		}
		seen[flag] = true
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, key.Line, err)
		}
	}
	return nil
}

// flagFor also takes log_level for log-level, and labels for label.
func flagFor(flags *pflag.FlagSet, key string) (*pflag.Flag, error) {
	name := strings.ReplaceAll(key, "_", "-")
	if flag := cmp.Or(flags.Lookup(name), flags.Lookup(strings.TrimSuffix(name, "s"))); flag != nil {
		return flag, nil
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	nearest, _ := spelling.Nearest(name, names)
	return nil, fmt.Errorf("unknown key %q; the nearest valid key is %q", key, nearest)
}

// texts returns a node's values as they were typed. A map's are KEY=VALUE.
func texts(node *yaml.Node) []string {
	var values []string
	switch scalar := func(n *yaml.Node) string { return cmp.Or(n.Alias, n).Value }; {
	case node.Alias != nil:
		return texts(node.Alias)
	case node.Kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			values = append(values, scalar(node.Content[i])+"="+scalar(node.Content[i+1]))
		}
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			values = append(values, scalar(item))
		}
	case node.ShortTag() != "!!null":
		values = []string{node.Value}
	}
	return values
}
