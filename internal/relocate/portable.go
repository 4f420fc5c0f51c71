package relocate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// unknownDestination is a placeholder for the destination of a tree whose destination is not yet known.
const unknownDestination = "@kiln-destination@"

const locateAnywhere = `# bash and zsh can tell where this file is. Any other shell must read it from its own directory.
kiln_dir=${BASH_SOURCE:-${ZSH_VERSION:+$0}}
kiln_prefix=$(CDPATH='' cd -- "$(dirname -- "${kiln_dir:-./env.sh}")" >/dev/null && pwd)
if [ ! -f "$kiln_prefix/env.sh" ]; then echo "env.sh: go to its directory first, or use bash" >&2; return 1; fi
`

// UnpackPortable is Unpack for a tree that may end up anywhere. It adds an env.sh and what was
// installed outside the prefix, and says what it has changed.
func UnpackPortable(trees *tree.Reader, job *kilnv1.Job, dir string) (changes []string, err error) {
	result := job.LastAttempt().GetResult()
	if err = Unpack(trees, job, dir, unknownDestination); err == nil {
		changes, err = makePortable(dir)
	}
	if err = errors.Join(err, MakeRoom(dir+"/"+EnvFile)); err != nil {
		return nil, err
	}
	return changes, errors.Join(os.WriteFile(dir+"/"+EnvFile, envScript(dir, result.GetSdks(), locateAnywhere), 0o666), addOutside(trees, result, dir))
}

func addOutside(trees *tree.Reader, result *kilnv1.Result, dir string) error {
	artifacts, _ := blob.Parse(result.GetArtifactTree()) // None is the zero digest, an empty tree.
	outside, err := trees.Lookup(artifacts, kilnv1.OutsidePrefix)
	if err != nil || outside.Kind != tree.Directory {
		return err
	}
	path := dir + "/" + kilnv1.OutsidePrefix
	if err := MakeRoom(path); err != nil {
		return err
	}
	return trees.Write(path, outside)
}

// makePortable makes the .la and .pc files that Unpack has corrected independent of the destination. It follows no symlink.
func makePortable(top string) (changes []string, err error) {
	removed := map[string]bool{}
	var links []string
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		var change string
		switch extension := filepath.Ext(path); {
		case err != nil:
		case extension == ".la" && entry.Type() == fs.ModeSymlink:
			links = append(links, path)
		case extension == ".la" && entry.Type().IsRegular():
			change, err = makeLibtoolArchivePortable(path)
			removed[path] = change == leftOut
		case extension == ".pc" && entry.Type().IsRegular():
			change, err = makePkgConfigPortable(path, top)
		}
		if change != "" {
			changes = append(changes, strings.ToValidUTF8(path[len(top)+1:], "?")+": "+change)
		}
		return err
	})
	for _, link := range links {
		if target, _ := os.Readlink(link); removed[filepath.Join(filepath.Dir(link), target)] {
			err = errors.Join(err, os.Remove(link))
		}
	}
	return changes, err
}

func makePkgConfigPortable(path, top string) (change string, err error) {
	text, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(text, []byte(unknownDestination)) {
		return "", err
	}
	own := "${pcfiledir}" + strings.Repeat("/..", strings.Count(path[len(top)+1:], "/"))
	return "made relative to itself", os.WriteFile(path, bytes.ReplaceAll(text, []byte(unknownDestination), []byte(own)), 0o666)
}

const leftOut = "left out"

var (
	libtoolArchive = regexp.MustCompile(`(?m)^libdir=`)
	libtoolModule  = regexp.MustCompile(`(?m)^shouldnotlink=yes`)
	libtoolPaths   = regexp.MustCompile(`(?m)^(libdir|dependency_libs)=.*`)
)

// makeLibtoolArchivePortable removes a library's .la file, which can name only absolute directories; libtool links without it. A module's .la
// file stays without its paths, since programs open it by that name and libltdl then looks beside it.
func makeLibtoolArchivePortable(path string) (change string, err error) {
	switch text, err := os.ReadFile(path); {
	case err != nil || !libtoolArchive.Match(text):
		return "", err
	case libtoolModule.Match(text):
		return "its directories were taken out", os.WriteFile(path, libtoolPaths.ReplaceAll(text, []byte("${1}=''")), 0o666)
	}
	return leftOut, os.Remove(path)
}
