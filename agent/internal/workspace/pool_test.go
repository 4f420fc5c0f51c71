package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// next releases the workspace, and acquires one for the next job.
func (b bench) next(request Request) bench {
	must(0, b.Release())
	b.Workspace = must(b.pool.Acquire(b.Context(), request))
	return b
}

func TestWhyAKeptWorkspaceIsNotReused(t *testing.T) {
	for _, c := range []struct {
		want    string
		between func(b bench)
	}{
		{"", func(bench) {}},
		{"the last build here did not end in order", func(b bench) { must(0, os.Remove(b.statePath())) }},
		{"the node was restarted", func(b bench) { b.pool.boot = "another" }},
		{"another version of kiln made the kept workspace", func(b bench) { must(0, encodeFile(b.statePath(), state{Version: stateVersion + 1})) }},
		{"another version of kiln made the kept workspace", func(b bench) { must(0, os.Truncate(b.Private(recordsFile), 3)) }},
	} {
		b := newBench(t, "echo 1 >file")
		b.step("make", "echo 2 >output")
		must(0, b.Save())
		c.between(b)
		b = b.next(Request{Key: "key"})
		b.deliver("true")
		_, err := os.Stat(b.Source() + "/output")
		if kept := err == nil; b.WhyNew() != c.want || kept != (c.want == "") {
			t.Errorf("got %q, want %q; the output was kept: %v", b.WhyNew(), c.want, kept)
		}
	}
}

func TestEachBranchKeepsAWorkspaceThatStartsAsACopy(t *testing.T) {
	b := newBench(t, "echo 1 >file")
	b.step("make", "echo 2 >output")
	b.Staged().SetAudit([]byte("report"))
	for _, c := range []struct{ branch, want string }{{"topic", "key.1"}, {"", "key.0"}, {"topic", "key.1"}} {
		b = b.next(Request{Key: "key", Branch: c.branch, Copyable: true})
		if got := filepath.Base(b.Dir()); got != c.want || b.IsDiscarded() {
			t.Fatalf("branch %q got %s, want %s; discarded: %v", c.branch, got, c.want, b.IsDiscarded())
		}
		if output, audit := shell(t, b.Source(), "cat output"), string(b.Staged().Audit()); output != "2\n" || audit != "report" {
			t.Errorf("branch %q has the output %q and the audit %q", c.branch, output, audit)
		}
	}
}

func TestASeedServesOnlyThoseWhoHaveItsSource(t *testing.T) {
	for edit, want := range map[string]string{
		"echo edited >1": "",
		"rm 1 2 3 4":     "the tree is too different from the guard's to start from its build",
	} {
		b := newBench(t, "for i in 1 2 3 4 5 6; do echo $i >$i; done")
		b = b.next(Request{Key: "other", Seed: "key", Copyable: true})
		b.deliver(edit)
		if b.WhyNew() != want {
			t.Errorf("after %q: got %q, want %q", edit, b.WhyNew(), want)
		}
	}
}

func TestEvictRemovesAnIdleWorkspaceWithItsMemos(t *testing.T) {
	b := newBench(t, "echo 1 >file")
	b.SetMemo("memo", []byte("data"))
	kept := b.pool.List()[0]
	if must(b.pool.Evict(kept)) || !slices.Equal(b.pool.Keys(), []string{"key"}) || string(b.Memo("memo")) != "data" {
		t.Fatal("a workspace in use was evicted")
	}
	must(0, b.Release())
	if !must(b.pool.Evict(kept)) || len(b.pool.Keys()) != 0 || b.Memo("memo") != nil {
		t.Errorf("left the keys %v and the memo %q", b.pool.Keys(), b.Memo("memo"))
	}
}

func TestAChangedStageLosesItsAudit(t *testing.T) {
	for change, intact := range map[string]bool{"true": true, "echo more >>lib": false, "chmod +x lib": false, "rm lib": false, "touch new": false} {
		b := newBench(t, "echo 1 >file")
		shell(t, b.Stage(), "echo 1 >lib")
		staged := b.Staged()
		staged.Seal()
		staged.SetAudit([]byte("report"))
		shell(t, b.Stage(), change)
		if got := staged.IsIntact(); got != intact || (staged.Audit() != nil) != intact {
			t.Errorf("after %q: intact is %v, and the audit is %q", change, got, staged.Audit())
		}
	}
}
