package gitdir

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// cheap are the questions for which an ordinary checkout sends no history.
var cheap = []string{
	"git --version", "git rev-parse HEAD", "git rev-parse --short=7 --verify -q HEAD", "git rev-parse --abbrev-ref HEAD",
	"git rev-parse --is-inside-work-tree", "git symbolic-ref --quiet --short HEAD", "git describe", "git describe --always --tags --long --dirty",
	"git describe --abbrev=0 --match 'v[0-9]*'", "git describe --exact-match", "git log -1 --format='%h %an %ct 100%%P'", "git log -n 1 --oneline",
	"git show -s --format=%ci HEAD", "git -C . config --get core.bare", "git submodule update --init --recursive", "git submodule status",
}

var costly = []string{
	"git diff-index --name-only HEAD", // Before any command that refreshes the index.
	"git rev-list --count HEAD", "git log -1 --format=%s -- a.txt", "git log -1 --format=%P", "git log -1", "git log --format=%s", "git rev-parse HEAD~1",
	"git describe --always --match 'lib-*'", "git describe --tags --match 'v*'", "git describe --first-parent", "git diff --quiet", "git diff --quiet HEAD",
	"git diff", "git diff --cached", "git status --porcelain", "git status --porcelain=v2", "git ls-files", "git ls-files -s '*.txt'", "git ls-files -o --exclude-standard",
	"git archive HEAD | tar t", "git show HEAD:a.txt", "git tag", "git rev-parse --is-shallow-repository", "git grep -l a", "git submodule status --recursive",
	"git log -1 '--format=%s\n%P'",
}

const tagged = `git init -q; echo a >a.txt; mkdir part; echo p >part/p.txt; ln -s a.txt link; echo x >run; chmod +x run; save one; git tag -a -m v1 v1
echo b >b.txt; save two; git tag -a -m lib lib-1; echo q >part/q.txt; save three; git tag -a -m v2 v2; save four
`

const withSubmodules = tagged + `for name in inner other; do git init -q ../$name; (cd ../$name; echo i >i.txt; save $name; git tag i1); git submodule -q add ../$name $name; done
save five; git submodule -q deinit other
`

var checkouts = map[string]string{
	"clean":              tagged,
	"edited":             tagged + "echo c >a.txt; rm b.txt; echo u >untracked",
	"staged":             tagged + "echo c >a.txt; echo n >new; git add .; echo d >a.txt; git rm -q b.txt; echo i >intended; git add -N intended",
	"in conflict":        tagged + "git checkout -qb side v1; echo s >a.txt; save side; git checkout -q -; echo m >a.txt; save main; git merge side || true",
	"merged":             tagged + "git checkout -qb side v1; echo s >s.txt; save side; git tag side; git checkout -q -; git merge -q -m merge heads/side",
	"with a nightly tag": tagged + "git tag -a -m nightly nightly; save five; git tag light",
	"shallow":            tagged + "git clone -q --depth 2 file://$PWD ../shallow; rm -rf .git; mv ../shallow/.git .",
	"with no commit":     "git init -q; echo a >a.txt; git add .",
	"with submodules":    withSubmodules + "echo j >inner/i.txt",
	"with unsent files":  tagged + "echo part >.kilnignore; save five",
	"with a filter":      tagged + "git config filter.up.clean 'tr a-z A-Z'; echo 'f filter=up' >.gitattributes; echo f >f; save five",
	"with CRLF":          tagged + `git config core.autocrlf true; printf 'w\r\n' >w; save five`,
	"with a hidden edit": tagged + "git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt; echo c >a.txt; rm b.txt",
}

// ask runs a question as a step does.
func (s *site) ask(line string) (string, error) {
	var out bytes.Buffer
	exit, err := s.supervisor().Run(s.t.Context(), s.process(line, &out), runPlainly)
	if err != nil {
		return out.String(), err
	}
	return fmt.Sprint(&out, "exit ", exit.Code), nil
}

func TestGitAnswersAsAtHomeOrTheStepIsStopped(t *testing.T) {
	for name, script := range checkouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, script, "")
			questions := slices.Concat(costly, cheap)
			switch name {
			case "with submodules": // One is not initialised, and cannot be cloned on an agent.
				questions[slices.Index(questions, "git submodule update --init --recursive")] = "git submodule update; git submodule update --init inner"
			case "with unsent files", "with a filter": // git grep reads the files themselves.
				questions = slices.DeleteFunc(questions, func(q string) bool { return strings.HasPrefix(q, "git grep") })
			}
			s.run(s.home, "git status") // At home the index is fresh.
			for _, withHistory := range []bool{false, true} {
				s.deliver(withHistory)
				for _, question := range questions {
					got, err := s.ask(question)
					_, stopped := errors.AsType[*NeedsHistoryError](err)
					if stopped && (withHistory || got != "" || name == "clean" && slices.Contains(cheap, question)) {
						t.Errorf("%s: stopped, after the output %q", question, got)
					} else if want := s.answer(s.home, question); !stopped && got != want {
						t.Errorf("%s, with history %v:\n%s, %v\nat home:\n%s", question, withHistory, got, err, want)
					}
				}
			}
		})
	}
}

func TestAProjectInASubdirectoryAnswersAsAtHomeOrRefuses(t *testing.T) {
	answered := []string{"git rev-list --count HEAD", "git log --format=%s v1..HEAD", "git ls-files", "git describe --dirty", "git diff --quiet HEAD"}
	for name, edit := range map[string]string{"clean": "", "dirty inside": "echo c >part/p.txt", "dirty outside": "echo c >a.txt"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, tagged+edit, "part")
			for _, withHistory := range []bool{false, true} {
				s.deliver(withHistory)
				for _, question := range slices.Concat(answered, costly, cheap, []string{"git log --format=%s p.txt"}) {
					question = strings.Replace(question, "git archive HEAD | tar t", "git archive -o ../tar HEAD && tar tf ../tar", 1)
					got, err := s.ask(question)
					refused := got == "exit 128" || err != nil && !withHistory
					if want := s.answer(s.home, question); got != want && (!refused || withHistory && slices.Contains(answered, question)) {
						t.Errorf("%s, with history %v:\n%s, %v\nat home:\n%s", question, withHistory, got, err, want)
					}
				}
			}
			if got, err := s.ask(`PATH=${PATH#*:} git status`); got != "" || !strings.Contains(fmt.Sprint(err), "subdirectory") {
				t.Errorf("past the gate: %q, %v", got, err)
			}
		})
	}
}

func TestAStubDoesNotCallATreeCleanThatAStepHasEdited(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(false)
	if got, err := s.ask("echo before; touch a.txt; echo o >output; git describe --dirty"); err != nil {
		t.Errorf("after no edit: %q, %v", got, err)
	}
	if got, err := s.ask("echo c >a.txt; git describe --dirty"); err == nil {
		t.Errorf("after an edit: %q", got)
	}
}

func TestASilentStepIsStopped(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(false)
	for _, line := range []string{"git status >/dev/null; exec sleep 600", "rm $GIT_TRACE; git status"} {
		if got, err := s.ask(line); err == nil || got != "" {
			t.Errorf("%s: %q, %v", line, got, err)
		}
	}
}

func TestGitInAShellRefusesWhatTheStubCannotAnswer(t *testing.T) {
	s := newSite(t, tagged, "")
	s.deliver(false)
	for line, want := range map[string]string{
		"git describe":                s.answer(s.home, "git describe"),
		"git log":                     "exit 128",
		"cd /; git -C $OLDPWD status": "exit 128",
		"cd /; git --git-dir $OLDPWD/.git ls-files":       "exit 128",
		"git init -q own; cd own; >f; git status --short": "?? f\nexit 0",
	} {
		var out bytes.Buffer
		process := s.process(line, &out)
		must(t, s.supervisor().Restrict(&process))
		exit, _ := runPlainly(t.Context(), process)
		if got := fmt.Sprint(&out, "exit ", exit.Code); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
