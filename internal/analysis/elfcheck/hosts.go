package elfcheck

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/analysis/finding"
)

// moduleHost is a program, outside any tree, whose modules leave its symbols undefined by design.
type moduleHost struct {
	// entry is the prefix of a symbol that the host's modules export. It is empty if any library may use the host's symbols.
	entry   string
	symbols *regexp.Regexp
}

var (
	mathSymbols = regexp.MustCompile(`^(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma|[jy][01n]|ceil|floor|trunc|` +
		`l{0,2}r(ound|int)|nearbyint|fmod|rem(ainder|quo)|fabs|fm(a|ax|in)|fdim|next(after|toward)|ilogb|nan|c(abs|arg|sqrt|exp|log|pow|a?(sin|cos|tan)h?))[fl]?$|^fe[a-z]+(except|round|env)$`)
	mpiSymbols = regexp.MustCompile(`^(?i:p?mpi[xr]?)_|^ompi_mpi_`)
)

var moduleHosts = []moduleHost{
	{"", regexp.MustCompile(`^_?Py[A-Z_]`)},
	{"PyInit_", mathSymbols}, // These interpreters are linked with libm.
	{"boot_", mathSymbols},
	{"Init_", mathSymbols},
	{"luaopen_", mathSymbols},
	{"R_init_", mathSymbols},
	{"MPI_", mpiSymbols}, // A wrapper is loaded into a program that has MPI.
	{"mpi_", mpiSymbols},
	{"ompt_start_tool", regexp.MustCompile(`^ompt?_`)},
	{"shmem_", regexp.MustCompile(`^pshmem_`)},
	{"", regexp.MustCompile(`^(Perl(IO\w*)?|PL)_`)},
	{"", regexp.MustCompile(`^(napi|node_api)_`)},
	{"", regexp.MustCompile(`^__(asan|hwasan|lsan|msan|tsan|ubsan|sanitizer|sancov)_`)},
	{"", regexp.MustCompile(`^(Tcl|Tk)_`)},
	{"boot_", regexp.MustCompile(`^perl_`)},
	{"Init_", regexp.MustCompile(`^(rb|ruby|st|onig)_`)},
	{"luaopen_", regexp.MustCompile(`^luaL?_`)},
	{"R_init_", regexp.MustCompile(`^Rf?_`)},
	{"slurm_spank_", regexp.MustCompile(`^(spank|slurm)_`)},
	{"td_ta_new", regexp.MustCompile(`^ps_`)}, // A debugger, for libthread_db.
	{"Pg_magic_func", regexp.MustCompile(``)}, // PostgreSQL's names have nothing in common.
}

// hostSymbols returns a test for the symbols that a file gets from an interpreter or a like host.
func hostSymbols(file *object, table *symbolTable) func(name string) bool {
	hosts := slices.DeleteFunc(slices.Clone(moduleHosts), func(host moduleHost) bool {
		exports := table.from(host.entry)
		return file.isProgram || host.entry != "" && (len(exports) == 0 || !strings.HasPrefix(exports[0].name, host.entry))
	})
	return func(name string) bool {
		return slices.ContainsFunc(hosts, func(host moduleHost) bool { return host.symbols.MatchString(name) })
	}
}

// findHostPrograms marks the symbols that plugins may get from a program of the system or of an SDK.
func (a *auditor) findHostPrograms(ctx context.Context, open []*unresolvedSymbol) {
	open = slices.DeleteFunc(slices.Clone(open), func(o *unresolvedSymbol) bool {
		isKnown := slices.ContainsFunc(moduleHosts, func(host moduleHost) bool { return host.symbols.FindString(o.name) != "" }) // Then it is no module of that host.
		return isKnown || o.severity() != finding.Error || slices.ContainsFunc(o.users, func(user *object) bool { return !mayBePlugin(user) })
	})
	dirs := []string{"/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"}
	for _, sdk := range a.SDKs {
		dirs = append(dirs, sdk+"/bin")
	}
	for i := 0; i < len(dirs) && len(open) > 0; i++ {
		for _, entry := range a.Image.List(dirs[i]) {
			if file := dirs[i] + "/" + entry.Name(); ctx.Err() == nil && entry.Type().IsRegular() && (a.Hidden == nil || !a.Hidden(file)) {
				a.resolveWithHost(file, open)
			}
		}
	}
}

// mayBePlugin is false for a program, and for a library that is made to be linked.
func mayBePlugin(file *object) bool {
	return !file.isProgram && (path.Dir(file.name) != "lib" && path.Dir(file.name) != "lib64" || !strings.HasPrefix(path.Base(file.name), "lib"))
}

func (a *auditor) resolveWithHost(file string, open []*unresolvedSymbol) {
	program, err := a.tree.read(file)
	if err != nil || !program.isProgram || !program.isDynamic {
		return
	}
	exports, _ := a.symbols.of(program)
	delete(a.tree.unreadable, program.label()) // The system's programs are not the tree's to answer for.
	for _, o := range open {
		// A program has its own copy of a library's variable, under that library's version.
		if o.host == "" && o.version == "" && program.arch == o.users[0].arch && exports.provides(o.symbol) {
			o.host = file
		}
	}
}
