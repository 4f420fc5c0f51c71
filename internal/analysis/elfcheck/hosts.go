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

var moduleHosts = []moduleHost{
	{"", regexp.MustCompile(`^_?Py[A-Z_]`)},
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
