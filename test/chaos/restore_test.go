package chaos

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// restoreBackup takes a backup, lets the farm go on, and then loses the coordinator's disk.
func restoreBackup(l *lab, f fault) error {
	const file = "older.tar.zst"
	takenAt := time.Now()
	if err := l.typeCommand(l.links[control], "admin", "backup", file).err(); err != nil {
		return err
	}
	f.last(l)
	l.leadLinksTo("")
	l.daemons[coordinator].end(syscall.SIGKILL)
	l.history.undoSince(takenAt)
	entries, err := os.ReadDir(l.path(coordinator))
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(l.path(coordinator, entry.Name())))
	}
	if err = errors.Join(err, l.typeCommand(l.links[control], "admin", "restore", file, "--data", coordinator).err()); err != nil {
		return err
	} else if err := l.launchCoordinator(); err != nil {
		return err
	}
	return l.cancelAgain()
}

func (h *history) undoSince(backup time.Time) {
	h.record(func() {
		for _, a := range h.accounts {
			a.undone = a.undone || a.endedAt.IsZero() || a.endedAt.After(backup)
		}
	})
}

// cancelAgain stands in for the users whose cancels a restore has undone. Their jobs may hang.
func (l *lab) cancelAgain() error {
	builds := kilnv1.NewBuildServiceClient(l.control)
	for _, build := range l.unfinishedBuilds() {
		var isDue bool
		l.history.record(func() {
			isDue = slices.ContainsFunc(l.history.accounts, func(a *account) bool { return a.name == scriptNameOf(build) && a.undone && a.cancel != never })
		})
		if !isDue {
			continue
		}
		if err := persist(l.ctx, func() error {
			_, err := builds.CancelBuild(l.ctx, &kilnv1.CancelBuildRequest{Id: build.GetId()})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) unfinishedBuilds() (builds []*kilnv1.Build) {
	_ = persist(l.ctx, func() error { // Any other error ends the run soon enough.
		builds = nil
		for _, state := range []kilnv1.State{kilnv1.State_STATE_QUEUED, kilnv1.State_STATE_RUNNING, kilnv1.State_STATE_QUEUED} { // A build can go either way meanwhile.
			page, err := kilnv1.NewBuildServiceClient(l.control).ListBuilds(l.ctx, &kilnv1.ListBuildsRequest{State: state})
			builds = append(builds, page.GetBuilds()...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return builds
}

// isLoss reports whether an error is what a user should be told of a build that a restore has taken away.
func isLoss(err error) bool {
	return status.Code(err) == codes.NotFound ||
		slices.ContainsFunc([]string{"has lost build", "there is no build", "has no attempt"}, func(words string) bool { return strings.Contains(err.Error(), words) })
}

// judgeUndone holds a build that a restore has met to what is still promised: nobody is told a wrong verdict.
func judgeUndone(h *history, a *account, builds []storedBuild) (objections []string) {
	for _, s := range a.sightings {
		for i, job := range s.outcome.Jobs {
			if i >= len(a.jobs) || job.State == passed.Word() && a.jobs[i].ending != passes || job.State == failed.Word() && a.jobs[i].ending != fails {
				objections = append(objections, a.name+": "+s.observer+" saw the wrong verdict "+s.outcome.String())
			}
		}
	}
	if len(builds) > 1 {
		objections = append(objections, a.name+" made several builds")
	}
	for _, build := range builds {
		t := &trial{history: h, account: a, build: build}
		for i, job := range build.GetJobs() {
			t.checkResult(job, a.jobs[i])
			t.checkLog(job, a.jobs[i])
		}
		objections = append(objections, t.objections...)
	}
	return objections
}
