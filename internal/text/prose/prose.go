// Package prose puts lists and times into sentences.
package prose

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// FirstFew joins at most few items, and says how many more there are.
func FirstFew(items []string, few int, separator string) string {
	if len(items) > few {
		items = append(items[:few:few], fmt.Sprintf("and %d more", len(items)-few))
	}
	return strings.Join(items, separator)
}

// Clock names a time in the zone of now, with as much of the date as it takes to tell it from now.
func Clock(t, now time.Time) string {
	const week = 6 * 24 * time.Hour
	t = t.In(now.Location())
	switch {
	case t.Format(time.DateOnly) == now.Format(time.DateOnly):
		return t.Format("15:04 MST")
	case t.After(now) && t.Sub(now) < week:
		return t.Format("Mon 15:04 MST")
	}
	return t.Format("2006-01-02 15:04 MST")
}

// Duration is as precise as a person cares for: 0.3s, 42s, 3m05s, 1h02m.
func Duration(d time.Duration) string {
	switch whole := int(d.Seconds()); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", whole)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole/60%60)
	}
}

// WholeSeconds is like Duration, but shows no tenths of a second. It is for estimates.
func WholeSeconds(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%ds", int(d.Seconds()))
	}
	return Duration(d)
}

// List formats each item with word, and joins the results with commas.
func List[T any](items []T, word func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return strings.Join(words, ", ")
}

// Sentence gives a phrase a capital and a full stop.
func Sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}
