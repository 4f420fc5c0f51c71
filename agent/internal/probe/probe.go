// Package probe finds out what a machine has: hardware, tools and SDKs.
package probe

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Host is a machine to look at, or an image.
type Host struct {
	Files     rootfs.FS
	Arch      string
	LookupEnv func(string) (string, bool)
	// Run runs one of the host's programs, and returns what that prints, whether or not it succeeds.
	Run func(ctx context.Context, argv ...string) string
}

// Getenv returns one of the agent's variables.
func (h Host) Getenv(name string) string {
	value, _ := h.LookupEnv(name)
	return value
}

// Local returns this machine.
func Local() Host {
	arch, err := recipe.Arch(runtime.GOARCH)
	if err != nil {
		arch = runtime.GOARCH
	}
	return Host{Arch: arch, LookupEnv: os.LookupEnv, Run: programOutput}
}

// Cores counts the cores that the agent may use. GOMAXPROCS follows a cgroup's CPU quota, and NumCPU the affinity mask.
func Cores() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) }

// Software describes what is installed on the host.
func (h Host) Software(ctx context.Context) *kilnv1.ImageContents {
	return &kilnv1.ImageContents{Os: h.operatingSystem(), Tools: h.tools(ctx), Sdks: h.sdks(ctx)}
}

// Machine describes the host.
func (h Host) Machine(ctx context.Context) *kilnv1.Machine {
	machine := &kilnv1.Machine{
		Arch: h.Arch, Os: h.operatingSystem(), Labels: map[string]string{},
		Cores: int32(Cores()), MemoryBytes: h.memory(),
		Tools: h.tools(ctx), Sdks: h.sdks(ctx),
		Gpus: h.gpus(ctx), RdmaDevices: h.rdmaDevices(),
	}
	if len(machine.GetGpus()) > 0 && !h.canStartCUDA(ctx) {
		machine.Gpus, machine.Findings = nil, []*kilnv1.Finding{noUnifiedMemory()}
	}
	if len(h.ModuleScripts()) > 0 {
		machine.Capabilities = []string{kilnv1.CapModules}
	}
	if generation := h.blueField(); generation != "" {
		machine.Labels["bluefield"] = generation
	}
	return machine
}

// read returns a file's text, or "" if the host has none.
func (h Host) read(path string) string {
	const largest = 16 << 20
	return h.Files.Text(filepath.Join("/", path), largest)
}

// firstGroup returns what the first group of pattern matches, or "".
func firstGroup(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func (h Host) operatingSystem() string {
	release := cmp.Or(h.read("etc/os-release"), h.read("usr/lib/os-release"))
	id := cmp.Or(firstGroup(`(?m)^ID=["']?([\w.-]+)`, release), "linux")
	return strings.TrimSuffix(id+"-"+firstGroup(`(?m)^VERSION_ID=["']?([\w.-]+)`, release), "-")
}

// memory returns the host's memory, or a cgroup's limit if that is lower, as in a container or under Slurm.
func (h Host) memory() int64 {
	kibibytes, _ := strconv.ParseInt(firstGroup(`(?m)^MemTotal:\s*(\d+) kB`, h.read("proc/meminfo")), 10, 64)
	total, groups := kibibytes<<10, h.read("proc/self/cgroup")
	for _, hierarchy := range []struct{ pattern, mount, file string }{
		{`(?m)^0::(/.*)`, "sys/fs/cgroup", "memory.max"},
		{`(?m)^\d+:memory:(/.*)`, "sys/fs/cgroup/memory", "memory.limit_in_bytes"},
	} {
		for group := filepath.Join("/", firstGroup(hierarchy.pattern, groups)); ; group = filepath.Dir(group) {
			if limit, err := strconv.ParseInt(strings.TrimSpace(h.read(filepath.Join(hierarchy.mount, group, hierarchy.file))), 10, 64); err == nil {
				total = min(total, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return total
}

// blueField returns a DPU's generation, or "". The PCI devices do not tell, since the DPU's host has them too.
func (h Host) blueField() string {
	if h.Arch != "aarch64" {
		return ""
	}
	// The ACPI ids come first, as in Mellanox's bffamily: a BlueField-2's DMI name is only "BlueField SoC".
	for _, family := range []struct{ acpiID, generation string }{{"MLNXBF33", "3"}, {"MLNXBF22", "2"}, {"MLNXBF02", "1"}} {
		if len(h.Files.Glob("/", "sys/bus/acpi/devices/"+family.acpiID+":*")) > 0 {
			return family.generation
		}
	}
	product := h.read("sys/class/dmi/id/product_name")
	if !strings.HasPrefix(product, "BlueField") {
		return ""
	}
	return cmp.Or(firstGroup(`^BlueField-(\d+)`, product), "unknown")
}
