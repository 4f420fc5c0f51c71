// Command plant measures kiln's remedies. It plants faults in real trees, one at a time, and sees what the first finding names.
// docs/diagnosis.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
)

type options struct {
	kiln, only string
	seed       uint64
	faults     int
}

func main() {
	var o options
	flag.StringVar(&o.kiln, "kiln", "kiln", "the `program` to build with, on whichever farm that uses")
	flag.StringVar(&o.only, "kind", "", "plant only the faults whose kind has this `text`")
	flag.Uint64Var(&o.seed, "seed", 1, "chooses the faults")
	flag.IntVar(&o.faults, "faults", 20, "how many faults must break each tree")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("name at least one git checkout that builds with its kiln.yaml")
	} else if err := run(o, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(o options, checkouts []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var all []trial
	for _, checkout := range checkouts {
		trials, err := plantIn(ctx, checkout, o)
		if err != nil {
			return fmt.Errorf("%s: %w", checkout, err)
		}
		all = append(all, trials...)
	}
	summarize(os.Stdout, all)
	return nil
}

// plantIn goes round the kinds of fault. A fault that does not break the build is not counted.
func plantIn(ctx context.Context, checkout string, o options) (trials []trial, _ error) {
	t, err := openTree(ctx, checkout, o.kiln)
	if err != nil {
		return nil, err
	}
	defer t.remove()
	random := rand.New(rand.NewPCG(o.seed, uint64(len(t.texts)))) //nolint:gosec // It must repeat.
	queues := make([][]fault, len(kinds))
	for i, k := range kinds {
		if strings.Contains(k.name, o.only) {
			queues[i] = k.faults(t)
		}
		random.Shuffle(len(queues[i]), func(a, b int) { queues[i][a], queues[i][b] = queues[i][b], queues[i][a] })
	}
	const mostHarmless = 2 // In a row, before a kind is given up for this tree.
	order, harmless := random.Perm(len(kinds)), make([]int, len(kinds))
	for turn := 0; len(trials) < o.faults && slices.ContainsFunc(queues, func(queue []fault) bool { return len(queue) > 0 }); turn++ {
		i := order[turn%len(order)]
		if len(queues[i]) == 0 {
			continue
		}
		f := queues[i][0]
		first, err := t.buildWith(ctx, f)
		if queues[i] = queues[i][1:]; err != nil {
			return nil, err
		} else if first != nil {
			trials, harmless[i] = append(trials, trial{kinds[i].name, f, *first}), 0
			trials[len(trials)-1].print(os.Stdout)
		} else if harmless[i]++; harmless[i] == mostHarmless {
			queues[i] = nil
		}
	}
	return trials, nil
}

func summarize(out io.Writer, trials []trial) {
	counts, kindsSeen, withChanges := map[score]int{}, map[string]bool{}, 0
	for _, t := range trials {
		counts[t.score()]++
		kindsSeen[t.kind] = true
		if t.score() == named || t.fault.isNamedIn(strings.Join(t.finding.Changes, " ")) {
			withChanges++
		}
	}
	fmt.Fprintf(out, "%d faults of %d kinds: %d %s, %d %s, %d %s. With the changes since the last pass, %d are named.\n",
		len(trials), len(kindsSeen), counts[named], named, counts[general], general, counts[astray], astray, withChanges)
}
