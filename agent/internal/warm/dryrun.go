package warm

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/reuse"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
)

// queryRunner finds out what a runner would do in a clean build. If that fails, the answer is empty, so all of the runner's recipes are undone.
func (r *run) queryRunner(ctx context.Context, record *reuse.Record, question reuse.Question) error {
	visible := maps.Clone(record.Outputs)
	maps.DeleteFunc(visible, func(path string, _ reuse.Output) bool { return question.Hide[path] })
	if err := r.show(visible); err != nil {
		return err
	}
	queryRunner := r.queryMake
	if question.Runner.Role == trace.Ninja {
		queryRunner = r.queryNinja
	}
	answer := &reuse.Answer{Recipes: map[string][]blob.Digest{}, Prerequisites: map[string][]string{}, Removed: map[string]bool{}}
	if err := queryRunner(ctx, question, answer); err != nil {
		return err
	}
	for _, path := range question.LaterLists {
		list := r.files.Text(record.Outputs[path])
		if list == nil { // With no order known, more is undone.
			clear(answer.Prerequisites)
		}
		subtractList(answer.Prerequisites, string(list))
	}
	record.Answer(question.Runner, answer)
	return nil
}

// With .DEFAULT, make goes on past a prerequisite that another make, or another rule, has yet to make.
// The makefiles must not see the MAKE_RESTARTS that queryMake sets.
const dryRunMakefile = tracer.TargetsMakefile + ".DEFAULT: ;\noverride undefine MAKE_RESTARTS\n"

// dryRun starts a runner again with other arguments, and lets it run no recipe. It returns the runner's output.
func (r *run) dryRun(ctx context.Context, invocation trace.Invocation, argv []string) (*trace.Trace, []byte, error) {
	var output boundedBuffer
	flags := tracer.WithoutJobs(strings.Split(environ.Get(invocation.Env, "MAKEFLAGS"), " "))
	p := r.Process
	p.Dir, p.Argv, p.Output, p.Silent = invocation.Dir, tracer.WithoutJobs(argv), &output, nil
	p.Env = environ.With(environ.With(invocation.Env, "MAKEFLAGS", strings.Join(flags, " ")), ccache.Disable, "1")
	options := r.traceOptions(p)
	options.Program, options.DryRun = invocation.Program, true
	if err := r.files.WriteOwn(targetsMakefile, dryRunMakefile); err != nil {
		return nil, nil, err
	} else if err := r.files.Begin(); err != nil {
		return nil, nil, err
	}
	ctx, pause := r.Host.RunClock(ctx)
	defer pause()
	// It fails to start if its directory has been undone.
	_, t, _ := tracer.Run(ctx, r.Sandbox, p, options)
	if err := r.observe(t); err != nil {
		return nil, nil, err
	}
	return t, output, context.Cause(ctx)
}

// queryMake has make go through all its targets, as if none were there, and print its rules.
func (r *run) queryMake(ctx context.Context, question reuse.Question, answer *reuse.Answer) error {
	invocation := question.Runner.Invocation
	if !question.RemakesMakefiles {
		// A make that has restarted does not force its makefiles. automake's has a rule for each source's dependency list.
		invocation.Env = environ.With(invocation.Env, "MAKE_RESTARTS", "1")
	}
	argv := slices.Insert(slices.Clone(invocation.Argv), 1, "--always-make", "--ignore-errors", "--keep-going", "--print-data-base")
	t, output, err := r.dryRun(ctx, invocation, argv)
	if err != nil || t.Incomplete != "" {
		return err
	}
	for _, c := range t.Commands {
		if c.Role == trace.Recipe {
			answer.Recipes[c.Name] = c.Lines
		}
		for _, a := range c.Accesses {
			if c.Role == trace.Make && a.Temporary {
				answer.Removed[t.Files[a.File].Path] = true
			}
		}
	}
	answer.Prerequisites = prerequisitesOfMake(output)
	return nil
}

// prerequisitesOfMake reads the section "Files" of make's data base.
func prerequisitesOfMake(output []byte) map[string][]string {
	prerequisites := map[string][]string{}
	start := bytes.LastIndex(output, []byte("\n# Files\n"))
	if start < 0 {
		return prerequisites
	}
	var target string
	for line := range strings.Lines(string(output[start:])) {
		if others, isGroup := strings.CutPrefix(line, "#  Also makes:"); isGroup {
			for other := range strings.FieldsSeq(others) {
				prerequisites[other] = append(prerequisites[other], target)
			}
		}
		name, rest, isRule := strings.Cut(line, ":")
		if !isRule || line[0] == '#' || line[0] == '\t' || strings.Contains(rest, "= ") { // That is a target's own variable.
			continue
		}
		target = name
		for word := range strings.FieldsSeq(strings.TrimPrefix(rest, ":")) {
			if word != "|" {
				prerequisites[target] = append(prerequisites[target], strings.Clone(word))
			}
		}
	}
	return prerequisites
}

// subtractList takes away the prerequisites that a dependency list has added.
// make's data base has a prerequisite once for each rule that names it, so one that the makefile names too remains.
func subtractList(prerequisites map[string][]string, list string) {
	for rule := range strings.Lines(strings.ReplaceAll(list, "\\\n", " ")) {
		targets, files, _ := strings.Cut(rule, ":")
		if strings.HasPrefix(rule, "#") || strings.TrimSpace(files) == "" {
			continue
		}
		for target := range strings.FieldsSeq(targets) {
			added := map[string]int{}
			for file := range strings.FieldsSeq(files) {
				added[withoutDotSlash(file)]++
			}
			target = withoutDotSlash(target)
			prerequisites[target] = slices.DeleteFunc(prerequisites[target], func(file string) bool {
				added[file]--
				return added[file] >= 0
			})
		}
	}
}

// withoutDotSlash spells a file's name as make does.
func withoutDotSlash(name string) string {
	for strings.HasPrefix(name, "./") {
		name = strings.TrimLeft(name[1:], "/")
	}
	return name
}

func (r *run) queryNinja(ctx context.Context, question reuse.Question, answer *reuse.Answer) error {
	invocation := question.Runner.Invocation
	options, targets, dir := splitNinjaArgs(invocation)
	_, commands, err := r.dryRun(ctx, invocation, slices.Concat(options, []string{"-t", "commands"}, targets))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(commands)) {
		answer.Recipes[tracer.NinjaName(strings.TrimSuffix(line, "\n"))] = nil
	}
	_, graph, err := r.dryRun(ctx, invocation, slices.Concat(options, []string{"-t", "graph"}, targets))
	answer.Prerequisites = prerequisitesOfNinja(graph, func(file string) string {
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		for top, inJob := range r.Dirs {
			if disk.Within(file, inJob) {
				return top + file[len(inJob):]
			}
		}
		return file
	})
	return err
}

// splitNinjaArgs also returns the directory that ninja works in.
func splitNinjaArgs(invocation trace.Invocation) (options, targets []string, dir string) {
	options, dir = invocation.Argv[:1:1], invocation.Dir
	for args := invocation.Argv[1:]; len(args) > 0; args = args[1:] {
		arg := args[0]
		if slices.Contains([]string{"-C", "-d", "-f", "-j", "-k", "-l", "-w"}, arg) && len(args) > 1 {
			args = args[1:]
			arg += args[0]
		}
		if other, changesDir := strings.CutPrefix(arg, "-C"); changesDir && filepath.IsAbs(other) {
			dir = other
		} else if changesDir {
			dir = filepath.Join(dir, other)
		}
		if strings.HasPrefix(arg, "-") {
			options = append(options, arg)
		} else {
			targets = append(targets, arg)
		}
	}
	return options, targets, dir
}

var (
	graphFile = regexp.MustCompile(`(?m)^"(\w+)" \[label="(.*)"\]$`)
	graphEdge = regexp.MustCompile(`(?m)^"(\w+)" -> "(\w+)"`)
)

// prerequisitesOfNinja reads ninja's graph, in Graphviz's language. A command with several files is a node of its own.
func prerequisitesOfNinja(graph []byte, pathOf func(file string) string) map[string][]string {
	paths, prerequisites := map[string]string{}, map[string][]string{}
	for _, match := range graphFile.FindAllSubmatch(graph, -1) {
		paths[string(match[1])] = pathOf(string(match[2]))
	}
	name := func(node []byte) string {
		if path, isFile := paths[string(node)]; isFile {
			return path
		}
		return string(node)
	}
	for _, match := range graphEdge.FindAllSubmatch(graph, -1) {
		prerequisites[name(match[2])] = append(prerequisites[name(match[2])], name(match[1]))
	}
	return prerequisites
}

// boundedBuffer drops what exceeds its limit. A truncated answer is safe, since it only causes more to be undone.
type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	const limit = 256 << 20
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}
