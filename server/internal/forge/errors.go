package forge

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// CallError is the error of a failed call to a forge or a webhook.
type CallError struct {
	message string
	// Final says that the same call would fail again.
	Final bool
	// Pause is how long the receiver wants no calls, if it has said so.
	Pause time.Duration
}

func (s *CallError) Error() string { return s.message }

// newCallError classifies a failure by its response, which is nil if there was none.
func newCallError(receiver string, response *http.Response, err error, secret string) *CallError {
	const longest = 300
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // Without the URL.
	}
	s := &CallError{message: receiver + ": " + oneLine(strings.ReplaceAll(err.Error(), secret, "***"), longest)}
	if response == nil {
		return s
	}
	code := response.StatusCode
	s.Final = code >= 300 && code < 500 && code != http.StatusRequestTimeout && code != http.StatusConflict
	if pause, asked := askedPause(response.Header); code == http.StatusTooManyRequests || asked && (code == http.StatusForbidden || !s.Final) {
		s.pauseFor(cmp.Or(pause, time.Minute))
	}
	return s
}

// pauseFor returns how long to pause. It tolerates a wrong clock on either side.
func (s *CallError) pauseFor(d time.Duration) {
	s.Final, s.Pause = false, min(max(s.Pause, d, time.Second), 2*time.Hour)
}

func askedPause(header http.Header) (pause time.Duration, asked bool) {
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second, true
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(date), true
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} { // GitHub's, and GitLab's.
		if reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64); err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Until(time.Unix(reset, 0)), true
		}
	}
	return 0, false
}
