package chaos

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// script is what one build does, and what its user does to it.
type script struct {
	name string
	jobs []jobScript
	// typed is submitted and followed by kiln build, and tailed has its first job followed by kiln logs -f. All else uses the API.
	typed, tailed bool
	cancel        cancelling
	// node is the only one that may run it, if any.
	node string
}

type cancelling int

const (
	never cancelling = iota
	atOnce
	amidOutput
)

type jobScript struct {
	name string
	// pieces are printed with a short sleep after each.
	pieces [][]byte
	// strays leaves a process in a session of its own.
	strays bool
	ending ending
	// isRun is true for a run on two nodes of the first job's target. The second node prints its pieces.
	isRun bool
}

// ending is the step's last command.
type ending string

const (
	passes ending = "exit 0"
	fails  ending = "exit 3"
	hangs  ending = "sleep 3600"
)

const stepName = "print"

// takeRoom goes on after a failed write, as configure does. What it then prints must be in no log that has a verdict.
const takeRoom = "head -c 20000 /dev/zero >>room 2>/dev/null || echo no"

func newScript(random *rand.Rand, name string) *script {
	s := &script{name: name, typed: oneIn(random, 10), tailed: oneIn(random, 6)}
	if !s.typed && oneIn(random, 7) {
		s.cancel = pick(random, atOnce, amidOutput, amidOutput)
	}
	if !s.typed && oneIn(random, 4) {
		s.node = pick(random, agents...)
	}
	for i := range pick(random, 1, 1, 1, 1, 2, 3) {
		job := jobScript{name: fmt.Sprint("job", i), strays: oneIn(random, 4), ending: pick(random, passes, passes, passes, passes, passes, fails)}
		if s.cancel != never && oneIn(random, 2) { // The others race with their cancel.
			job.ending = hangs
		}
		job.pieces = newPieces(random, name+" "+job.name)
		s.jobs = append(s.jobs, job)
	}
	if !s.typed && s.node == "" && len(s.jobs) == 1 && oneIn(random, 3) {
		s.jobs = append(s.jobs, newRun(random, s))
	}
	return s
}

const runName = "pair"

// newRun has pieces that are whole lines, since a run's log puts a node's name before each line.
func newRun(random *rand.Rand, s *script) jobScript {
	run := jobScript{name: runName, isRun: true, strays: oneIn(random, 2), ending: pick(random, passes, passes, fails)}
	if s.cancel != never && oneIn(random, 2) {
		run.ending = hangs
	}
	for i := range 3 + random.IntN(8) {
		run.pieces = append(run.pieces, fmt.Appendf(nil, "%s %s %d %x\n", s.name, runName, i, random.Uint64()))
	}
	return run
}

func (s *script) overrides() *kilnv1.Overrides {
	overrides := &kilnv1.Overrides{Node: s.node}
	if s.jobs[len(s.jobs)-1].isRun {
		overrides.Tests = &kilnv1.TestOptions{Only: []string{runName}}
	}
	return overrides
}

// newPieces makes a text in which no line repeats, so that no shift can hide. Pieces end anywhere, even inside a character.
func newPieces(random *rand.Rand, label string) (pieces [][]byte) {
	size := 1 + random.IntN(pick(random, 100, 2<<10, 2<<10, 20<<10))
	if oneIn(random, 25) {
		size += 300 << 10 // More than one message holds.
	}
	var text []byte
	for line := 0; len(text) < size; line++ {
		text = fmt.Appendf(text, "%s %d %x%s", label, line, random.Uint64(), pick(random, "\n", "\n", " é\r\n", " \x00\xff\n", " \x1b[1m\n"))
	}
	for count, i := 3+random.IntN(8), 0; i < count; i++ {
		pieces = append(pieces, text[i*size/count:(i+1)*size/count])
	}
	return pieces
}

func (j jobScript) text() []byte { return bytes.Join(j.pieces, nil) }

// sharedName lets most builds meet in the same workspaces, as killed agents left them.
const sharedName = "chaos"

// recipeName tells a typed build from others, since kiln build chooses its own idempotency key.
func (s *script) recipeName() string {
	if s.typed {
		return s.name
	}
	return sharedName
}

func scriptNameOf(build *kilnv1.Build) string {
	if build.GetRecipeName() == sharedName {
		return build.GetIdempotencyKey()
	}
	return build.GetRecipeName()
}

// The reaper of an agent without a sandbox is kiln itself, and so reads GORACE.
const recipeHead = `name: %s
system: make
network: true
env: {CHAOS_MARK: %s, GORACE: atexit_sleep_ms=0}
steps: [` + stepName + `]
artifacts: [result]
targets:
`

func (s *script) recipe(w *witness) []byte {
	text := fmt.Appendf(nil, recipeHead, s.recipeName(), w.mark)
	for _, job := range s.jobs {
		if job.isRun {
			line := `kiln-rsh ${KILN_ADDRESSES#* } bash -c ` + shellquote.Join(shellquote.Join(job.command(s.name, w)))
			text = fmt.Appendf(text, "runs:\n  %s: {nodes: {%s: 2}, command: %q}\n", job.name, s.jobs[0].name, line)
		} else {
			text = fmt.Appendf(text, "  %s: {commands: {%s: %q}}\n", job.name, stepName, job.command(s.name, w))
		}
	}
	return text
}

func (j jobScript) command(script string, w *witness) string {
	commands := []string{w.signIn(jobID{script, j.name})}
	if j.strays {
		commands = append(commands, "(setsid sleep 3600 &)")
	}
	return strings.Join(append(commands, "for piece in "+j.name+".*; do cat $piece; "+takeRoom+"; sleep 0.06; done",
		"echo "+script+j.name+" >result", string(j.ending)), "; ")
}

func (s *script) writeTree(dir string, w *witness) error {
	err := cmp.Or(os.MkdirAll(dir, 0o777), os.WriteFile(filepath.Join(dir, "kiln.yaml"), s.recipe(w), 0o666))
	for _, job := range s.jobs {
		for i, piece := range job.pieces {
			err = cmp.Or(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s.%02d", job.name, i)), piece, 0o666))
		}
	}
	return err
}
