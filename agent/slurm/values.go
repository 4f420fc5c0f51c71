package slurm

import (
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v4"
)

// The kinds of value in a pool's file.
type (
	count  int32
	period time.Duration
	size   int64
	// list may be written as its only item.
	list []string
	// words may be written as one string, which is split as a shell would.
	words []string
)

func (c *count) UnmarshalYAML(node *yaml.Node) error {
	n, err := strconv.ParseInt(node.Value, 10, 16)
	*c = count(n)
	if err != nil || n < 1 {
		return at(node, "give a number from 1 to 32767")
	}
	return nil
}

// slurmTime is [DAYS-]HOURS:MINUTES:SECONDS. Slurm's shorter forms are too easily misread.
var slurmTime = regexp.MustCompile(`^(?:(\d{1,3})-)?(\d{1,4}):(\d\d):(\d\d)$`)

func (p *period) UnmarshalYAML(node *yaml.Node) error {
	d, err := time.ParseDuration(node.Value)
	if match := slurmTime.FindStringSubmatch(node.Value); match != nil {
		d, err = time.ParseDuration(match[2] + "h" + match[3] + "m" + match[4] + "s")
		days, _ := strconv.Atoi(match[1])
		d += time.Duration(days) * 24 * time.Hour
	}
	*p = period(d)
	if err != nil || d <= 0 {
		return at(node, "give a time with its unit, like 90s, 45m or 4h, or as 04:00:00")
	}
	return nil
}

var sizeUnit = regexp.MustCompile(`(?i)([mgt])i?b?$`)

// UnmarshalYAML takes G for GiB, as Slurm and recipes do.
func (s *size) UnmarshalYAML(node *yaml.Node) error {
	bytes, err := humanize.ParseBytes(sizeUnit.ReplaceAllString(node.Value, "${1}iB"))
	*s = size(bytes)
	if err != nil || bytes < 1<<20 || bytes > 1<<50 || !sizeUnit.MatchString(node.Value) {
		return at(node, "give a size with its unit, like 512MiB or 16GiB")
	}
	return nil
}

func (l *list) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = list{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

func (w *words) UnmarshalYAML(node *yaml.Node) (err error) {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(w))
	}
	if *w, err = shellquote.Split(node.Value); err != nil {
		return at(node, "close the quote, or write a list")
	}
	return nil
}
