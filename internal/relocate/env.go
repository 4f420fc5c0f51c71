package relocate

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/kballard/go-shellquote"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// EnvFile is the file name of the script that EnvScript returns.
const EnvFile = "env.sh"

// EnvHeader is the first line of that script.
const EnvHeader = "# Written by kiln. To use this installation:  . ./env.sh\n"

// searchPaths lists the variables that the script extends, each with patterns for the tree's directories that go into it.
var searchPaths = []struct {
	variable string
	patterns []string
}{
	{"PATH", []string{"sbin", "bin"}},
	{"LD_LIBRARY_PATH", []string{"lib/*-linux-gnu", "lib64", "lib"}},
	{"PKG_CONFIG_PATH", []string{"share/pkgconfig", "lib*/pkgconfig", "lib/*-linux-gnu/pkgconfig"}},
	{"HWLOC_PLUGINS_PATH", []string{"lib*/hwloc"}},
	{"FI_PROVIDER_PATH", []string{"lib*/libfabric"}},
}

// ownPrefixes are for packages that look for their files at the prefix that they were built with, unless told otherwise.
var ownPrefixes = []struct {
	pattern   string
	variables []string
}{
	{"lib*/libopen-pal*", []string{"OPAL_PREFIX"}},
	{"lib*/libpmix*", []string{"PMIX_PREFIX", "PMIX_INSTALL_PREFIX"}},
	{"lib*/libprrte*", []string{"PRTE_PREFIX"}},
}

// EnvScript returns a POSIX shell script that makes the installed tree in dir usable at destination.
// sdks are those that it was built with, whose libraries it may need.
func EnvScript(dir, destination string, sdks []*kilnv1.Sdk) []byte {
	return envScript(dir, sdks, "kiln_prefix="+shellquote.Join(destination)+`
# bash can tell where this file is, so the tree may move again.
if [ -n "${BASH_SOURCE:-}" ]; then kiln_prefix=$(CDPATH='' cd -- "$(dirname -- "$BASH_SOURCE")" && pwd); fi
`)
}

// envScript returns the script. locate is the shell code at its start that sets kiln_prefix.
func envScript(dir string, sdks []*kilnv1.Sdk, locate string) []byte {
	var script strings.Builder
	script.WriteString(EnvHeader + locate)
	for _, sdk := range sdks {
		fmt.Fprintf(&script, `for kiln_dir in %[1]s/lib/"$(uname -m)"-linux-gnu %[1]s/lib64 %[1]s/lib; do
	if [ -d "$kiln_dir" ]; then export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$kiln_dir"; fi
done
`, shellquote.Join(path.Clean(sdk.GetPath())))
	}
	tree := os.DirFS(dir)
	used, _ := fs.Glob(tree, usesDir+"/*")
	for _, below := range append(used, ".") {
		writePaths(&script, tree, below)
	}
	script.WriteString("unset kiln_prefix kiln_dir\n")
	return []byte(script.String())
}

// writePaths writes the exports for the installed tree in the subdirectory below of top.
func writePaths(script *strings.Builder, top fs.FS, below string) {
	tree, _ := fs.Sub(top, below) // It has come from Glob.
	at := func(dir string) string {
		return strings.TrimSuffix(`"$kiln_prefix"/`+shellquote.Join(path.Join(below, dir)), "/.")
	}
	prepend := func(variable, dir string) {
		fmt.Fprintf(script, `export %[1]s=%[2]s"${%[1]s:+:$%[1]s}"`+"\n", variable, at(dir))
	}
	for _, search := range searchPaths {
		for _, pattern := range search.patterns {
			matches, _ := fs.Glob(tree, pattern)
			for _, match := range matches {
				prepend(search.variable, match)
			}
		}
	}
	if _, err := fs.Stat(tree, "share/man"); err == nil {
		fmt.Fprintf(script, `export MANPATH=%s":${MANPATH:-}"`+"\n", at("share/man")) // An empty entry stands for the system's pages.
	}
	prepend("CMAKE_PREFIX_PATH", ".")
	for _, own := range ownPrefixes {
		if matches, _ := fs.Glob(tree, own.pattern); len(matches) > 0 {
			for _, variable := range own.variables {
				fmt.Fprintf(script, "export %s=%s\n", variable, at("."))
			}
		}
	}
}
