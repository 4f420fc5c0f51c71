package cmdline

import (
	"testing"
	"time"
)

func TestMoments(t *testing.T) {
	wednesday := time.Date(2030, 1, 2, 12, 0, 30, 0, time.UTC)
	for _, c := range []struct{ text, ahead, back string }{
		{"15:00", "01-02 15:00", "01-01 15:00"},
		{"9:30", "01-03 09:30", "01-02 09:30"},
		{"12:00", "01-02 12:00", "01-02 12:00"},
		{"Mon  9:00", "01-07 09:00", "12-31 09:00"},
		{"wednesday 9:00", "01-09 09:00", "01-02 09:00"},
		{"tomorrow 9:00", "01-03 09:00", "01-03 09:00"},
		{"yesterday", "01-01 00:00", "01-01 00:00"},
		{"now", "01-02 12:00", "01-02 12:00"},
		{"in 2h", "01-02 14:00", "01-02 14:00"},
		{"in 1 hour 30 minutes", "01-02 13:30", "01-02 13:30"},
		{"2 days ago", "12-31 12:00", "12-31 12:00"},
		{"1d12h", "01-04 00:00", "01-01 00:00"},
		{"1w", "01-09 12:00", "12-26 12:00"},
		{"3pm", "01-02 15:00", "01-01 15:00"},
		{"12am", "01-03 00:00", "01-02 00:00"},
		{"Tomorrow at 9:30 AM", "01-03 09:30", "01-03 09:30"},
		{"9am tomorrow", "01-03 09:00", "01-03 09:00"},
		{"Fri noon", "01-04 12:00", "12-28 12:00"},
		{"midnight", "01-03 00:00", "01-02 00:00"},
		{"Friday, 24:00", "01-05 00:00", "12-29 00:00"},
		{"next Wed 15:00", "01-09 15:00", "01-09 15:00"},
		{"last wed", "12-26 00:00", "12-26 00:00"},
		{"Jan 31 9:00", "01-31 09:00", "01-31 09:00"},
		{"24 December", "12-24 00:00", "12-24 00:00"},
		{"2030-01-31 3pm", "01-31 15:00", "01-31 15:00"},
		{"2030-01-31 15:00:30", "01-31 15:00", "01-31 15:00"},
		{"2030-01-31", "01-31 00:00", "01-31 00:00"},
		{"2h", "01-02 14:00", "01-02 10:00"},
		{"2030-03", "03-01 00:00", "03-01 00:00"},
		{"2030-01-05T10:00:00+02:00", "01-05 08:00", "01-05 08:00"},
		{"25:00", "", ""},
		{"13pm", "", ""},
		{"9", "", ""},
		{"Mon 9", "", ""},
		{"9:00 17:00", "", ""},
		{"Feb 30", "", ""},
		{"3M", "", ""},
		{"2 months", "", ""},
		{"in 2h ago", "", ""},
		{"soon", "", ""},
		{"", "", ""},
	} {
		for past, want := range map[bool]string{false: c.ahead, true: c.back} {
			if got, err := parseMoment(c.text, wednesday, past); (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
				t.Errorf("%q, past %t: got %v, %v; want %q", c.text, past, got, err, want)
			}
		}
	}
}

func TestTheEndOfAReservationThatStartsTomorrow(t *testing.T) {
	wednesday := time.Date(2030, 1, 2, 12, 0, 30, 0, time.UTC)
	start := time.Date(2030, 1, 3, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{"17:00": "01-03 17:00", "Tomorrow 12:00": "01-03 12:00", "today 23:00": "01-02 23:00", "Fri 8:00": "01-04 08:00",
		"5pm tomorrow": "01-03 17:00", "2h": "01-03 11:00", "in 2d": "01-04 12:00"} {
		if got, err := ParseEnd(text, start, wednesday); err != nil || got.Format("01-02 15:04") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestADayWithNoYearIsTheNearest(t *testing.T) {
	now := time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string][2]int{"Jan 31": {2031, 2030}, "Dec 24": {2030, 2029}, "Jun 15": {2030, 2030}} {
		ahead, _ := parseMoment(text, now, false)
		if back, _ := parseMoment(text, now, true); [2]int{ahead.Year(), back.Year()} != want {
			t.Errorf("%q: got %v and %v, want %v", text, ahead, back, want)
		}
	}
}
