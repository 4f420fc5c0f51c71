package recipe

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

// schemaNode is as much of the schema as names keys and offers values.
type schemaNode struct {
	Description string
	Properties  map[string]schemaNode
	Definitions map[string]schemaNode
	Examples    []json.RawMessage
	Enum        []json.RawMessage
	AnyOf       []schemaNode
}

func readSchema(t *testing.T) (top, target schemaNode) {
	t.Helper()
	if err := json.Unmarshal([]byte(Schema), &top); err != nil {
		t.Fatal(err)
	}
	return top, top.Definitions["target"]
}

// judge has the schema and Parse both accept a recipe, or both refuse it.
func judge(t *testing.T) func(text string, valid bool) {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", document) != nil {
		t.Fatalf("the schema does not load: %v", err)
	}
	schema := compiler.MustCompile("schema.json")
	return func(text string, valid bool) {
		t.Helper()
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		_, parseErr := Parse(FileName, []byte(text), DefaultMaxBytes)
		if schemaErr := schema.Validate(value); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s\nshould be valid: %v\nthe schema says: %v\nParse says: %v", text, valid, schemaErr, parseErr)
		}
	}
}

func TestTheSchemaHasTheParsersKeys(t *testing.T) {
	top, target := readSchema(t)
	for _, level := range []struct {
		node schemaNode
		keys []string
	}{
		{top, slices.AppendSeq(slices.Clone(topKeys), maps.Keys(keyReaders))},
		{target, slices.Collect(maps.Keys(keyReaders))},
		{target.Properties["expect"], slices.Collect(maps.Keys(new(expectations).keys()))},
	} {
		if got, want := slices.Sorted(maps.Keys(level.node.Properties)), slices.Sorted(slices.Values(level.keys)); !slices.Equal(got, want) {
			t.Errorf("schema.json has the keys\n%v, and the parser\n%v", got, want)
		}
	}
}

func TestWhatTheSchemaOffersIsValid(t *testing.T) {
	_, target := readSchema(t)
	check := judge(t)
	var offer func(format string, node schemaNode)
	offer = func(format string, node schemaNode) {
		for key, property := range node.Properties {
			if property.Description == "" || len(property.Examples) == 0 {
				t.Errorf("%s needs a description and an example", key)
			}
			values, below := property.Examples, fmt.Sprintf(format, "{"+key+": %s}")
			for _, alternative := range property.AnyOf {
				values = append(values, alternative.Enum...)
			}
			for _, value := range values {
				check(fmt.Sprintf(below, value), true)
			}
			offer(below, property)
		}
	}
	offer("%s", target)
	offer("targets: {a: %s}", target)
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	check := judge(t)
	for _, text := range []string{"", "targets: {a: }", "configure: --a --b", "sdks: [cuda, doca=2.7]", "sdks: {cuda: 12.10, doca: }",
		"env: [A=1]", "labels: {bluefield: 3}", "network: yes", "arch: arm64", "system: CMake", "rdma: 2", "gpus: 2", "uses: [ucx]",
		".base: &b {make: &m [V=1]}\nx-more: 1\ntargets: {a: {<<: *b, configure: [*m, --x]}}", "commands: {smoke: [a, b]}",
		`network: "TRUE"`, `rdma: "2"`} {
		check(text, true)
	}
	for _, text := range []string{"confgure: [--a]", "targets: {a: {name: b}}", "targets: {a: {ach: x86_64}}", "targets: [a]", "system: no-such-system",
		"expect: {define: [A]}", "audit: false", "network: maybe", "timeout: 90", "memory: 16", "prefix: opt", "configure: {a: b}", "env: {A: [1]}",
		"rdma: two"} {
		check(text, false)
	}
}

func TestTheSchemaAcceptsTheManualsRecipes(t *testing.T) {
	check := judge(t)
	examples, _ := filepath.Glob("../../examples/*/" + FileName)
	for _, path := range append(examples, "../../README.md", "../../docs/recipes.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		} else if slices.Contains(examples, path) {
			check(string(text), true)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
			check(string(block[1]), true)
		}
	}
}
