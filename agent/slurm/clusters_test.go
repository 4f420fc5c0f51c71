package slurm

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func writeScripts(t *testing.T, dir string, scripts map[string]string) {
	t.Helper()
	for name, text := range scripts {
		if err := os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\n"+text+"\n"), 0o777); err != nil {
			t.Fatal(err)
		}
	}
}

// Several clusters need an accounting database, so Slurm's commands are stand-ins here. They answer as its manual says.
func TestAJobOnAnotherClusterIsFoundAndCancelled(t *testing.T) {
	dir := t.TempDir()
	writeScripts(t, dir, map[string]string{
		"sbatch":  "echo '42;gpu'",
		"squeue":  `case "$*" in *--clusters=gpu*) echo 'CLUSTER: gpu'; echo '42|PENDING|a100/key|Priority';; esac`,
		"scancel": `echo "$*" >>` + dir + "/cancelled",
	})
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	first, state := &cluster{jobName: "kiln", places: map[string]string{}}, stateDir(dir)
	if id, err := first.submit(t.Context(), "a100", []string{"key"}, nil, dir, ""); id != "42" || state.saveRemotes(first.remotes) != nil {
		t.Fatalf("got %q, %v", id, err)
	}
	restarted := &cluster{jobName: "kiln", remotes: state.remotes()}
	jobs, err := restarted.jobs(t.Context())
	if err != nil || len(jobs) != 1 {
		t.Fatalf("got %v, %v", jobs, err)
	}
	err = restarted.cancel(t.Context(), jobs)
	if said, _ := os.ReadFile(dir + "/cancelled"); err != nil || string(said) != "--clusters=gpu --quiet 42\n" {
		t.Errorf("scancel got %q, %v", said, err)
	}
}

func TestSetupCanLoadAModule(t *testing.T) {
	dir := t.TempDir()
	writeScripts(t, dir, map[string]string{"kiln": `echo "$LOADED"`})
	if err := os.WriteFile(dir+"/site.lua", []byte(`setenv("LOADED", "by Lmod")`), 0o666); err != nil {
		t.Fatal(err)
	}
	o := &offer{kiln: dir + "/kiln", setup: list{"module use " + dir, "module load site"}}
	script := exec.CommandContext(t.Context(), "bash", "-c", o.script([]string{"ticket"}))
	script.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + dir}
	if said, err := script.CombinedOutput(); err != nil || !strings.Contains(string(said), "by Lmod") {
		t.Errorf("got %s, %v", said, err)
	}
}
