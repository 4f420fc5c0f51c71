package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/multinode"
	"github.com/kiln/kiln/agent/internal/resources"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// This file decides whether the node or the source tree caused an error.

// invalidStepError returns the error for a step during which the node ran short of a resource. Its text is shown after the step's name.
func invalidStepError(shortage error) error { return fmt.Errorf("is void, since %w", shortage) }

// missingMountError invalidates a step that tried to use a mount which was not available.
type missingMountError struct{ sandbox.MissingMount }

func (e *missingMountError) Error() string {
	if e.IsDead {
		return fmt.Sprintf("the step needs %s, and that mount is dead on this node", e.Point)
	}
	return e.Point + " was mounted while the step ran"
}

// failureOfNode returns an error if the node may have caused a failure, even though no check has found a shortage.
func (j *Job) failureOfNode(err error, memory resources.Memory) error {
	failure, failed := errors.AsType[*verdict.Failure](err)
	if !failed || failure.Kind != "" {
		return nil
	}
	// One large write can fail while some space is still free.
	const plenty = 2 << 30
	saysFull := slices.ContainsFunc(j.result.GetFindings(), func(f *kilnv1.Finding) bool { return f.GetKind() == finding.DiskFull })
	if free := disk.Free(j.Node.Disk.Dir); saysFull && free < plenty {
		return fmt.Errorf("the node's disk is full: %s are free in the agent's data directory: %w", humanize.IBytes(free), syscall.ENOSPC)
	}
	return memory.Check()
}

// failureOfTree turns an error that the job's own files have caused, and would cause on every node, into a verdict.
func (j *Job) failureOfTree(err error) error {
	pathErr, hasPath := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, syscall.ENAMETOOLONG):
		return verdict.Failf("a path in the workspace is too long: %.500v", err)
	case hasPath && j.hasRunProcess && errors.Is(err, fs.ErrPermission) && disk.Within(pathErr.Path, j.Workspace.Dir()):
		j.Workspace.Discard("a step left files that cannot be read")
		return verdict.Failf("a step left %.500s unreadable", pathErr.Path[len(j.Workspace.Dir())+1:]).WithRemedy("give its owner the rights to read it")
	}
	return err
}

// isNodeBlameless reports whether an error says nothing about the node's health.
// A job's processes can cause errors in many ways, so once one has run, the node is blamed only if it cannot run an empty step either.
func (j *Job) isNodeBlameless(ctx context.Context, err error) bool {
	if errtype.Is[*resources.ShortageError](err) || disk.IsFull(err) || errors.Is(err, errServerUnreachable) || errors.Is(err, jobenv.ErrSystemSDK) ||
		errors.Is(err, multinode.ErrOtherNode) {
		return true
	} else if !j.hasRunProcess || errors.Is(err, syscall.EIO) {
		return false
	}
	_, diskErr := j.Workspace.Now()
	return cmp.Or(diskErr, j.Node.Sandbox.Check(context.WithoutCancel(ctx))) == nil
}
