package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// memory returns how much memory a job books. A machine that is sold with 16 GiB reports a little less.
func (n Need) memory() int64 { return n.wanted.GetMemoryBytes() - n.wanted.GetMemoryBytes()/16 }

// gpus returns a machine's GPUs of the wanted model. Models match by whole words, so "a10" does not match an A100.
func (n Need) gpus(machine *kilnv1.Machine) []*kilnv1.Device {
	if n.wanted.GetGpuModel() == "" {
		return machine.GetGpus()
	}
	return slices.DeleteFunc(slices.Clone(machine.GetGpus()), func(gpu *kilnv1.Device) bool {
		name := words(gpu.GetModel())
		return slices.ContainsFunc(words(n.wanted.GetGpuModel()), func(word string) bool { return !slices.Contains(name, word) })
	})
}

func words(model string) []string {
	return strings.FieldsFunc(strings.ToLower(model), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (n Need) hardwareObstacle(machine *kilnv1.Machine) func() string {
	switch {
	case machine.GetMemoryBytes() < n.memory():
		return func() string { return "has " + humanize.IBytes(uint64(machine.GetMemoryBytes())) }
	case len(n.gpus(machine)) < int(n.wanted.GetGpus()):
		return func() string { return "has " + cmp.Or(describeGPUs(machine.GetGpus()), "no GPU") }
	case len(machine.GetRdmaDevices()) < int(n.wanted.GetRdmaDevices()):
		return func() string { return "has " + english.Plural(len(machine.GetRdmaDevices()), "RDMA device", "") }
	}
	return nil
}

func describeGPUs(gpus []*kilnv1.Device) string {
	var models []string
	counts := map[string]int{}
	for _, gpu := range gpus {
		counts[gpu.GetModel()]++
		if counts[gpu.GetModel()] == 1 {
			models = append(models, gpu.GetModel())
		}
	}
	for i, model := range models {
		models[i] = fmt.Sprintf("%d %s", counts[model], model)
	}
	return strings.Join(models, " and ")
}

func (n Need) describeHardware() (parts []string) {
	if memory := n.wanted.GetMemoryBytes(); memory > 0 {
		parts = append(parts, humanize.IBytes(uint64(memory))+" of memory")
	}
	if gpus := int(n.wanted.GetGpus()); gpus > 0 {
		parts = append(parts, english.Plural(gpus, strings.TrimSpace(n.wanted.GetGpuModel()+" GPU"), ""))
	}
	if devices := int(n.wanted.GetRdmaDevices()); devices > 0 {
		parts = append(parts, english.Plural(devices, "RDMA device", ""))
	}
	if n.wanted.GetExclusive() {
		parts = append(parts, "a whole node")
	}
	return parts
}
