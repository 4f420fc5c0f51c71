package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/vcs/bisect"
	"github.com/kiln/kiln/internal/vcs/revision"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// blame is what is known of who broke a ref. words may explain why there is no culprit.
type blame struct {
	culprit, words string
	details        *kilnv1.CulpritDetails
}

// The most that is kept of a commit's subject and author.
const longestSubject, longestAuthor = 100, 40

// blame looks for the commit that broke one of a change's jobs. It has a time limit, because the notification waits for it.
func (g *guard) blame(change *kilnv1.GuardChange, job string) blame {
	const patience, longest = 2 * time.Hour, 300
	if change.GetFixed() || change.GetRefKind() != branch {
		return blame{}
	}
	broken, err := g.builtJob(change.GetBuildId(), job)
	moves := movesSince(change.GetGoodUses(), broken.job.GetUses())
	switch good := change.GetGoodCommit(); {
	case good == "":
		return blame{words: "The guard has not seen it pass, so no commit is blamed."}
	case good == change.GetCommit() && len(moves) == 0:
		return blame{words: "The same commit has passed before, so the cause is not in the repository."}
	case g.settings.GetNoBisect(), err != nil:
		return blame{words: lastPassText(good, moves)}
	}
	ctx, cancel := context.WithDeadlineCause(g.life, change.GetSeenAt().AsTime().Add(patience), errors.New("it has taken two hours"))
	defer cancel()
	found, err := g.bisect(ctx, broken, change)
	if older, ok := errors.AsType[*bisect.AlreadyBadError](err); ok {
		return blame{words: fmt.Sprintf("No commit is blamed: %v.", older)}
	} else if errors.Is(err, revision.ErrNotAhead) {
		return blame{words: fmt.Sprintf("The branch was moved back from %.12s, which passed, so no commit is blamed.", change.GetGoodCommit())}
	} else if err != nil {
		return blame{words: lastPassText(change.GetGoodCommit(), moves) + " The search for the commit failed: " + finding.Printable(err.Error(), longest)}
	}
	return blame{found.Hash, wordsFor(found), &kilnv1.CulpritDetails{Subject: finding.Printable(found.Subject, longestSubject),
		Author: finding.Printable(found.Author, longestAuthor), BuildId: found.build, Guard: found.guard}}
}

func lastPassText(good string, moves []move) string {
	text := fmt.Sprintf("It last passed at %.12s.", good)
	for _, m := range moves {
		text += fmt.Sprintf(" Since then, %s has moved from %.12s to %.12s.", m.guard, m.from, m.to)
	}
	return text
}

func wordsFor(found culprit) string {
	words := "The first commit with this failure is " + nameOf(found.Culprit)
	if found.guard != "" {
		words = fmt.Sprintf("The failure came with a commit of %s, which it uses: %s", found.guard, nameOf(found.Culprit))
	}
	if found.Inner != nil {
		words += fmt.Sprintf(" It moves the submodule %s, in which the first is %s", finding.Printable(found.Submodule, 80), nameOf(*found.Inner))
	}
	return words
}

func nameOf(c revision.Culprit) string {
	name := fmt.Sprintf(`%.12s, "%s", by %s.`, c.Hash, finding.Printable(c.Subject, longestSubject), finding.Printable(c.Author, longestAuthor))
	if len(c.Unsure) > 0 {
		name += fmt.Sprintf(" Another failure may hide this one in %s before it.", english.Plural(len(c.Unsure), "commit", ""))
	}
	return name
}
