package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// cluster manages this user's Slurm jobs that have one job name. Each job's comment is OFFER/KEY, with a key for each of its nodes.
type cluster struct {
	jobName string
	// remotes are the clusters that sbatch has named in its answers. squeue and scancel see those only with --clusters.
	remotes []string
	// places has the remote cluster of each job that is on one, by the job's key.
	places map[string]string
}

func (c *cluster) filter(remote string) []string {
	return append(clusterOption(remote), "--name="+c.jobName, "--user="+strconv.Itoa(os.Getuid()))
}

// clusterOption is empty for "", the local cluster.
func clusterOption(remote string) []string {
	if remote == "" {
		return nil
	}
	return []string{"--clusters=" + remote}
}

// submit returns the new job's id. The pool's own options come last, so that they win.
func (c *cluster) submit(ctx context.Context, offer string, keys, options []string, dir, script string) (string, error) {
	printed, err := run(ctx, script, "sbatch", append(options, "--parsable", "--no-requeue", "--export=ALL", "--job-name="+c.jobName,
		"--comment="+offer+"/"+strings.Join(keys, "/"), "--chdir="+dir, "--output="+keys[0]+logSuffix)...)
	if err != nil {
		return "", err
	}
	answer := submittedID.FindStringSubmatch(printed)
	if answer == nil {
		return "", fmt.Errorf("sbatch printed %.100q, and no job id", printed)
	}
	id, remote := answer[1], answer[2]
	for _, key := range keys {
		c.places[key] = remote
	}
	if remote != "" && !slices.Contains(c.remotes, remote) {
		c.remotes = append(c.remotes, remote)
	}
	return id, nil
}

// submittedID is a line of ID or ID;CLUSTER. A site's wrapper may print others.
var submittedID = regexp.MustCompile(`(?m)^(\d+)(?:;(\S*))?\s*$`)

// jobs lists the pending and running jobs, the oldest first on each cluster.
func (c *cluster) jobs(ctx context.Context) (all []*kilnv1.ClusterJob, _ error) {
	places := map[string]string{}
	for _, remote := range append(slices.Clone(c.remotes), "") {
		printed, err := run(ctx, "", "squeue", append(c.filter(remote), "--all", "--noheader", "--sort=i", "--format=%i|%T|%k|%r")...)
		if err != nil {
			return nil, err
		}
		for _, job := range parseQueue(printed) {
			if !hasKey(all, job.GetKey()) { // A remote one may be the local one by its name.
				all, places[job.GetKey()] = append(all, job), remote
			}
		}
	}
	c.places = places
	return all, nil
}

func parseQueue(printed string) (jobs []*kilnv1.ClusterJob) {
	for line := range strings.Lines(printed) {
		columns := strings.SplitN(strings.TrimSpace(line), "|", 4)
		if len(columns) < 4 || columns[1] == "COMPLETING" { // Its agent is gone, and an epilog can take long.
			continue
		}
		offer, keys, isOurs := strings.Cut(columns[2], "/")
		if !isOurs {
			continue
		}
		for key := range strings.SplitSeq(keys, "/") {
			job := &kilnv1.ClusterJob{Id: columns[0], Offer: offer, Key: key, Pending: columns[1] == "PENDING"}
			if job.GetPending() && columns[3] != "None" {
				job.Reason = columns[3]
			}
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (c *cluster) cancel(ctx context.Context, jobs []*kilnv1.ClusterJob) (err error) {
	ids := map[string][]string{}
	for _, job := range jobs {
		remote := c.places[job.GetKey()]
		ids[remote] = append(ids[remote], job.GetId())
	}
	for remote := range ids {
		_, cancelErr := run(ctx, "", "scancel", slices.Concat(clusterOption(remote), []string{"--quiet"}, ids[remote])...)
		err = errors.Join(err, cancelErr)
	}
	return err
}

func (c *cluster) cancelPending(ctx context.Context) (err error) {
	for _, remote := range append(slices.Clone(c.remotes), "") {
		_, cancelErr := run(ctx, "", "scancel", append(c.filter(remote), "--quiet", "--state=PENDING")...)
		err = errors.Join(err, cancelErr)
	}
	return err
}

// endOf returns when a running job's time is up.
func endOf(ctx context.Context, id string) (time.Time, error) {
	printed, err := run(ctx, "", "env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--jobs="+id, "--format=%e")
	if err != nil {
		return time.Time{}, err
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(printed), 10, 64)
	return time.Unix(seconds, 0), err
}

// inheritedVariables are the only variables that Slurm's commands get.
// Slurm stores sbatch's environment with the job, so it must hold no secret.
// A user's SQUEUE_STATES or SCANCEL_PARTITION would also hide jobs from the pool.
var inheritedVariables = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|TZ|LD_LIBRARY_PATH|KRB5CCNAME|MODULEPATH|MODULESHOME|LMOD_(CMD|DIR|PKG)|SLURM_CONF(_SERVER)?|SBATCH_(ACCOUNT|PARTITION|QOS))=`)

// run returns a command's output. If the command fails, the error has its message in one line.
func run(ctx context.Context, input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, name, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !inheritedVariables.MatchString(variable) })
	command.Stdin, command.Stderr, command.WaitDelay = strings.NewReader(input), &complaint, time.Second
	printed, err := command.Output()
	if err != nil {
		said := strings.NewReplacer(name+": error: ", "", "\n", "; ").Replace(strings.TrimSpace(complaint.String()))
		return "", fmt.Errorf("%s: %.300s", name, strings.ToValidUTF8(cmp.Or(said, err.Error()), "?"))
	}
	return strings.ToValidUTF8(string(printed), "?"), nil
}
