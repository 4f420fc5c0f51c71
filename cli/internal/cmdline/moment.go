package cmdline

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Moment is a flag that takes a time as people write one. It is zero until it is set.
type Moment struct {
	time.Time
	// Past makes "15:00", "Mon" and "3d" look back, and not ahead.
	Past bool
}

// String is the default that the help shows.
func (*Moment) String() string { return "" }

// Type names the value in the help.
func (*Moment) Type() string { return "WHEN" }

// Set parses the text that the user gave.
func (m *Moment) Set(text string) (err error) {
	m.Time, err = parseMoment(text, time.Now(), m.Past)
	return err
}

// Timestamp is nil for a flag that was not given.
func (m *Moment) Timestamp() *timestamppb.Timestamp {
	if m.IsZero() {
		return nil
	}
	return timestamppb.New(m.Time)
}

// ParseEnd parses the end of a period. A clock time, a weekday or a bare duration counts from start; "tomorrow" and "in 2h" count from now.
func ParseEnd(text string, start, now time.Time) (time.Time, error) {
	if countsFromNow.MatchString(text) {
		start = now
	}
	return parseMoment(text, start, false)
}

var (
	countsFromNow = regexp.MustCompile(`(?i)\b(now|in|ago|today|tomorrow|yesterday|next|last)\b`)
	clockTime     = regexp.MustCompile(`(?:\bat )?\b(\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d(?::\d\d)?|noon|midnight)\b`)
	errNoMoment   = errors.New("write a time like 15:00, 3pm, 'tomorrow 9:00', 'Mon 9:00' or '2030-01-31 15:00', or a distance like 2h")
)

func parseMoment(text string, now time.Time, past bool) (time.Time, error) {
	direction := 1
	if past {
		direction = -1
	}
	text = strings.Join(strings.Fields(text), " ")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01"} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	if distance, isOne := parseDistance(text, direction); isOne {
		return now.Add(distance), nil
	}
	dayText, clock, err := cutClock(strings.ToLower(text))
	if err != nil || text == "" {
		return time.Time{}, errNoMoment
	}
	for _, date := range datesOf(dayText, now, direction) {
		t := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, int(clock.Seconds()), 0, now.Location())
		if !date.recurs || t.Compare(now.Truncate(time.Minute)) != -direction {
			return t, nil
		}
	}
	return time.Time{}, errNoMoment
}

// parseDistance reads "now", "in 2h", "2h ago", or a "2h" that goes in the direction.
func parseDistance(text string, direction int) (time.Duration, bool) {
	if rest, ahead := strings.CutPrefix(text, "in "); ahead {
		text, direction = rest, 1
	} else if rest, back := strings.CutSuffix(text, " ago"); back {
		text, direction = rest, -1
	} else if strings.EqualFold(text, "now") {
		return 0, true
	}
	var distance Period
	err := distance.Set(text)
	return time.Duration(direction) * time.Duration(distance), err == nil
}

// cutClock takes the time of day out of a text. With none, the day begins; at midnight it ends.
func cutClock(text string) (rest string, clock time.Duration, err error) {
	found := clockTime.FindStringSubmatch(text)
	if found == nil {
		return text, 0, nil
	}
	rest = strings.Trim(strings.Replace(text, found[0], "", 1), " ,")
	switch found[1] {
	case "noon":
		return rest, Day / 2, nil
	case "midnight", "24:00":
		return rest, Day, nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly, "3pm", "3:04pm"} {
		if t, err := time.Parse(layout, strings.ReplaceAll(found[1], " ", "")); err == nil {
			return rest, t.Sub(t.Truncate(Day)), nil
		}
	}
	return "", 0, errNoMoment
}
