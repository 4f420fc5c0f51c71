package agent

import (
	"context"
	"fmt"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/sdk"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/buildinfo"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Examine returns what an agent would find on this machine, with what is wrong with its SDKs.
// If dirs is not empty, it examines only those SDKs. With fix, it first corrects their .la files, and returns the paths that it changed.
func Examine(ctx context.Context, dirs []string, fix bool) (machine *kilnv1.Machine, fixed []string, err error) {
	machine = probe.Local().Machine(ctx)
	box := sandbox.New(ctx, sandbox.Options{})
	tracing, untraced := chooseTracing(ctx, box, "auto")
	machine.Unsandboxed, machine.Tracing, machine.Untraced, machine.AgentVersion = box.Unavailable(), string(tracing), untraced, buildinfo.Version()
	machine.OpenNetwork = box.OpenNetwork()
	if len(dirs) > 0 {
		machine.Sdks = nil
	}
	for _, dir := range dirs {
		found, err := probe.Local().Recognise(dir)
		if err != nil {
			return nil, nil, misconfigured("%v; name the top of an SDK", err)
		}
		machine.Sdks = append(machine.Sdks, found)
	}
	for _, found := range machine.GetSdks() {
		if fix {
			changed, err := sdk.Examine(found, jobenv.SDKHost(machine, rootfs.FS{})).Fix()
			if fixed = append(fixed, changed...); err != nil {
				return nil, fixed, fmt.Errorf("correcting %s: %w", found.GetPath(), err)
			}
		}
		machine.Findings = append(machine.Findings, sdk.Examine(found, jobenv.SDKHost(machine, rootfs.FS{})).Findings()...)
	}
	finding.Sort(machine.GetFindings())
	return machine, fixed, nil
}
