package cmdline

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kiln/kiln/cli/internal/exit"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// AddRulesFlag adds --rules, which names a site's diagnosis rules.
func AddRulesFlag(command *cobra.Command, rules *[]string) {
	command.Flags().StringArrayVar(rules, "rules", nil, "try the diagnosis rules in the file or directory `PATH` before the built-in ones")
}

// Assignments reads the values of a repeated flag that each have the form NAME=VALUE.
func Assignments(flag string, values []string) ([]*kilnv1.Variable, error) {
	var variables []*kilnv1.Variable
	for _, text := range values {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return nil, exit.Usagef("%s takes NAME=VALUE, not %q", flag, text)
		}
		variables = append(variables, &kilnv1.Variable{Name: name, Value: value})
	}
	return variables, nil
}

// Labels reads the values of --label.
func Labels(values []string) (map[string]string, error) {
	variables, err := Assignments("--label", values)
	byKey := map[string]string{}
	for _, variable := range variables {
		byKey[variable.GetName()] = variable.GetValue()
	}
	return byKey, err
}

// Enum returns the value of a protobuf enum that a user's word stands for, or 0.
func Enum(values map[string]int32, prefix, word string) int32 {
	return values[prefix+strings.ToUpper(word)]
}
