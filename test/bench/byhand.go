//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/kiln/kiln/internal/recipe"
)

// byHand runs the commands of kiln's steps as a developer would, in a checkout of its own.
type byHand struct {
	shell
	commands handCommands
	stage    string
}

// handCommands are shell command lines. They use ccache only where kiln does; in configure, it would only cost time.
type handCommands struct{ configure, makeAndInstall string }

var commandsBySystem = map[string]handCommands{
	recipe.Autotools: {
		`if test -x autogen.sh; then NOCONFIGURE=1 ./autogen.sh; elif test -x autogen.pl; then ./autogen.pl; elif test ! -x configure; then autoreconf -i; fi
		./configure --prefix="$BENCH_PREFIX" $BENCH_CONFIGURE`,
		`PATH=$BENCH_CCACHE:$PATH make -j$BENCH_JOBS; make install DESTDIR="$BENCH_STAGE"`,
	},
	recipe.CMake: {
		`CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache cmake -S . -B _build -DCMAKE_INSTALL_PREFIX="$BENCH_PREFIX" $BENCH_CONFIGURE`,
		`cmake --build _build --parallel $BENCH_JOBS; DESTDIR=$BENCH_STAGE cmake --install _build`,
	},
	recipe.Meson: { // It finds ccache by itself.
		`meson setup --prefix="$BENCH_PREFIX" --libdir=lib $BENCH_CONFIGURE _build`,
		`ninja -C _build -j$BENCH_JOBS; DESTDIR=$BENCH_STAGE meson install -C _build`,
	},
}

// handDir is where the caller of newByHand puts the checkout.
func (l *lab) handDir() string { return filepath.Join(l.dir, "hand") }

var makeJobs = regexp.MustCompile(`kiln: make: .*(?:-j ?|--parallel )(\d+)`)

// newByHand prepares a build by hand with the -j and the prefix that the agent used in a cold build. Its ccache starts empty.
func (l *lab) newByHand(ctx context.Context, f *farm, cold build, system, configureArgs string) (*byHand, error) {
	commands, known := commandsBySystem[system]
	if !known {
		return nil, fmt.Errorf("only autotools, CMake and Meson can be run by hand, and this project's system is %q", system)
	}
	log, err := f.log(ctx, cold)
	jobs := makeJobs.FindSubmatch(log)
	if err != nil || jobs == nil {
		return nil, errors.Join(err, errors.New("the log does not show make's -j"))
	}
	stage, compilers := filepath.Join(l.dir, "stage"), filepath.Join(l.dir, "compilers")
	env := []string{"BENCH_CCACHE=" + compilers, "CCACHE_DIR=" + filepath.Join(l.dir, "ccache"), "BENCH_JOBS=" + string(jobs[1]),
		"BENCH_STAGE=" + stage, "BENCH_PREFIX=" + cold.result.GetPrefix(), "BENCH_CONFIGURE=" + configureArgs}
	return &byHand{shell{l.handDir(), env}, commands, stage}, linkToCcache(compilers)
}

func linkToCcache(dir string) error {
	ccache, err := exec.LookPath("ccache")
	if err == nil {
		err = os.Mkdir(dir, 0o777)
	}
	for _, compiler := range []string{"cc", "c++", "gcc", "g++"} {
		if err == nil {
			err = os.Symlink(ccache, filepath.Join(dir, compiler))
		}
	}
	return err
}

func (h *byHand) cold(ctx context.Context) (time.Duration, error) {
	return h.makeAfter(ctx, h.commands.configure)
}

func (h *byHand) make(ctx context.Context) (time.Duration, error) { return h.makeAfter(ctx, "") }

// makeAfter times some shell lines, and the make and install that follow them.
func (h *byHand) makeAfter(ctx context.Context, lines string) (time.Duration, error) {
	settle()
	_, took, err := h.timed(ctx, "sh", "-ec", lines+"\n"+h.commands.makeAndInstall)
	return took, err
}

// makeAndCheckMark runs make, and fails unless an edit's mark is in the installed files.
func (h *byHand) makeAndCheckMark(ctx context.Context, lines, mark string) (time.Duration, error) {
	took, err := h.makeAfter(ctx, lines)
	if err != nil {
		return 0, err
	}
	return took, checkContainsMark(ctx, h.stage, mark)
}

// checkContainsMark fails unless an edit's mark is in the file at path, or in one below it.
func checkContainsMark(ctx context.Context, path, mark string) error {
	if _, err := (shell{}).run(ctx, "grep", "-rqF", mark, path); err != nil {
		return fmt.Errorf("an edit has not reached its output: %w", err)
	}
	return nil
}
