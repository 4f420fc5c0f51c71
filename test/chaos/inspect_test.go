package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// inspect completes the history with what a healed farm holds.
func (l *lab) inspect() error {
	l.findLeftovers()
	// After a restart the answers come from the disk.
	if err := restart(syscall.SIGKILL)(l, fault{victim: coordinator}); err != nil {
		return context.Cause(l.ctx)
	}
	if err := l.readBuilds(); err != nil {
		return err
	}
	l.history.note(l.typeCommand(l.links[control], "admin", "check").err())
	if disk.Exists(l.path(backupFile)) {
		l.history.note(l.typeCommand(l.links[control], "admin", "restore", backupFile, "--data", "restored").err())
		l.history.note(l.typeCommand(l.links[control], "admin", "check", "--data", "restored").err())
	}
	races, _ := filepath.Glob(l.path("race.*"))
	for _, path := range races {
		report, _ := os.ReadFile(path)
		l.history.note(fmt.Errorf("%s:\n%s", path, report))
	}
	return context.Cause(l.ctx)
}

// findLeftovers looks while the agents live, whose end would hide some. They may still be stopping what was given up.
func (l *lab) findLeftovers() {
	ctx, cancel := context.WithTimeout(l.ctx, patience/2)
	defer cancel()
	await(ctx, func() bool {
		l.history.leftovers = l.witness.processes()
		return len(l.history.leftovers) == 0
	})
}

func (l *lab) readBuilds() error {
	builds := kilnv1.NewBuildServiceClient(l.control)
	for before, more := uint64(0), true; more; more = before != 0 {
		var page *kilnv1.ListBuildsResponse
		err := persist(l.ctx, func() (err error) {
			page, err = builds.ListBuilds(l.ctx, &kilnv1.ListBuildsRequest{BeforeId: before})
			return err
		})
		for i := 0; i < len(page.GetBuilds()) && err == nil; i++ {
			err = l.readBuild(builds, page.GetBuilds()[i])
		}
		if err != nil {
			return err
		}
		before = page.GetNextBeforeId()
	}
	return nil
}

func (l *lab) readBuild(builds kilnv1.BuildServiceClient, build *kilnv1.Build) error {
	stored := storedBuild{build, map[string][][]byte{}}
	for _, job := range build.GetJobs() {
		for _, attempt := range job.GetAttempts() {
			log, err := readLog(l.ctx, builds, &kilnv1.ReadLogRequest{Id: build.GetId(), Job: job.GetName(), Attempt: attempt.GetNumber()}, func() {})
			if err != nil {
				return err
			}
			stored.logs[job.GetName()] = append(stored.logs[job.GetName()], log)
		}
	}
	l.history.stored = append(l.history.stored, stored)
	return nil
}
