package slurm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ticket is what an allocation's agent reads from the pool's state directory.
type ticket struct {
	// Token lets one agent join.
	Token string        `json:"token"`
	Idle  time.Duration `json:"idle"`
	Time  time.Duration `json:"time"`
}

func readTicket(path string) (t ticket, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return t, fmt.Errorf("%w; the pool's state directory must be one that the compute nodes share", err)
	}
	return t, json.Unmarshal(data, &t)
}

// stateDir has two files for each allocation, named by its key.
type stateDir string

const (
	ticketSuffix = ".ticket"
	logSuffix    = ".log"
	// keptLogs is how many logs of ended allocations stay.
	keptLogs = 20
)

func (d stateDir) path(key, suffix string) string { return filepath.Join(string(d), key+suffix) }

// issue returns the path of a new ticket.
func (d stateDir) issue(key string, t ticket) (string, error) {
	data, err := json.Marshal(t)
	if err != nil {
		return "", err
	}
	return d.path(key, ticketSuffix), disk.Publish(d.path(key, ticketSuffix), data, 0o600)
}

func (d stateDir) remotesFile() string { return d.path("clusters", "") }

// remotes returns what saveRemotes was last given.
func (d stateDir) remotes() []string {
	text, _ := os.ReadFile(d.remotesFile()) // Most pools have none.
	return strings.Fields(string(text))
}

func (d stateDir) saveRemotes(names []string) error {
	return disk.Publish(d.remotesFile(), []byte(strings.Join(names, "\n")+"\n"), 0o600)
}

// tidy removes the tickets of all jobs except the given ones, and the oldest logs of those jobs.
func (d stateDir) tidy(jobs []*kilnv1.ClusterJob) error {
	entries, err := os.ReadDir(string(d))
	var logs []os.FileInfo
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		if key := strings.TrimSuffix(entry.Name(), suffix); hasKey(jobs, key) {
			continue
		} else if info, statErr := entry.Info(); statErr == nil && suffix == logSuffix {
			logs = append(logs, info)
		} else if suffix == ticketSuffix {
			err = errors.Join(err, os.Remove(d.path(key, suffix)))
		}
	}
	slices.SortFunc(logs, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, log := range logs[min(keptLogs, len(logs)):] {
		err = errors.Join(err, os.Remove(d.path(log.Name(), "")))
	}
	return err
}

func hasKey(jobs []*kilnv1.ClusterJob, key string) bool {
	return slices.ContainsFunc(jobs, func(job *kilnv1.ClusterJob) bool { return job.GetKey() == key })
}

// lastLogLine returns the last line of an allocation's log, and the log's path.
func (d stateDir) lastLogLine(key string) string {
	log, err := os.Open(d.path(key, logSuffix))
	if err != nil {
		return "it left no log in " + string(d)
	}
	defer log.Close()
	const tail = 1000
	_, _ = log.Seek(-tail, io.SeekEnd) // A shorter one is read from its start.
	data, _ := io.ReadAll(io.LimitReader(log, tail))
	text := strings.TrimSpace(strings.ToValidUTF8(string(data), "?"))
	return fmt.Sprintf("%.300s (%s)", cmp.Or(text[strings.LastIndex(text, "\n")+1:], "its log is empty"), log.Name())
}

// makePrivate creates a directory that only this user can access. In /tmp, another user may have created it first.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Getuid() {
		return fmt.Errorf("%s is a link, or another user's; remove it, or choose another directory", dir)
	}
	return os.Chmod(dir, 0o700)
}
