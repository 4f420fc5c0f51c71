package jobenv

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/probe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const rdmaVariable = "KILN_RDMA_DEVICES"

// Devices returns the devices that the job was assigned.
func (e Env) Devices() []*kilnv1.Device {
	return slices.Concat(e.Assignment.GetGpus(), e.Assignment.GetRdmaDevices())
}

// IDsOf returns the ids of devices.
func IDsOf(devices []*kilnv1.Device) (ids []string) {
	for _, device := range devices {
		ids = append(ids, device.GetId())
	}
	return ids
}

// DeviceVariables are added to each process, but are not in Vars, because the choice of device does not change what a job builds.
func (e Env) DeviceVariables() Variables {
	v := Variables{}
	// MPICH would pass the first node's value to all the others. A run's sandbox has no GPUs but its own anyway.
	if e.Assignment.GetRun() == nil && (len(e.Node.Machine.GetGpus()) > 0 || e.Node.Host.HasGPUDriver()) {
		v[probe.VisibleGPUs] = strings.Join(IDsOf(e.Assignment.GetGpus()), ",")
	}
	if ids := IDsOf(e.Assignment.GetRdmaDevices()); len(ids) > 0 {
		v[rdmaVariable] = strings.Join(ids, ",")
	}
	return v
}

func (e Env) withDevices(env Variables) Variables {
	all := Variables{}
	maps.Copy(all, env)
	maps.Copy(all, e.DeviceVariables())
	return all
}

func (e Env) deviceNodes() []string {
	nodes := map[string]bool{}
	for _, device := range e.Devices() {
		for _, path := range device.GetPaths() {
			nodes[path] = true
		}
	}
	return slices.Sorted(maps.Keys(nodes))
}

// GPUModels returns the models of the job's GPUs, which configure or -arch=native may detect.
func (e Env) GPUModels() (models []string) {
	for _, gpu := range e.Assignment.GetGpus() {
		models = append(models, gpu.GetModel())
	}
	slices.Sort(models)
	return slices.Compact(models)
}
