package recipe

import (
	"regexp"
	"strconv"
	"time"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// ReleaseEnv returns the variables for a release of a commit with this date. They come before a job's own, which can override them.
func ReleaseEnv(date time.Time) []*kilnv1.Variable {
	return []*kilnv1.Variable{{Name: "SOURCE_DATE_EPOCH", Value: strconv.FormatInt(date.Unix(), 10)}, {Name: "TZ", Value: "UTC0"}}
}

var outsideStart = regexp.MustCompile(`^(~/|(\.\./)+)`)

// readPublish takes the patterns of artifacts, and those that start with "../" or "~/".
func (s *settings) readPublish(p pair) (err error) {
	s.publish, err = checkedPatterns(p, func(glob string) error {
		return checkInsideTree(outsideStart.ReplaceAllString(glob, ""))
	})
	return err
}
