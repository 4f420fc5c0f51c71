//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kiln/kiln/internal/transport"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// guardAndAwait has a guard build a repository with a recipe, and returns when that has passed.
func (f *farm) guardAndAwait(ctx context.Context, repository, recipeFile string) error {
	if _, err := f.client().run(ctx, f.binary, "recipe", "push", recipeFile); err != nil {
		return err
	} else if _, err := f.client().run(ctx, f.binary, "guard", "add", repository, "--recipe", guardedRecipe, "--poll", "1d"); err != nil {
		return err
	}
	for ticks := time.Tick(100 * time.Millisecond); ; <-ticks {
		reply, err := kilnv1.NewGuardServiceClient(f.conn).GetGuard(ctx, &kilnv1.GetGuardRequest{Name: guardedRecipe})
		if err != nil {
			return err
		} else if troubles := reply.GetStatus().GetTroubles(); len(troubles) > 0 {
			return errors.New(troubles[0])
		} else if id := reply.GetStatus().GetRefs()[0].GetBuildId(); id != 0 {
			_, err := f.client().run(ctx, f.binary, "wait", fmt.Sprint(id))
			return err
		}
	}
}

const guardedRecipe = "guarded"

func writeGuardedRecipe(dir, configureArgs string) (path string, err error) {
	path = filepath.Join(dir, "guarded.yaml")
	return path, os.WriteFile(path, fmt.Appendf(nil, "name: %s\nconfigure: %q\n", guardedRecipe, configureArgs), 0o666)
}

// newcomer returns a shell in which kiln runs as a developer who has never built.
func (f *farm) newcomer(ctx context.Context) (shell, error) {
	name := "user-" + rand.Text()
	text, err := f.client().run(ctx, f.binary, "token", "create", "--role", "developer", "--name", name)
	if err != nil {
		return shell{}, err
	}
	token, err := transport.ParseToken(string(text))
	return shell{dir: f.dir, env: []string{"KILN_TOKEN=" + token.Text(), "KILN_HOME=" + f.path(name)}}, err
}
