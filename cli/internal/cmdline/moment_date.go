package cmdline

import (
	"strings"
	"time"
)

// date is a day that some words may mean.
type date struct {
	time.Time
	// recurs is true if the words also match other days, as "Mon" does.
	recurs bool
}

// datesOf returns the days that a text in lower case may mean, the nearest in the direction first. An empty one means any.
func datesOf(text string, now time.Time, direction int) []date {
	if days, named := map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}[text]; named {
		return []date{{Time: now.AddDate(0, 0, days)}}
	} else if t, err := time.Parse(time.DateOnly, text); err == nil {
		return []date{{Time: t}}
	} else if name, ahead := strings.CutPrefix(text, "next "); ahead {
		return weekdays(name, now.AddDate(0, 0, 1), 1, false)
	} else if name, back := strings.CutPrefix(text, "last "); back {
		return weekdays(name, now.AddDate(0, 0, -1), -1, false)
	}
	return append(weekdays(text, now, direction, true), anniversaries(text, now, direction)...)
}

func weekdays(name string, from time.Time, direction int, recurs bool) (dates []date) {
	for days := range 8 {
		t := from.AddDate(0, 0, direction*days)
		if name == "" || len(name) >= 3 && strings.HasPrefix(strings.ToLower(t.Weekday().String()), name) {
			dates = append(dates, date{t, recurs})
		}
	}
	return dates
}

// anniversaries reads "Jan 31" and "31 January".
func anniversaries(text string, now time.Time, direction int) (dates []date) {
	for _, from := range []time.Time{now, now.AddDate(direction, 0, 0)} {
		for _, layout := range []string{"2006 Jan 2", "2006 January 2", "2006 2 Jan", "2006 2 January"} {
			if t, err := time.Parse(layout, from.Format("2006 ")+text); err == nil {
				dates = append(dates, date{t, t.Format(time.DateOnly) != now.Format(time.DateOnly)})
			}
		}
	}
	return dates
}
