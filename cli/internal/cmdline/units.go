package cmdline

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// ByteSize is a flag that takes "20GiB".
type ByteSize int64

// String is the default that the help shows.
func (b *ByteSize) String() string {
	if *b == 0 {
		return "0" // The help leaves this default out.
	}
	return humanize.IBytes(uint64(*b))
}

// Type names the value in the help.
func (*ByteSize) Type() string { return "SIZE" }

// Set parses the text that the user gave.
func (b *ByteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	*b = ByteSize(min(size, math.MaxInt64/4))
	return err
}

// Period is a flag that takes "90d" and "2 weeks" as well as "12h".
type Period time.Duration

// Day is the unit "d" of a Period.
const Day = 24 * time.Hour

// NewPeriod returns a flag that sets value, and gives value its default.
func NewPeriod(value *time.Duration, byDefault time.Duration) *Period {
	*value = byDefault
	return (*Period)(value)
}

// String is the default that the help shows.
func (p *Period) String() string {
	if d := time.Duration(*p); d == 0 {
		return "0"
	} else if d%Day != 0 {
		return d.String()
	}
	return fmt.Sprintf("%dd", time.Duration(*p)/Day)
}

// Type names the value in the help.
func (*Period) Type() string { return "TIME" }

// Set parses the text that the user gave.
func (p *Period) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d = spelledPeriod(text)
	}
	*p = Period(d)
	if d <= 0 {
		return errors.New("give a time with its unit, like 90d, 12h or 30m")
	}
	return nil
}

var periodPart = regexp.MustCompile(`(\d*\.?\d+) *([a-z]+) *`)

// spelledPeriod reads "1d12h" or "2 hours". It is zero for anything else.
func spelledPeriod(text string) time.Duration {
	const longest = 100 * 365 * Day
	if periodPart.ReplaceAllString(text, "") != "" {
		return 0
	}
	var sum float64
	for _, part := range periodPart.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.ParseFloat(part[1], 64) // Too many digits give infinity.
		unit := timeUnit(part[2])
		if unit == 0 {
			return 0
		}
		sum += count * float64(unit)
	}
	return time.Duration(min(sum, float64(longest)))
}

func timeUnit(word string) time.Duration {
	switch word {
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return Day
	case "w", "week", "weeks":
		return 7 * Day
	}
	return 0
}
