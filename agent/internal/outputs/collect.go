// Package outputs collects what a job uploads: the installed tree, the artifacts, and the record of its defines, warnings and tests.
package outputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/mask"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Request says what to collect.
type Request struct {
	Env jobenv.Env
	// Staged is nil unless the stage holds the job's install.
	Staged *workspace.Staged
	// WithConfigureLogs adds configure's logs to the recipe's artifacts.
	WithConfigureLogs bool
	// WithPublished adds the files for a release, once all steps have passed.
	WithPublished bool
	Mask          *mask.Mask
	Record        *kilnv1.Record
	Tests         []*kilnv1.TestResult
	// CompileCommands and Headers are for editors. Headers are the generated ones.
	CompileCommands *kilnv1.CompileCommands
	Headers         []tree.Member
	Notef           func(format string, args ...any)
}

// Collection has the trees that a result names. They can be read until the workspace is released.
type Collection struct {
	artifacts, record *tree.Snapshot
	// stage is nil while the install is a reused one, and installed has not been read.
	stage     *tree.Snapshot
	installed []tree.Member
}

// Collect finds the outputs, and names them in result.
func (c *Collection) Collect(ctx context.Context, request Request, result *kilnv1.Result) error {
	err := c.collectFiles(ctx, request, result)
	if cause := context.Cause(ctx); cause != nil {
		return fmt.Errorf("collecting the outputs %w", cause)
	} else if err == nil {
		err = c.collectRecord(ctx, request, result)
	}
	if verdict.IsFailure(err) {
		return err
	} else if limit, ok := errors.AsType[*tree.LimitError](err); ok {
		return verdict.Failf("the outputs are past the limit of %s", limit.Limit).WithRemedy("install less, or narrow artifacts")
	} else if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG) {
		return verdict.Failf("an output cannot be read: %.500v", err)
	} else if err != nil {
		return fmt.Errorf("collecting the outputs: %w", err)
	}
	return nil
}

func (c *Collection) collectFiles(ctx context.Context, request Request, result *kilnv1.Result) error {
	artifacts, err := request.withoutSecrets(findArtifacts(ctx, request))
	if err != nil {
		return err
	}
	var published []tree.Member
	if request.WithPublished {
		if published, err = findPublished(ctx, request.Env); err != nil && request.Env.Spec.GetMustPublish() {
			return err
		} else if err != nil {
			request.Notef("a release would fail: %v", err)
		}
	}
	outside, err := c.collectInstalled(ctx, request, result)
	if err = cmp.Or(err, request.refuseSecrets(published)); err != nil {
		return err
	}
	artifacts = slices.DeleteFunc(artifacts, func(m tree.Member) bool { return disk.Within(m.Path, kilnv1.PublishDir) }) // A release would take it.
	if artifacts = slices.Concat(artifacts, outside, published); len(artifacts) == 0 {
		return nil
	} else if c.artifacts, err = tree.Scan(ctx, artifacts, tree.DefaultLimit, nil); err == nil {
		result.ArtifactTree = c.artifacts.Root[:]
	}
	return err
}

func findArtifacts(ctx context.Context, request Request) []tree.Member {
	own := request.Env.Spec.GetArtifacts()
	patterns := own
	if request.WithConfigureLogs {
		patterns = slices.Concat(patterns, request.Env.System.ConfigureLogs)
	}
	return Match(ctx, request.Env, patterns, func(pattern string) {
		if slices.Contains(own, pattern) {
			request.Notef("no file matches the artifact pattern %q", pattern)
		}
	})
}

// collectInstalled collects the installed tree, and returns what was installed outside the prefix.
func (c *Collection) collectInstalled(ctx context.Context, request Request, result *kilnv1.Result) (outside []tree.Member, err error) {
	if request.Staged == nil {
		return nil, nil
	}
	if result.Prefix, c.installed, outside, err = Installed(request.Env); err != nil {
		return nil, err
	} else if err := request.refuseSecrets(slices.Concat(c.installed, outside)); err != nil {
		c.installed = nil
		return nil, err
	}
	if len(outside) > 0 {
		request.Notef("install wrote outside its prefix %s; those files are among the artifacts, in %s/", result.GetPrefix(), kilnv1.OutsidePrefix)
	}
	if len(c.installed) == 0 {
		return outside, nil
	}
	digest := request.Staged.Digest()
	if digest.IsZero() || !request.Staged.IsIntact() {
		if c.stage, err = tree.Scan(ctx, c.installed, tree.DefaultLimit, nil); err != nil {
			return nil, err
		}
		digest = c.stage.Root
		request.Staged.SetDigest(digest)
	}
	result.InstalledTree = digest[:]
	return outside, nil
}

func (c *Collection) collectRecord(ctx context.Context, request Request, result *kilnv1.Result) error {
	files, err := request.withoutSecrets(request.Headers)
	if err != nil {
		return err
	}
	for name, message := range map[string]proto.Message{
		kilnv1.RecordFile: request.Record, kilnv1.TestsFile: &kilnv1.TestResults{Tests: request.Tests}, kilnv1.CommandsFile: request.CompileCommands,
	} {
		request.Mask.Message(message)
		data, err := proto.Marshal(message)
		file := tree.Member{Path: name, OnDisk: request.Env.Dirs.Private(name)}
		if err == nil && len(data) > 0 {
			files, err = append(files, file), os.WriteFile(file.OnDisk, data, 0o600)
		}
		if err != nil {
			return err
		}
	}
	if len(files) == 0 {
		return nil
	}
	if c.record, err = tree.Scan(ctx, files, tree.DefaultLimit, nil); err == nil {
		result.RecordTree = c.record.Root[:]
	}
	return err
}

// Snapshots returns the trees. Unless all is true, it leaves out a reused install, which the coordinator has had before.
func (c *Collection) Snapshots(ctx context.Context, all bool) (snapshots []*tree.Snapshot, err error) {
	if all && c.stage == nil && c.installed != nil {
		if c.stage, err = tree.Scan(ctx, c.installed, tree.DefaultLimit, nil); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc([]*tree.Snapshot{c.stage, c.artifacts, c.record}, func(s *tree.Snapshot) bool { return s == nil }), nil
}
