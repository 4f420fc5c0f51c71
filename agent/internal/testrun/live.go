package testrun

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/kiln/kiln/internal/recipe/buildsystem"
)

// Live finds a round's tests as they end, from the output that is written to it. Round.End has the last word on them.
// It is safe for concurrent use.
type Live struct {
	round *Round

	mu     sync.Mutex
	lines  lineWriter
	gtest  gtestReader
	ctest  ctestReader
	serial serialReader
	meson  []Run
	// taken has the files of automake's tests that Take has returned.
	taken map[string]bool
	// hasPrograms is true once a harness has shown a test. The cases in the output are then only what it repeats.
	hasPrograms bool
}

// NewLive must be called after the round's Begin.
func NewLive(round *Round) *Live {
	l := &Live{round: round, taken: map[string]bool{}}
	l.lines.read = func(line string) {
		switch round.Harness {
		case buildsystem.Meson:
			l.readMeson(line)
		default:
			l.gtest.read(line)
			l.ctest.read(line)
			l.serial.read(line)
		}
	}
	return l
}

func (l *Live) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(p)
}

var mesonResult = regexp.MustCompile(`^ *\d+/\d+ (.+?) +(OK|FAIL|SKIP|ERROR|TIMEOUT|EXPECTEDFAIL|UNEXPECTEDPASS) +([\d.]+)s`)

func (l *Live) readMeson(line string) {
	if result := mesonResult.FindStringSubmatch(line); result != nil {
		l.meson = append(l.meson, Run{Name: result[1], State: mesonState(result[2]), Took: seconds(result[3])})
	}
}

// Take returns the tests that have ended since the last call.
func (l *Live) Take() []Run {
	runs, isWrapped := l.takeAutomake()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.meson) > 0 {
		build := l.round.buildFiles()
		defer build.close()
		names := mesonTests(build)
		for _, run := range l.meson {
			run.Name = plainMesonName(run.Name, names)
			if !l.taken[run.Name] { // Meson lists the failures again at its end.
				runs, l.taken[run.Name] = append(runs, run), true
			}
		}
	}
	for _, test := range l.ctest.tests {
		runs = append(runs, test.Run)
	}
	if !isWrapped && l.round.Env.Spec.GetSystem() == buildsystem.Autotools {
		runs = append(runs, l.serial.runs...)
	}
	if l.hasPrograms = l.hasPrograms || isWrapped || len(runs) > 0; !l.hasPrograms {
		runs = l.gtest.cases
	}
	l.meson, l.ctest.tests, l.serial.runs, l.gtest.cases = nil, nil, nil, nil
	return runs
}

// takeAutomake also reports whether automake's parallel harness has started any test.
func (l *Live) takeAutomake() (runs []Run, isWrapped bool) {
	own := openFiles(l.round.Env.Dirs.Temp(), ownDir)
	defer own.close()
	entries, _ := fs.ReadDir(own, resultsDir)
	for _, entry := range entries {
		if name, hasEnded := strings.CutSuffix(entry.Name(), ".end"); hasEnded && !l.taken[name] {
			runs, l.taken[name] = append(runs, readAutomakeTest(own, name)...), true
		}
	}
	return runs, len(entries) > 0
}
