package recipe

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/internal/recipe/constraint"
	"github.com/kiln/kiln/internal/text/spelling"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// settings are the keys of one target, laid over those of the top level.
type settings struct {
	system, configureScript, buildDir, prefix, dist     string
	configure, make, setup, artifacts, publish, secrets []string
	env                                                 []*kilnv1.Variable
	steps                                               []*yaml.Node // nil for the default
	commands                                            map[string]pair
	timeout                                             time.Duration
	memory                                              int64
	network, optional, byDefault, repair, fullHistory   bool
	expect                                              expectations
	auditAllow                                          []string

	arch   choice
	labels map[string]string
	sdks   map[string]choice
	uses   map[string]Use
	node   string
	machine
	container
	testSettings
}

// A choice is one value, or a list that makes one job for each entry.
type choice struct {
	values []string
	isList bool
}

func newSettings() *settings {
	return &settings{byDefault: true, repair: true, commands: map[string]pair{}, labels: map[string]string{}, sdks: map[string]choice{}, uses: map[string]Use{}}
}

// keyReaders has each key that the top level and a target share.
var keyReaders = map[string]func(*settings, pair) error{
	"system": func(s *settings, p pair) error {
		system, err := checkedScalar(p, checkSystem)
		s.system = strings.ToLower(system)
		return err
	},
	"configure_script": func(s *settings, p pair) (err error) {
		s.configureScript, err = checkedScalar(p, checkInsideTree)
		return err
	},
	"build_dir":    func(s *settings, p pair) (err error) { s.buildDir, err = checkedScalar(p, checkInsideTree); return err },
	"prefix":       func(s *settings, p pair) (err error) { s.prefix, err = checkedScalar(p, CheckPrefix); return err },
	"dist":         (*settings).readDist,
	"timeout":      func(s *settings, p pair) (err error) { s.timeout, err = duration(p); return err },
	"memory":       func(s *settings, p pair) (err error) { s.memory, err = size(p); return err },
	"network":      func(s *settings, p pair) (err error) { s.network, err = boolean(p); return err },
	"optional":     func(s *settings, p pair) (err error) { s.optional, err = boolean(p); return err },
	"default":      func(s *settings, p pair) (err error) { s.byDefault, err = boolean(p); return err },
	"repair":       func(s *settings, p pair) (err error) { s.repair, err = boolean(p); return err },
	"expect":       (*settings).readExpect,
	"audit":        (*settings).readAudit,
	"configure":    (*settings).readConfigure,
	"make":         (*settings).readMake,
	"env":          (*settings).readEnv,
	"setup":        (*settings).readSetup,
	"steps":        (*settings).readSteps,
	"commands":     (*settings).readCommands,
	"artifacts":    (*settings).readArtifacts,
	"publish":      (*settings).readPublish,
	"secrets":      (*settings).readSecrets,
	"arch":         (*settings).readArch,
	"labels":       (*settings).readLabels,
	"sdks":         (*settings).readSDKs,
	"uses":         (*settings).readUses,
	"git":          (*settings).readGit,
	"os":           (*settings).readOS,
	"compiler":     (*settings).readCompiler,
	"modules":      (*settings).readModules,
	"gpus":         (*settings).readGPUs,
	"rdma":         (*settings).readRDMA,
	"image":        (*settings).readImage,
	"packages":     (*settings).readPackages,
	"provision":    (*settings).readProvision,
	"emulate":      func(s *settings, p pair) (err error) { s.emulate, err = boolean(p); return err },
	"test_env":     (*settings).readTestEnv,
	"test_retries": (*settings).readTestRetries,
	"reports":      func(s *settings, p pair) (err error) { s.reports, err = patterns(p); return err },
	"exclusive":    func(s *settings, p pair) (err error) { s.exclusive, err = boolean(p); return err },
}

func (s *settings) apply(keys []pair, alsoValid ...string) error {
	for _, p := range keys {
		read, known := keyReaders[p.key.Value]
		switch {
		case isAnchorHolder(p.key.Value), known && isNull(p.value):
		case known:
			if err := read(s, p); err != nil {
				return err
			}
		default:
			return unknownKey(p.key, append(slices.Sorted(maps.Keys(keyReaders)), alsoValid...))
		}
	}
	return nil
}

func unknownKey(key *yaml.Node, valid []string) error {
	nearest, _ := spelling.Nearest(key.Value, valid)
	if key.Value == "container" && slices.Contains(valid, "image") { // That is its name in GitHub Actions.
		nearest = "image"
	}
	return at(key, "unknown key %.120q; the nearest valid key is %q", key.Value, nearest)
}

func (s *settings) readConfigure(p pair) error {
	args, err := words(p)
	if err != nil {
		return err
	}
	if err := s.addConfigureArgs(args); err != nil {
		return at(p.value, "configure: %v", err)
	}
	return nil
}

// addConfigureArgs takes a prefix out of the arguments, since kiln must know where the install goes.
func (s *settings) addConfigureArgs(args []string) error {
	for i := 0; i < len(args); i++ {
		if err := checkBraces(args[i], ""); err != nil {
			return err
		}
		option, value, hasValue := strings.Cut(args[i], "=")
		if option == "--prefix" && !hasValue && i+1 < len(args) {
			i++
			value, hasValue = args[i], true
		}
		if !hasValue || !slices.Contains([]string{"--prefix", "-Dprefix", "-DCMAKE_INSTALL_PREFIX", "-DCMAKE_INSTALL_PREFIX:PATH"}, option) {
			s.configure = append(s.configure, args[i])
			continue
		}
		if err := CheckPrefix(value); err != nil {
			return err
		}
		s.prefix = value
	}
	return nil
}

func (s *settings) readDist(p pair) (err error) {
	s.dist, err = checkedScalar(p, func(string) error { return nil })
	return err
}

// distCommand is empty unless the recipe replaces the build system's.
func (s *settings) distCommand() string {
	if command, isStep := s.commands[StepDist]; isStep && s.dist == "" {
		return command.value.Value
	}
	return s.dist
}

func (s *settings) readGit(p pair) error {
	s.fullHistory = strings.EqualFold(p.value.Value, "full")
	if !s.fullHistory && !strings.EqualFold(p.value.Value, "head") {
		return at(p.value, "git must be head, or full for the whole history")
	}
	return nil
}

func (s *settings) readMake(p pair) error {
	args, err := words(p)
	for _, arg := range args {
		if err := checkBraces(arg, ""); err != nil {
			return at(p.value, "make: %v", err)
		}
		if option, value, _ := strings.Cut(arg, " "); len(option) == 2 && option[0] == '-' && value != "" {
			return at(p.value, "make: %q would be one word; write %s, %s", arg, option, value)
		}
	}
	s.make = append(s.make, args...)
	return err
}

func (s *settings) readEnv(p pair) error {
	variables, err := readVariables(p)
	s.env = append(s.env, variables...)
	return err
}

func readVariables(p pair) (variables []*kilnv1.Variable, _ error) {
	pairs, err := assignments(p)
	for _, variable := range pairs {
		if err := cmp.Or(checkVariable(variable.key.Value), checkBraces(variable.value.Value, variable.key.Value)); err != nil {
			return nil, at(variable.key, "%s: %v", p.key.Value, err)
		}
		variables = append(variables, &kilnv1.Variable{Name: variable.key.Value, Value: variable.value.Value})
	}
	return variables, err
}

func (s *settings) readSetup(p pair) error {
	lines, err := items(p)
	s.setup = values(lines)
	return err
}

func (s *settings) readSteps(p pair) (err error) {
	if s.steps, err = names(p); err != nil {
		return err
	}
	if len(s.steps) == 0 {
		return at(p.value, "steps is empty; name at least one, or remove the key")
	}
	seen := map[string]bool{}
	for _, step := range s.steps {
		if seen[step.Value] {
			return at(step, "steps has %q twice; give the second another name under commands", step.Value)
		}
		seen[step.Value] = true
	}
	return nil
}

func (s *settings) readCommands(p pair) error {
	pairs, err := mapping(p.value, "commands")
	for _, command := range pairs {
		name := command.key.Value
		if err := CheckName(name); err != nil {
			return at(command.key, "commands: %v", err)
		}
		if name == StepSetup {
			return at(command.key, "setup is a key of its own; move it out of commands, or give the step another name")
		}
		script, err := shellLines(command)
		if err != nil {
			return err
		} else if script == "" {
			return at(command.key, "the command for %s is empty; write a shell line, or remove it", name)
		}
		s.commands[name] = pair{command.key, textNode(script, command.value.Line)}
	}
	return err
}

func (s *settings) readArtifacts(p pair) (err error) {
	s.artifacts, err = patterns(p)
	return err
}

func (s *settings) readArch(p pair) error {
	nodes, err := names(p)
	s.arch = choice{isList: p.value.Kind == yaml.SequenceNode || len(nodes) > 1}
	for _, node := range nodes {
		arch, err := Arch(node.Value)
		if err != nil {
			return at(node, "%v", err)
		}
		if !slices.Contains(s.arch.values, arch) {
			s.arch.values = append(s.arch.values, arch)
		}
	}
	return err
}

func (s *settings) readLabels(p pair) error {
	pairs, err := assignments(p)
	for _, label := range pairs {
		s.labels[label.key.Value] = label.value.Value
	}
	return err
}

func (s *settings) readSDKs(p pair) error {
	pairs, err := sdkPairs(p)
	for _, sdk := range pairs {
		if err := CheckName(sdk.key.Value); err != nil {
			return at(sdk.key, "sdks: %v", err)
		}
		versions, err := constraints(p.key.Value, sdk)
		if err != nil {
			return err
		}
		s.sdks[strings.ToLower(sdk.key.Value)] = versions
	}
	return err
}

// constraints reads the versions of one entry under key.
func constraints(key string, entry pair) (choice, error) {
	nodes, err := items(entry)
	if err != nil || len(nodes) == 0 {
		return choice{values: []string{constraint.Any}}, err
	}
	versions := choice{isList: entry.value.Kind == yaml.SequenceNode}
	for _, node := range nodes {
		if _, err := constraint.ParseConstraint(node.Value); err != nil {
			return choice{}, at(node, "%s: %s: %v", key, entry.key.Value, err)
		}
		versions.values = append(versions.values, strings.TrimSpace(node.Value))
	}
	return versions, nil
}

// sdkPairs also reads `sdks: [cuda, doca=2.7]`.
func sdkPairs(p pair) ([]pair, error) {
	if p.value.Kind == yaml.MappingNode {
		return mapping(p.value, p.key.Value)
	}
	nodes, err := names(p)
	var pairs []pair
	for _, node := range nodes {
		sdk := ParseSDK(node.Value)
		pairs = append(pairs, pair{textNode(sdk.GetName(), node.Line), textNode(sdk.GetVersion(), node.Line)})
	}
	return pairs, err
}

// ParseSDK reads NAME, NAME=VERSION or NAME>=VERSION. Expand checks the parts.
func ParseSDK(text string) *kilnv1.SdkRequirement {
	end := strings.IndexAny(text, "=<>")
	if end < 0 {
		return &kilnv1.SdkRequirement{Name: text, Version: constraint.Any}
	}
	return &kilnv1.SdkRequirement{Name: text[:end], Version: strings.TrimPrefix(text[end:], "=")}
}
