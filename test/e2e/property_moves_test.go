package e2e

import (
	"fmt"
	"maps"
	"slices"
)

// knobs are the state of a project. The templates in testdata/property turn them into files.
type knobs map[string]int

var (
	// edits give a file content that it has not had.
	edits = []string{
		"source", "header", "included", "assembler_include", "spacing", "header_spacing", "copied", "linker_script",
		"make_template", "undeclared", "data", "readme", "flags", "macro", "script",
		"configure_template", "autogen_input", "configure_input", "component",
	}
	// switches go back and forth: a file comes and goes, or a recipe returns to an earlier workspace.
	switches = []string{
		"shadow", "optional_header", "drop_source", "delete_source", "assembler", "autogen_marker", "configure_marker",
		"marker_mode", "new_data", "mode", "symlink", "swap", "arguments", "cflags", "env", "prefix",
	}
	// faults fail the build, and are mended at the next turn.
	faults = []string{"autogen_error", "configure_error", "compile_error", "link_error", "library_error", "install_error"}
	// inert knobs alone leave no trace in what is installed.
	inert = []string{"readme", "swap"}
)

// allFaults has those of the generated projects too.
var allFaults = slices.Concat(faults, generatedFaults)

func (k knobs) broken() bool {
	return slices.ContainsFunc(allFaults, func(fault string) bool { return k[fault] != 0 })
}

// without returns a copy in which some knobs are as at the start.
func (k knobs) without(names []string) knobs {
	rest := maps.Clone(k)
	maps.DeleteFunc(rest, func(name string, value int) bool { return value == 0 || slices.Contains(names, name) })
	return rest
}

// moves are what a player can do between two builds, by name.
type moves map[string]func(*player)

func (m moves) names() []string { return slices.Sorted(maps.Keys(m)) }

// commonMoves suit any project.
func commonMoves() moves {
	return moves{
		"nothing": func(*player) {},
		"undo":    func(p *player) { p.goBack(1) },
		"revert":  func(p *player) { p.goBack(4) },
		"branch":  (*player).switchBranch,
	}
}

func raising(knob string) func(*player) { return func(p *player) { p.knobs[knob]++ } }

func toggling(knob string) func(*player) { return func(p *player) { p.knobs[knob] ^= 1 } }

// fixedMoves are those of the projects that are made from common.tmpl.
func fixedMoves() moves {
	all := moves{
		"cancel_autogen":   cancelling("autogen", "autogen_input", ""),
		"cancel_configure": cancelling("configure", "configure_input", ""),
		"cancel_make":      cancelling("make", "make_template", ""),
		"kill_make":        cancelling("make", "make_template", killMake),
		"cancel_install":   cancelling("install", "source", ""),
	}
	maps.Copy(all, commonMoves())
	for _, name := range edits {
		all[name] = raising(name)
	}
	for _, name := range slices.Concat(switches, faults) {
		all[name] = toggling(name)
	}
	return all
}

// killMake does at a gate what a node that is out of memory does. The nearest make above the gate is the job's.
const killMake = `pid=$PPID
until grep -q 'make$' /proc/$pid/comm; do pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status) || exit; done
kill -KILL $pid; exit 1`

// cancelling edits an input of a step, so that it must run, and cancels the build in the middle of it.
func cancelling(step, input, atTheGate string) func(*player) {
	return func(p *player) {
		p.knobs[input] += 100 // No other move gets there, so no earlier result will do.
		p.write()
		p.cancelIn(step, atTheGate)
	}
}

// A player is one user with one checkout.
type player struct {
	*subject
	user
	dir     string
	knobs   knobs
	history []knobs
	// otherBranch is what the branch that is not checked out holds.
	otherBranch knobs
}

func (s *subject) newPlayer() *player {
	s.players++
	name := fmt.Sprint("player", s.players)
	p := &player{subject: s, user: newUser(s.ts, name), dir: s.ts.MkAbs(name), knobs: knobs{}, otherBranch: knobs{}}
	p.write()
	p.git("git init -q; git add -A; git commit -qm start; git branch topic; git checkout -q topic; git checkout -q main")
	return p
}

// write brings the checkout and the node's files into line with the knobs.
func (p *player) write() {
	checkout, site := p.render(p.knobs)
	writeTree(p.ts, p.dir, checkout)
	writeTree(p.ts, p.site, site)
}

func (p *player) take(next turn) {
	p.knobs = p.knobs.without(allFaults)
	before := maps.Clone(p.knobs)
	for _, name := range next {
		p.moves[name](p)
	}
	p.history = append(p.history, before)
	p.write()
}

func (p *player) goBack(turns int) {
	if len(p.history) > 0 {
		p.knobs = maps.Clone(p.history[max(0, len(p.history)-turns)])
	}
}

func (p *player) switchBranch() {
	p.write()
	p.git("git add -A; git commit -q --allow-empty -m change; git checkout -q -")
	p.knobs, p.otherBranch = p.otherBranch, p.knobs
}

func (p *player) git(script string) {
	p.ts.Check(p.ts.Exec("sh", "-ec", `cd "$1"; `+script, "sh", p.dir))
}
