package outputs

import (
	"context"
	"os"
	"path"
	"strings"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// findPublished returns the files for a release, by their base names, as members of the artifact tree.
// It also returns the first reason why a release could not be made of them.
func findPublished(ctx context.Context, env jobenv.Env) (files []tree.Member, problem error) {
	onDisk := map[string]string{}
	for _, pattern := range env.Spec.GetPublish() {
		matches := matchPublished(ctx, env, pattern)
		if len(matches) == 0 && problem == nil {
			problem = verdict.Failf("no file matches the publish pattern %q", pattern).WithRemedy("correct it, or move it into the targets that make such files")
		}
		for _, file := range matches {
			switch name := path.Base(file); {
			case onDisk[name] == "":
				onDisk[name], files = file, append(files, tree.Member{Path: tree.Join(kilnv1.PublishDir, name), OnDisk: file})
			case onDisk[name] != file && problem == nil:
				problem = verdict.Failf("publish matches two files named %s", name).WithRemedy("narrow its patterns, or rename one file")
			}
		}
	}
	return files, problem
}

// matchPublished returns the paths on disk of the regular files that a pattern matches.
func matchPublished(ctx context.Context, env jobenv.Env, pattern string) (files []string) {
	var members []tree.Member
	if strings.HasPrefix(pattern, "../") || strings.HasPrefix(pattern, "~/") {
		found := newArtifactSet()
		if dir, rest := env.Locate(pattern); dir != "" {
			found.addMatches(ctx, dir, rest)
		}
		members = found.members
	} else {
		members = Match(ctx, env, []string{pattern}, func(string) {})
	}
	for _, member := range members {
		if info, err := os.Lstat(member.OnDisk); err == nil && info.Mode().IsRegular() {
			files = append(files, member.OnDisk)
		}
	}
	return files
}
