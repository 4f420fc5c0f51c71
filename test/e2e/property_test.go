package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var (
	seedFlag     = flag.Int("seed", numberFromEnv("KILN_TEST_SEED", 1), "the seed of TestWarmEqualsClean")
	turnsFlag    = flag.Int("turns", numberFromEnv("KILN_TEST_TURNS", 0), "how many turns it plays on each project, if not the few that suit CI")
	projectsFlag = flag.Int("projects", numberFromEnv("KILN_TEST_PROJECTS", 1), "how many projects it generates, from consecutive seeds")
	sequenceFlag = flag.String("sequence", "", "the turns that it plays, as a failure prints them")
)

// numberFromEnv lets `make test`, which passes no flags, change a default.
func numberFromEnv(name string, otherwise int) int {
	if number, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return number
	}
	return otherwise
}

// TestWarmEqualsClean changes a project at random, and checks after each turn that a warm build gives
// the verdict, the installed files and the warnings of a clean one. For a long run:
//
//	go test ./test/e2e -run TestWarmEqualsClean -v -timeout 0 -seed $RANDOM -turns 500 -projects 10
func TestWarmEqualsClean(t *testing.T) {
	t.Parallel()
	// The project of scripts gets every move. A clean build with the real autotools costs as much as twenty of that.
	for system, turns := range map[string]int{"scripts": len(fixedMoves()), "make": 8, "cmake": 2, "autotools": 1} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			playOnNewFarm(t, blueprint{system: system, seed: *seedFlag, moves: fixedMoves()}, turns)
		})
	}
	for seed := *seedFlag; seed < *seedFlag+*projectsFlag; seed++ {
		t.Run(fmt.Sprint("generated_", seed), func(t *testing.T) {
			t.Parallel()
			project := generateProject(seed)
			playOnNewFarm(t, project, len(project.moves))
		})
	}
}

func playOnNewFarm(t *testing.T, project blueprint, turns int) {
	t.Helper()
	play := func(ts *testscript.TestScript, _ bool, _ []string) {
		newSubject(t, ts, project).check(project.chooseSequence(ts, turns))
	}
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/property/farm.txtar"}, Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"server": startServer, "agent": startAgent, "play": play},
	})
}

// A turn is the moves that come between two builds.
type turn []string

// Any move can follow any other, so what is left of a sequence is one too.
type sequence []turn

func (s sequence) String() string {
	words := make([]string, len(s))
	for i, moves := range s {
		words[i] = strings.Join(moves, "+")
	}
	return strings.Join(words, ",")
}

func (b blueprint) chooseSequence(ts *testscript.TestScript, turns int) (s sequence) {
	if *turnsFlag > 0 {
		turns = *turnsFlag
	}
	if *sequenceFlag == "" {
		return randomSequence(b.random(), b.moves.names(), turns)
	}
	for word := range strings.SplitSeq(*sequenceFlag, ",") {
		s = append(s, strings.Split(word, "+"))
	}
	for _, name := range slices.Concat(s...) {
		if b.moves[name] == nil {
			ts.Fatalf("%q is no move; there are %s", name, b.moves.names())
		}
	}
	return s
}

// randomSequence deals the moves like cards, so that a short run misses none. In the first round each has a
// turn to itself, since a move that makes the agent start from nothing hides its mistakes about another.
func randomSequence(random *rand.Rand, names []string, turns int) (s sequence) {
	for round := 0; len(s) < turns; round++ {
		for _, card := range random.Perm(len(names)) {
			next := turn{names[card]}
			for round > 0 && random.IntN(3) == 0 {
				next = append(next, names[random.IntN(len(names))])
			}
			s = append(s, next)
			if round > 0 && random.IntN(5) == 0 {
				s = append(s, turn{[]string{"undo", "revert", "branch"}[random.IntN(3)]})
			}
		}
	}
	return s[:turns]
}

// A difference is how a warm build departed from a clean one.
type difference struct {
	after  sequence
	detail string
}

func (s *subject) check(turns sequence) {
	found := s.play(turns)
	if found == nil {
		return
	}
	s.t.Errorf("with -seed %d, the warm build differs after %s", s.seed, found.after)
	found = s.shrink(found)
	s.t.Errorf("%s\nTo repeat it: go test ./test/e2e -run %s -seed %d -sequence %s", found.detail, s.t.Name(), s.seed, found.after)
}

// shrink drops ever shorter runs of turns while a difference remains. The last turn is the likeliest cause, so it stays.
func (s *subject) shrink(found *difference) *difference {
	for size := len(found.after) - 1; size > 0; size /= 2 {
		for start := 0; start+size < len(found.after); {
			if shorter := s.play(slices.Concat(found.after[:start], found.after[start+size:])); shorter != nil {
				found = shorter
			} else {
				start += size
			}
		}
	}
	return found
}

// play starts with a new checkout and a new user, who has nothing warm, and stops at the first difference.
func (s *subject) play(turns sequence) *difference {
	p := s.newPlayer()
	p.run(s.ts, "build", p.dir)
	for i, next := range turns {
		p.take(next)
		detail := p.compare(fmt.Sprint(i+1, " ", next))
		if detail == "" && p.knobs.broken() { // What a failed step left behind may let the next one pass.
			detail = p.compare("again")
		}
		if detail != "" {
			return &difference{turns[:i+1], detail}
		}
	}
	return nil
}
