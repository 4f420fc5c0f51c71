package autogen

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

type node struct {
	Setting
	files map[string]string
}

func usualNode() node {
	return node{
		Setting{Command: []string{"./autogen.sh"}, Source: "/kiln/src", Env: map[string]string{"CFLAGS": "-O2", "WITH_PLUGINS": "1"},
			Machine: &kilnv1.Machine{Arch: "x86_64", Tools: []*kilnv1.Tool{{Name: "flex", Version: "2.6"}, {Name: "gcc", Version: "12"}}}},
		map[string]string{
			"bin/aclocal": "1.16", "bin/automake": "1.16", "share/automake-1.16/depcomp": "old",
			"share/aclocal/pkg.m4":   "AC_DEFUN([PKG_CHECK_MODULES], [PKG_HELPER])",
			"share/aclocal/help.m4":  "AC_DEFUN([PKG_HELPER], [one])",
			"share/aclocal/other.m4": "AC_DEFUN([OTHER_PACKAGE], [one])",
		},
	}
}

var project = map[string][]byte{
	"autogen.sh":   []byte(`[ -z "$WITH_PLUGINS$WITH_DOCS" ] || flex plugins.l; my-gen; autoreconf -i`),
	"configure.ac": []byte("AC_INIT([ring], m4_esyscmd([echo $(echo 1.0)$SUFFIX]))\nPKG_CHECK_MODULES([A], [a])\nm4_ifdef([AX_ABSENT], [])\ncase $(uname) in $CFLAGS) gcc;; esac"),
}

func (n node) identity(t *testing.T) string {
	t.Helper()
	prefix := t.TempDir()
	for name, text := range n.files {
		path := filepath.Join(prefix, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(text), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	n.Env["PATH"] = prefix + "/bin"
	return n.Key().String() + n.Surroundings(maps.All(project), []string{"/usr/bin/perl5.36.0", "/usr/bin/automake-1.16", "/usr/lib64/ld-linux-x86-64.so.2"}).String()
}

func TestWhatCountsForAutogen(t *testing.T) {
	usual := usualNode().identity(t)
	for name, c := range map[string]struct {
		change func(node)
		counts bool
	}{
		"a variable for configure":          {func(n node) { n.Env["CFLAGS"], n.Env["CUDA_HOME"] = "-O0", "/opt/cuda" }, false},
		"the architecture":                  {func(n node) { n.Machine.Arch = "aarch64" }, false},
		"the compiler":                      {func(n node) { n.Machine.Tools[1].Version = "13" }, false},
		"macros that are not used":          {func(n node) { delete(n.files, "share/aclocal/other.m4") }, false},
		"the command":                       {func(n node) { n.Command[0] = "./bootstrap" }, true},
		"a variable of the script":          {func(n node) { n.Env["WITH_PLUGINS"] = "" }, true},
		"one that was not set":              {func(n node) { n.Env["WITH_DOCS"] = "1" }, true},
		"one that m4 reads":                 {func(n node) { n.Env["SUFFIX"] = "rc1" }, true},
		"one of the autotools":              {func(n node) { n.Env["AUTOMAKE"] = "automake-1.15" }, true},
		"a tool that the script runs":       {func(n node) { n.Machine.Tools[0].Version = "2.5" }, true},
		"a program that it does not name":   {func(n node) { n.files["bin/other-gen"] = "1" }, false},
		"one that it names":                 {func(n node) { n.files["bin/my-gen"] = "1" }, true},
		"automake":                          {func(n node) { n.files["bin/automake"] = "1.17" }, true},
		"a file that automake installs":     {func(n node) { n.files["share/automake-1.16/depcomp"] = "new" }, true},
		"a macro that a used one uses":      {func(n node) { n.files["share/aclocal/help.m4"] = "AC_DEFUN([PKG_HELPER], [two])" }, true},
		"a macro that the other node lacks": {func(n node) { n.files["share/aclocal/ax.m4"] = "AC_DEFUN([AX_ABSENT])" }, true},
	} {
		n := usualNode()
		if c.change(n); (n.identity(t) != usual) != c.counts {
			t.Errorf("%s: counts is %t", name, !c.counts)
		}
	}
}
