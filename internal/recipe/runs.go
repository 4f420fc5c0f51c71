package recipe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/text/spelling"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// MaxRunNodes is how many nodes one run may take.
const MaxRunNodes = 256

// run is an entry under runs: a test that takes several nodes at once.
type run struct {
	name     string
	groups   []nodeGroup
	same     string
	spec     *kilnv1.RunSpec
	timeout  time.Duration
	optional bool
}

// nodeGroup is a number of nodes that fit one target.
type nodeGroup struct {
	target string
	nodes  int32
}

var runKeys = []string{"command", "nodes", "optional", "same", "services", "timeout"}

// readRuns must be called after the targets have been read.
func (r *Recipe) readRuns(runs pair) error {
	pairs, err := mapping(runs.value, "runs")
	for i := 0; i < len(pairs) && err == nil; i++ {
		switch p := pairs[i]; {
		case strings.HasPrefix(p.key.Value, ".") && p.value.Anchor != "":
		case CheckName(p.key.Value) != nil:
			err = at(p.key, "run %v", CheckName(p.key.Value))
		case slices.Contains(r.targetNames(), p.key.Value):
			err = at(p.key, "a target is named %s too; give the run another name", p.key.Value)
		default:
			err = r.readRun(p)
		}
	}
	return err
}

// targetNames includes the one target of a recipe that lists none.
func (r *Recipe) targetNames() []string {
	if len(r.targets) == 0 {
		return []string{DefaultTarget}
	}
	return r.Targets()
}

func (r *Recipe) readRun(entry pair) error {
	keys, err := mapping(entry.value, "run "+entry.key.Value)
	read, services := run{name: entry.key.Value, spec: &kilnv1.RunSpec{}}, []pair(nil)
	for i := 0; i < len(keys) && err == nil; i++ {
		switch p := keys[i]; {
		case isAnchorHolder(p.key.Value), slices.Contains(runKeys, p.key.Value) && isNull(p.value):
		case p.key.Value == "nodes":
			read.groups, err = readNodes(p, r.targetNames())
		case p.key.Value == "same":
			read.same, err = scalar(p)
		case p.key.Value == "services":
			services, err = mapping(p.value, "services")
		case p.key.Value == "command":
			read.spec.Command, err = shellLines(p)
		case p.key.Value == "timeout":
			read.timeout, err = duration(p)
		case p.key.Value == "optional":
			read.optional, err = boolean(p)
		case keyReaders[p.key.Value] != nil:
			err = at(p.key, "a run has no key %s; its nodes get that from their targets", p.key.Value)
		default:
			err = unknownKey(p.key, runKeys)
		}
	}
	switch {
	case err != nil:
		return err
	case len(read.groups) == 0:
		return at(entry.key, "the run %s has no nodes; write nodes: {%s: 2}", read.name, r.targetNames()[0])
	case read.spec.GetCommand() == "":
		return at(entry.key, "the run %s has no command; write the shell line that its first node runs", read.name)
	}
	for i := 0; i < len(services) && err == nil; i++ {
		err = read.addService(services[i])
	}
	r.runs = append(r.runs, read)
	return err
}

// readNodes reads {TARGET: COUNT, ...}, or a count alone where there is only one target.
func readNodes(p pair, targets []string) (groups []nodeGroup, err error) {
	pairs := []pair{{textNode(targets[0], p.key.Line), p.value}}
	if p.value.Kind != yaml.ScalarNode || len(targets) > 1 {
		if pairs, err = mapping(p.value, "nodes"); err != nil {
			return nil, at(p.value, "nodes takes a count for each target, as in nodes: {%s: 2}", targets[0])
		}
	}
	total := uint64(0)
	for _, entry := range pairs {
		target := entry.key.Value
		count, err := strconv.ParseUint(entry.value.Value, 10, 16)
		twin := slices.IndexFunc(groups, func(g nodeGroup) bool { return AddressesVariable(g.target) == AddressesVariable(target) })
		switch total += count; {
		case !slices.Contains(targets, target):
			nearest, _ := spelling.Nearest(target, targets)
			return nil, at(entry.key, "nodes: there is no target %.120q; did you mean %q?", target, nearest)
		case err != nil || count == 0 || total > MaxRunNodes:
			return nil, at(entry.key, "nodes: %s takes a number from 1 up, and a run has at most %d nodes", target, MaxRunNodes)
		case twin >= 0:
			return nil, at(entry.key, "nodes: %s and %s would share %s; rename one of them", groups[twin].target, target, AddressesVariable(target))
		}
		groups = append(groups, nodeGroup{target, int32(count)})
	}
	return groups, nil
}

// addService reads {command: LINE, ready: LINE}, or a command alone.
func (r *run) addService(entry pair) (err error) {
	service := &kilnv1.ServiceSpec{Target: entry.key.Value}
	if !slices.ContainsFunc(r.groups, func(g nodeGroup) bool { return g.target == service.GetTarget() }) {
		return at(entry.key, "services: the run has no nodes of a target %.120q; name each service after one of its targets", service.GetTarget())
	}
	keys := []pair{{textNode("command", entry.key.Line), entry.value}}
	if entry.value.Kind == yaml.MappingNode {
		keys, err = mapping(entry.value, "a service")
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		switch p := keys[i]; p.key.Value {
		case "command":
			service.Command, err = shellLines(p)
		case "ready":
			service.Ready, err = shellLines(p)
		default:
			err = unknownKey(p.key, []string{"command", "ready"})
		}
	}
	if err == nil && service.GetCommand() == "" {
		return at(entry.key, "the service of %s has no command; write a shell line, or remove it", service.GetTarget())
	}
	r.spec.Services = append(r.spec.Services, service)
	return err
}

// shellLines reads one line, or a list of them.
func shellLines(p pair) (string, error) {
	lines, err := items(p)
	return strings.TrimSpace(strings.Join(values(lines), "\n")), err
}

// SpecOnNode returns what one node of a run gets: the run's work, in the environment of the node's target.
func SpecOnNode(run, target *kilnv1.JobSpec) *kilnv1.JobSpec {
	spec := proto.CloneOf(target)
	spec.Run, spec.Steps, spec.Timeout = run.GetRun(), run.GetSteps(), run.GetTimeout()
	spec.Until, spec.BuildDir, spec.Artifacts, spec.Expect = "", "", nil, nil
	spec.Tests = cmp.Or(spec.GetTests(), &kilnv1.TestOptions{})
	spec.Tests.Only, spec.Tests.Reports = nil, nil
	return spec
}
