package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"
)

// An action is what a form does.
type action struct {
	do func(*visit) (outcome, error)
	// page shows the page that has the form. A refusal is shown on it.
	page func(*visit) error
}

// An outcome is where an action leads, and the sentence that confirms it there.
type outcome struct{ url, notice string }

// A submission is one sending of a form. The same form, sent again, gets the same outcome and does nothing.
type submission struct {
	id     string
	sentAt time.Time
	// mu is held while the action runs. done is nil until that has succeeded.
	mu   sync.Mutex
	done *outcome
}

// submissions has the recent ones, by a digest of the session and of all that was sent.
type submissions struct {
	mu       sync.Mutex
	byDigest map[[sha256.Size]byte]*submission
	// notices has the confirmation of each, by its id.
	notices map[string]string
}

// of returns a new submission if the form has no key, which each page gives it.
func (all *submissions) of(v *visit) *submission {
	const keptFor, most = 10 * time.Minute, 10_000
	fresh := &submission{id: rand.Text(), sentAt: v.now}
	key := cmp.Or(v.text("key"), fresh.id)
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", v.session(), v.r.URL.Path, key, v.r.PostForm.Encode()))
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byDigest, func(_ [sha256.Size]byte, s *submission) bool {
		isOld := v.now.Sub(s.sentAt) > keptFor || len(all.byDigest) > most
		if isOld {
			delete(all.notices, s.id)
		}
		return isOld
	})
	if all.byDigest[digest] == nil {
		all.byDigest[digest] = fresh
	}
	return all.byDigest[digest]
}

func (all *submissions) confirm(id, notice string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.notices[id] = notice
}

func (all *submissions) noticeOf(id string) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.notices[id]
}

// doneParameter names the submission that has led to a page. The text is not in the address, where anyone could make one up.
const doneParameter = "done"

func (a action) serve(v *visit) error {
	s := v.submissions.of(v)
	done, err := s.run(v, a)
	if err != nil {
		v.refused = err
		if a.page(v) == nil {
			return nil
		}
		return err
	}
	target, err := url.Parse(done.url)
	if err != nil {
		return err
	}
	query := target.Query()
	query.Set(doneParameter, s.id)
	target.RawQuery = query.Encode()
	http.Redirect(v.w, v.r, target.String(), http.StatusSeeOther)
	return nil
}

func (s *submission) run(v *visit, a action) (outcome, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done != nil {
		return *s.done, nil
	}
	v.ctx = context.WithoutCancel(v.ctx) // A second click ends the first request.
	done, err := a.do(v)
	if err == nil {
		s.done = &done
		v.submissions.confirm(s.id, done.notice)
	}
	return done, err
}

// refusalText leaves out the advice that is for the command line.
func refusalText(err error) string {
	clauses := strings.Split(status.Convert(err).Message(), "; ")
	advice := slices.DeleteFunc(clauses[1:], func(clause string) bool { return strings.Contains(clause, "'kiln ") || strings.Contains(clause, "--") })
	return strings.Join(append(clauses[:1], advice...), "; ")
}
