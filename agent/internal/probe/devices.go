package probe

import (
	"cmp"
	"context"
	"encoding/xml"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// VisibleGPUs is the variable that tells CUDA which GPUs to use.
const VisibleGPUs = "CUDA_VISIBLE_DEVICES"

const gpuControl, unifiedMemory = "/dev/nvidiactl", "/dev/nvidia-uvm"

// smiGPU is a GPU in the output of `nvidia-smi -q -x`.
type smiGPU struct {
	UUID  string `xml:"uuid"`
	Model string `xml:"product_name"`
	Minor string `xml:"minor_number"`
	MIG   string `xml:"mig_mode>current_mig"`
}

// gpus returns the GPUs that jobs may use. It omits those that MIG has split, which CUDA cannot use whole.
func (h Host) gpus(ctx context.Context) (devices []*kilnv1.Device) {
	smi := h.Files.LookPath(h.Getenv("PATH"), "nvidia-smi")
	if smi == "" {
		return nil
	}
	var report struct {
		GPUs []smiGPU `xml:"gpu"`
	}
	const start = "<nvidia_smi_log"
	_, text, _ := strings.Cut(h.Run(ctx, smi, "-q", "-x"), start) // Warnings may come first.
	if xml.Unmarshal([]byte(start+text), &report) != nil {
		return nil
	}
	for _, gpu := range h.visibleGPUs(report.GPUs) {
		if _, err := strconv.Atoi(gpu.Minor); err == nil && strings.HasPrefix(gpu.UUID, "GPU-") && gpu.MIG != "Enabled" {
			devices = append(devices, &kilnv1.Device{Id: gpu.UUID, Model: gpu.Model,
				Paths: []string{"/dev/nvidia" + gpu.Minor, gpuControl, unifiedMemory, unifiedMemory + "-tools"}})
		}
	}
	return devices
}

// visibleGPUs returns the GPUs that VisibleGPUs selects.
// As in CUDA, the entries are indexes or prefixes of UUIDs, and the first invalid one ends the list.
// Slurm leaves it unset for a job that was given no GPU.
func (h Host) visibleGPUs(all []smiGPU) (gpus []smiGPU) {
	list, isSet := h.LookupEnv(VisibleGPUs)
	if !isSet && h.Getenv("SLURM_JOB_ID") == "" {
		return all
	}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		i, err := strconv.Atoi(entry)
		if err != nil {
			i = slices.IndexFunc(all, func(gpu smiGPU) bool { return entry != "" && strings.HasPrefix(gpu.UUID, entry) })
		}
		if i < 0 || i >= len(all) || slices.Contains(gpus, all[i]) {
			break
		}
		gpus = append(gpus, all[i])
	}
	return gpus
}

// HasGPUDriver reports whether the NVIDIA driver is loaded, even if the agent may use none of the GPUs.
func (h Host) HasGPUDriver() bool { return h.Files.Exists(gpuControl) }

// PrepareGPUs creates the device node that the first CUDA program after a boot would.
// That takes a setuid helper, which cannot work in a sandbox.
func (h Host) PrepareGPUs(ctx context.Context) {
	if helper := h.Files.LookPath(h.Getenv("PATH"), "nvidia-modprobe"); helper != "" && !h.Files.Exists(unifiedMemory) {
		h.Run(ctx, helper, "--unified-memory", "--create-nvidia-device-file=0")
	}
}

// canStartCUDA is false where nvidia-smi works, but the device node that CUDA needs as well is missing and cannot be made.
func (h Host) canStartCUDA(ctx context.Context) bool {
	h.PrepareGPUs(ctx)
	return !h.HasGPUDriver() || h.Files.Exists(unifiedMemory)
}

func noUnifiedMemory() *kilnv1.Finding {
	return &kilnv1.Finding{Kind: finding.GPUUnusable, Severity: finding.Warning, Subject: unifiedMemory, Fingerprint: finding.Fingerprint(finding.GPUUnusable),
		Summary: "The node's GPUs are not offered, since CUDA cannot start without " + unifiedMemory + ", which is missing, and which the agent cannot make.",
		Remedy:  "Run 'nvidia-modprobe --unified-memory --create-nvidia-device-file=0' as root, at each boot."}
}

const verbsDevices = "sys/class/infiniband_verbs/uverbs*"

// rdmaDevices returns the RDMA devices. It requires a device node for each, since a container sees all of its host's /sys.
func (h Host) rdmaDevices() (devices []*kilnv1.Device) {
	for _, dir := range h.Files.Glob("/", verbsDevices) {
		name, node := strings.TrimSpace(h.read(dir+"/ibdev")), "/dev/infiniband/"+filepath.Base(dir)
		if name != "" && h.Files.Exists(node) {
			adapter := filepath.Join("sys/class/infiniband", name)
			model := cmp.Or(h.read(adapter+"/hca_type"), h.read(adapter+"/board_id"))
			devices = append(devices, &kilnv1.Device{Id: name, Model: strings.TrimSpace(strings.ToValidUTF8(model, "")),
				Paths: []string{node, "/dev/infiniband/rdma_cm"}})
		}
	}
	return devices
}
