package job

import (
	"fmt"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/finding"
)

// fullDisk returns an error if the job failed for want of room on this node, which is no verdict.
// make has removed the file that did not fit, so the disk need not be quite full any more.
func (j *Job) fullDisk() error {
	const plenty = 2 << 30
	findings := j.result.GetFindings()
	if len(findings) == 0 || findings[0].GetKind() != finding.DiskFull {
		return nil
	}
	trial := j.Workspace.Private("trial")
	defer os.Remove(trial)
	overQuota := disk.IsFull(os.WriteFile(trial, make([]byte, 16<<20), 0o600))
	if free := disk.Free(j.Workspace.Source()); free < plenty || overQuota {
		return fmt.Errorf("the node's disk is full: %s are free in the agent's data directory: %w", humanize.IBytes(free), syscall.ENOSPC)
	}
	return nil
}
