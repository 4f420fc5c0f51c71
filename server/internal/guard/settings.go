package guard

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/robfig/cron/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
	"github.com/kiln/kiln/server/internal/mirror"
)

// complete checks a guard's settings, and fills in those that need no look at the repository.
func complete(s *kilnv1.Guard, secrets *kilnv1.GuardSecrets, servesHTTP bool) error {
	address, err := mirror.Parse(s.GetRepository())
	if err != nil {
		return err
	}
	s.Repository, s.Name = address.String(), cmp.Or(s.GetName(), s.GetRecipeName())
	if dir := s.GetLocalSubmodules(); dir != "" && !path.IsAbs(dir) {
		return errors.New("--local-submodules takes an absolute path on the coordinator")
	} else if secrets.GetWebhookSecret() != "" && !servesHTTP {
		return errors.New("no webhook can reach a coordinator that runs without --http; ask its admin, or leave the secret out and have the guard poll")
	}
	return cmp.Or(recipe.CheckName(s.GetName()), checkPatterns(s), checkSecrets(secrets), completeTiming(s, secrets), completeForge(s, address, secrets))
}

func checkPatterns(s *kilnv1.Guard) error {
	const most, longest = 100, 255
	patterns := slices.Concat(s.GetBranches(), s.GetTags())
	if len(patterns) > most {
		return fmt.Errorf("a guard is past the limit of %d names of branches and tags; use a glob, like 'v*'", most)
	}
	for _, pattern := range patterns {
		if pattern == "" || len(pattern) > longest || !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%.80q is neither the name of a branch or a tag nor a glob, like 'v*'", pattern)
		} else if err := recipe.CheckPatternCost(pattern); err != nil {
			return err
		}
	}
	return nil
}

func checkSecrets(secrets *kilnv1.GuardSecrets) error {
	const longest = 4096
	for _, secret := range []string{secrets.GetForgeToken(), secrets.GetWebhookSecret(), secrets.GetNotifyUrl()} {
		if len(secret) > longest || strings.ContainsFunc(secret, unicode.IsControl) {
			return fmt.Errorf("a secret is one line of at most %d bytes; check that each file holds nothing else", longest)
		}
	}
	if u, err := url.Parse(secrets.GetNotifyUrl()); secrets.GetNotifyUrl() != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("--notify-url-file must hold a URL, like https://HOST/PATH")
	}
	return nil
}

func completeTiming(s *kilnv1.Guard, secrets *kilnv1.GuardSecrets) error {
	switch {
	case s.GetPoll() != nil && s.GetPoll().AsDuration() < time.Second:
		return errors.New("--poll takes at least 1s")
	case s.GetPoll() != nil:
	case secrets.GetWebhookSecret() != "": // A forge does not send a lost one again.
		s.Poll = durationpb.New(15 * time.Minute)
	case s.GetCron() == "":
		s.Poll = durationpb.New(time.Minute)
	}
	_, err := parseSchedule(s.GetCron())
	return err
}

// parseSchedule returns nil for "".
func parseSchedule(text string) (cron.Schedule, error) {
	if text == "" {
		return nil, nil
	}
	if strings.Contains(text, "=") && !strings.Contains(text, " ") {
		text += " " // The library panics at a time zone that no space follows.
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("--cron takes a schedule like '30 2 * * *' or @daily: %.200s", err.Error())
	} else if schedule.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("the schedule %.80q names a day that never comes", text)
	}
	return schedule, nil
}
