package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// user plays one script, and writes what it is told into the script's account.
type user struct {
	*traffic
	*account
	dir string
	id  uint64

	followers  errgroup.Group
	cancelOnce sync.Once
}

func (u *user) play() error {
	submit := u.submit
	if u.typed {
		submit = u.typeBuild
	}
	if err := u.writeTree(u.dir, u.lab.witness); err != nil {
		return err
	}
	if err := submit(); err != nil {
		return err
	}
	if u.tailed {
		u.followers.Go(u.typeLogs)
	}
	u.cancelIf(atOnce)
	if err := cmp.Or(u.watch(), u.followers.Wait()); err != nil || u.typed {
		return err
	}
	if err := u.submit(); err != nil { // As if the first answer had been lost.
		return err
	}
	var isNew bool
	u.lab.history.record(func() { isNew = u.undone })
	if isNew { // After a restore, that may have made the build anew.
		return u.lab.cancelAgain()
	}
	return nil
}

func (u *user) wasGiven(id uint64) {
	u.id = cmp.Or(u.id, id)
	u.lab.history.record(func() { u.ids = append(u.ids, id) })
}

func (u *user) saw(observer string, o outcome) {
	u.lab.history.record(func() { u.sightings = append(u.sightings, sighting{observer, o}) })
}

func (u *user) sawIfEnded(observer string, build *kilnv1.Build) {
	if build.GetState().Ended() {
		u.saw(observer, outcomeOf(build))
	}
}

func (u *user) received(c logCopy) {
	u.lab.history.record(func() { u.copies = append(u.copies, c) })
}

var exitCodes = map[string]int{"passed": 0, "failed": 1, "errored": 3, "cancelled": 3}

func (u *user) typeBuild() error {
	t := u.lab.typeCommand(u.lab.links[clients], "build", "--json", u.dir)
	var printed struct {
		ID uint64 `json:",string"`
		outcome
	}
	if err := json.Unmarshal(t.stdout, &printed); err != nil || t.code != exitCodes[printed.State] {
		return fmt.Errorf("kiln build exited with %d, and printed %q\n%s", t.code, t.stdout, t.stderr)
	}
	u.wasGiven(printed.ID)
	u.saw("kiln build", printed.outcome)
	return nil
}

func (u *user) typeLogs() error {
	job := u.jobs[0].name
	t := u.lab.typeCommand(u.lab.links[clients], "logs", "-f", strconv.FormatUint(u.id, 10), "-t", job)
	u.received(logCopy{observer: "kiln logs -f", job: job, data: t.stdout})
	return t.err()
}
