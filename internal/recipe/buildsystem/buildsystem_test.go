package buildsystem

import (
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/cas/tree"
)

func jobWith(files map[string]tree.Kind) Job {
	return Job{
		Source: "/src", Build: "/build", Stage: "/stage", Prefix: "/opt/p", Parallelism: 4,
		ConfigureArgs: []string{"ARG"}, MakeArgs: []string{"V=1", "all"},
		Kind: func(path string) tree.Kind { return files[path] },
	}
}

func TestCommands(t *testing.T) {
	want := map[string]map[string]string{
		Autotools: {
			StepAutogen:   "autoreconf --force --install",
			StepConfigure: "../src/configure --prefix=/opt/p ARG",
			StepMake:      "make -w -j4 V=1 all",
			StepInstall:   "make -w V=1 install DESTDIR=/stage",
			StepCheck:     "make -w -j4 --keep-going V=1 check",
		},
		CMake: {
			StepConfigure: "cmake -S /src -B . -DCMAKE_INSTALL_PREFIX=/opt/p ARG",
			StepMake:      "cmake --build . --parallel 4 -- V=1 all",
			StepInstall:   "cmake --install .",
			StepCheck:     "ctest --output-on-failure --parallel 4",
		},
		Meson: {
			StepConfigure: "meson setup --prefix=/opt/p --libdir=lib ARG /build /src",
			StepMake:      "ninja -j 4 V=1 all",
			StepInstall:   "meson install",
			StepCheck:     "meson test --print-errorlogs --num-processes 4",
		},
		Make: {
			StepMake:    "make -w -j4 PREFIX=/opt/p prefix=/opt/p V=1 all",
			StepInstall: "make -w PREFIX=/opt/p prefix=/opt/p V=1 install DESTDIR=/stage",
			StepCheck:   "make -w -j4 PREFIX=/opt/p prefix=/opt/p V=1 check",
		},
	}
	for _, system := range All {
		if len(system.Commands) != len(want[system.Name]) {
			t.Errorf("%s has %d commands, and this test lists %d", system.Name, len(system.Commands), len(want[system.Name]))
		}
		for step, command := range system.Commands {
			if got := strings.Join(command(jobWith(nil)), " "); got != want[system.Name][step] {
				t.Errorf("%s, %s: got %q, want %q", system.Name, step, got, want[system.Name][step])
			}
		}
	}
}

func TestEverySystemIsComplete(t *testing.T) {
	for i, system := range All {
		if system.Name == "" || system.Name != strings.ToLower(system.Name) || slices.Index(Names(), system.Name) != i {
			t.Errorf("%q is not a unique name in lower case", system.Name)
		}
		if len(system.Markers) == 0 || len(system.Tools) == 0 || system.Commands[StepMake] == nil {
			t.Errorf("%s needs a marker, a tool and a command for the make step", system.Name)
		}
		for _, marker := range system.Markers {
			if marker.ProjectName != nil && marker.ProjectName.NumSubexp() == 0 {
				t.Errorf("%s: the pattern for %s has no group", system.Name, marker.File)
			}
		}
	}
}

func TestAutogenPrefersTheProjectsScript(t *testing.T) {
	for want, files := range map[string]map[string]tree.Kind{
		"./autogen.sh":                 {"autogen.sh": tree.Executable, "bootstrap": tree.Executable},
		"bash ./autogen.sh":            {"autogen.sh": tree.File},
		"perl ./autogen.pl":            {"autogen.pl": tree.File},
		"./buildconf":                  {"buildconf": tree.Symlink},
		"autoreconf --force --install": {"bootstrap": tree.Directory},
	} {
		if got := strings.Join(autogen(jobWith(files)), " "); got != want {
			t.Errorf("with %v: got %q, want %q", files, got, want)
		}
	}
}

func TestArgumentsOfAReplacedCommand(t *testing.T) {
	for _, c := range []struct{ system, step, configure, want string }{
		{Autotools, StepConfigure, "--with-x", "--prefix=/opt/p --with-x"},
		{Autotools, StepAutogen, "--with-x", ""},
		{CMake, StepInstall, "-DX=1", "V=1 all"},
		{Meson, StepConfigure, "-Dlibdir=lib64", "--prefix=/opt/p -Dlibdir=lib64"},
		{Make, StepConfigure, "--with-x", "--with-x"},
	} {
		job := jobWith(nil)
		job.ConfigureArgs = []string{c.configure}
		if got := strings.Join(Named(c.system).Arguments(c.step, job), " "); got != c.want {
			t.Errorf("%s, %s: got %q, want %q", c.system, c.step, got, c.want)
		}
	}
}

func TestWithoutTargetsKeepsOptionsAndTheirValues(t *testing.T) {
	got := strings.Join(withoutTargets(strings.Fields("all -C src -l 2.5 docs V=1 -f other.mk")), " ")
	if want := "-C src -l 2.5 V=1 -f other.mk"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
