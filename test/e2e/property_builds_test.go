package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type reference struct {
	knobs   knobs
	outcome outcome
}

// reference returns the outcome of a clean build of the checkout.
func (p *player) reference() outcome {
	if p.rules != nil { // A generated project asks git, whose answers the knobs do not tell.
		return p.buildClean()
	}
	key := fmt.Sprint(p.knobs.without(nil))
	if known, found := p.references[key]; found {
		return known.outcome
	}
	clean := p.buildClean()
	if clean.Verdict == "passed" {
		p.checkThatKnobsShow(p.knobs, clean)
	}
	p.references[key] = reference{maps.Clone(p.knobs), clean}
	return clean
}

// buildClean also tests the templates: a project must fail if it has a fault, and only then.
func (p *player) buildClean() outcome {
	clean := p.referee.build(p.ts, p.dir, "--clean")
	if passed := clean.Verdict == "passed"; passed == p.knobs.broken() {
		p.ts.Fatalf("the clean build of %v %s:\n%s", p.knobs, clean.Verdict, clean.log(p.ts))
	}
	return clean.outcome
}

// checkThatKnobsShow tests the templates: a stale output could hide behind a knob that changes nothing.
func (s *subject) checkThatKnobsShow(k knobs, clean outcome) {
	for _, other := range s.references {
		if maps.Equal(other.outcome.Installed, clean.Installed) && !maps.Equal(other.knobs.without(inert), k.without(inert)) {
			s.ts.Fatalf("%v and %v install the same", other.knobs, k)
		}
	}
}

// compare builds the checkout, and describes how that differs from a clean build, if it does.
func (p *player) compare(label string) string {
	warm := p.build(p.ts, p.dir)
	p.t.Logf("%s %s: %v", p.system, label, warm.steps)
	return warm.differenceFrom(p.ts, p.reference())
}

// cancelIn starts a build, and cancels it once it is held at a step's gate. It may end without getting there.
func (p *player) cancelIn(step, atTheGate string) {
	gate := filepath.Join(p.gate, step)
	p.ts.Check(os.WriteFile(gate, []byte(atTheGate+"\n"), 0o666))
	id := string(bytes.TrimSpace(p.run(p.ts, "build", p.dir, "--detach")))
	logs := p.command(p.ts, "logs", "-f", id)
	log, err := logs.StdoutPipe()
	p.ts.Check(err)
	p.ts.Check(logs.Start())
	defer time.AfterFunc(10*patience, func() { _ = logs.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), "held in "+step) {
			p.t.Logf("%s: %s", p.system, bytes.TrimSpace(p.run(p.ts, "cancel", id)))
		}
	}
	p.ts.Check(logs.Wait())
	p.ts.Check(os.Remove(gate))
}
