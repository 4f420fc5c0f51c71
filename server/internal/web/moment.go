package web

import (
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kiln/kiln/internal/text/prose"
)

// A moment is a time in words, with the exact one behind it. The zero moment is none.
type moment struct{ Text, Exact string }

func (v *visit) moment(t *timestamppb.Timestamp, words func(time.Time) string) moment {
	if t == nil {
		return moment{}
	}
	local := t.AsTime().In(v.now.Location())
	return moment{words(local), local.Format("Mon 2006-01-02 15:04:05 MST")}
}

// ago is like "5 minutes ago".
func (v *visit) ago(t *timestamppb.Timestamp) moment {
	return v.moment(t, func(t time.Time) string {
		if v.now.Sub(t).Abs() < time.Minute {
			return "just now"
		}
		return humanize.RelTime(t, v.now, "ago", "from now")
	})
}

// clock is like "Mon 15:00 CET".
func (v *visit) clock(t *timestamppb.Timestamp) moment {
	return v.moment(t, func(t time.Time) string { return prose.Clock(t, v.now) })
}

// day is like "Tuesday".
func (v *visit) day(t *timestamppb.Timestamp) moment {
	return v.moment(t, func(t time.Time) string { return dayName(t, v.now) })
}

func dayName(t, now time.Time) string {
	switch today := midnight(now); {
	case !t.Before(today):
		return "today"
	case !t.Before(today.AddDate(0, 0, -1)):
		return "yesterday"
	case !t.Before(today.AddDate(0, 0, -6)):
		return t.Format("Monday")
	case t.Year() == now.Year():
		return t.Format("2 Jan")
	}
	return t.Format("2 Jan 2006")
}

func midnight(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
}
