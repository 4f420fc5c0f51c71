package recipe

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/internal/recipe/compiler"
	"github.com/kiln/kiln/internal/recipe/constraint"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// machine is what a target asks of a node, beside its architecture, SDKs and labels.
type machine struct {
	os choice
	// compiler has entries like "gcc" and "gcc->=9".
	compiler   choice
	modules    []string
	gpus, rdma int32
	gpuModel   string
	exclusive  bool
}

var (
	osPattern = regexp.MustCompile(`^[a-z][\w.-]*$`)
	// gpusPattern is MODEL or MODEL:COUNT.
	gpusPattern = regexp.MustCompile(`^(\w[\w .-]*?)\s*(?::\s*(\d+))?$`)
)

// maxDevices is more than any node has, and less than the number of any model.
const maxDevices = 64

func (s *settings) readOS(p pair) error {
	nodes, err := items(p)
	s.os = choice{isList: p.value.Kind == yaml.SequenceNode}
	for _, node := range nodes {
		name := strings.ToLower(strings.Join(strings.Fields(node.Value), "-"))
		if !osPattern.MatchString(name) {
			return at(node, "os: %.120q is not the name of one; write it as 'kiln node ls' shows it, like rhel-8 or ubuntu-22.04", node.Value)
		}
		s.os.values = append(s.os.values, name)
	}
	return err
}

func (s *settings) readCompiler(p pair) error {
	pairs, err := sdkPairs(p)
	s.compiler = choice{isList: p.value.Kind == yaml.SequenceNode || len(pairs) > 1}
	for _, entry := range pairs {
		family := strings.ToLower(entry.key.Value)
		if !slices.Contains(compiler.Families(), family) {
			return at(entry.key, `compiler: %.120q is not a family; use one of %s, with its version like {gcc: "12"}`, family, strings.Join(compiler.Families(), ", "))
		}
		versions, err := constraints(p.key.Value, entry)
		if err != nil {
			return err
		}
		s.compiler.isList = s.compiler.isList || versions.isList
		for _, wanted := range versions.values {
			s.compiler.values = append(s.compiler.values, strings.TrimSuffix(family+"-"+wanted, "-"+constraint.Any))
		}
	}
	return err
}

func (s *settings) readModules(p pair) error {
	nodes, err := names(p)
	for _, node := range nodes {
		if strings.ContainsAny(node.Value[:1], "-$") {
			return at(node, "modules: %.120q is not a module; list names like gcc/12, and put other module commands under setup", node.Value)
		}
	}
	s.modules = values(nodes)
	return err
}

func (s *settings) readGPUs(p pair) error {
	text, err := scalar(p)
	if err != nil {
		return err
	}
	if s.gpuModel, s.gpus, err = ParseGPUs(text); err != nil {
		return at(p.value, "gpus %v", err)
	}
	return nil
}

// ParseGPUs reads COUNT, MODEL or MODEL:COUNT.
func ParseGPUs(text string) (model string, gpus int32, err error) {
	count, isCount := deviceCount(pair{textNode("gpus", 0), textNode(text, 0)})
	if match := gpusPattern.FindStringSubmatch(text); !isCount && match != nil {
		count, model = 1, match[1]
		if match[2] != "" {
			count, _ = strconv.ParseInt(match[2], 10, 32) // One that overflows is past the limit.
		}
		isCount = count > 0
	}
	if !isCount || count > maxDevices {
		return "", 0, fmt.Errorf(`must be a count up to %d, a model, or both: 1, a100, "a100:2", "4090:1"`, maxDevices)
	}
	return strings.ToLower(model), int32(count), nil
}

func (s *settings) readRDMA(p pair) error {
	count, isCount := deviceCount(p)
	if !isCount || count > maxDevices {
		return at(p.value, "rdma must be true, false, or a count of devices up to %d", maxDevices)
	}
	s.rdma = int32(count)
	return nil
}

// deviceCount reads a number, true for one, or false for none.
func deviceCount(p pair) (count int64, ok bool) {
	if wanted, err := boolean(p); err == nil && wanted {
		return 1, true
	} else if err == nil {
		return 0, true
	}
	count, err := strconv.ParseInt(p.value.Value, 10, 32)
	return count, err == nil && count >= 0
}

// requirements are those that all jobs of a target have.
func (s *settings) requirements() *kilnv1.Requirements {
	r := &kilnv1.Requirements{Labels: s.labels, Node: s.node, MemoryBytes: s.memory,
		Gpus: s.gpus, GpuModel: s.gpuModel, RdmaDevices: s.rdma, Exclusive: s.exclusive}
	if len(s.modules) > 0 {
		r.Capabilities = append(r.Capabilities, kilnv1.CapModules)
	}
	return r
}

func compilerRequirement(entry string) *kilnv1.SdkRequirement {
	family, wanted, found := strings.Cut(entry, "-")
	if !found {
		wanted = constraint.Any
	}
	return &kilnv1.SdkRequirement{Name: family, Version: wanted}
}
