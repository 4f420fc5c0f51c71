package outputs

import (
	"path"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Installed splits the stage's content into what is inside and outside the prefix that the install really used.
func Installed(env jobenv.Env) (prefix string, inside, outside []tree.Member, err error) {
	staged, err := tree.List(env.Dirs.Stage())
	prefix = actualPrefix(env, staged)
	for _, member := range staged {
		switch installedAt := "/" + member.Path; {
		case disk.Within(prefix, installedAt), disk.Within(env.Places.Prefix, installedAt):
		case disk.Within(installedAt, prefix):
			inside = append(inside, tree.Member{Path: strings.TrimPrefix(installedAt[len(prefix):], "/"), OnDisk: member.OnDisk})
		default:
			outside = append(outside, tree.Member{Path: kilnv1.OutsidePrefix + installedAt, OnDisk: member.OnDisk})
		}
	}
	return prefix, inside, outside, err
}

// actualPrefix is the job's prefix, unless the build ignored that for one of the usual defaults.
func actualPrefix(env jobenv.Env, staged []tree.Member) string {
	for _, prefix := range []string{env.Places.Prefix, "/usr/local", "/usr"} {
		if slices.ContainsFunc(staged, func(m tree.Member) bool {
			return disk.Within(path.Dir("/"+m.Path), prefix) && !disk.Within(env.Places.Prefix, "/"+m.Path)
		}) {
			return prefix
		}
	}
	return env.Places.Prefix
}
