package elfcheck

import (
	"regexp"
	"slices"
	"strings"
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
	mpiSymbols = regexp.MustCompile(`^(?i:pmpi[xr]?)_|^ompi_mpi_`)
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
