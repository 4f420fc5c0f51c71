// Package compiler knows the families of compilers, and which programs belong together.
package compiler

import (
	"regexp"
	"slices"
)

// Family is one maker's compilers, by the names of their programs. Where those have changed, the newest comes first.
type Family struct {
	Name         string
	C            string
	CXX, Fortran []string
}

var families = []Family{
	{"gcc", "gcc", []string{"g++"}, []string{"gfortran"}},
	{"clang", "clang", []string{"clang++"}, []string{"flang", "flang-new"}},
	{"nvhpc", "nvc", []string{"nvc++"}, []string{"nvfortran"}},
	{"xl", "xlc", []string{"xlc++", "xlC"}, []string{"xlf"}},
	{"intel", "icx", []string{"icpx"}, []string{"ifx"}},
	{"icc", "icc", []string{"icpc"}, []string{"ifort"}},
}

// Families returns the names that a recipe can ask for.
func Families() []string {
	names := make([]string, len(families))
	for i, family := range families {
		names[i] = family.Name
	}
	return names
}

// ProgramOf returns the name of a family's C compiler, or "" if there is no such family.
func ProgramOf(name string) string {
	if i := slices.IndexFunc(families, func(f Family) bool { return f.Name == name }); i >= 0 {
		return families[i].C
	}
	return ""
}

// versionSuffix is how distributions tell further compilers from the default one: gcc-13, clang-6.0, gcc-toolset-12.
var versionSuffix = regexp.MustCompile(`(-toolset)?-\d+(\.\d+)*$`)

// FamilyOf returns the family of a C compiler, or "" for any other tool.
func FamilyOf(toolName string) string {
	family, _ := find(toolName)
	return family.Name
}

// Siblings returns the names that the C++ and Fortran compilers may have beside a C compiler: g++-13 beside gcc-13.
func Siblings(program string) (cxx, fortran []string) {
	family, suffix := find(program)
	return withSuffix(family.CXX, suffix), withSuffix(family.Fortran, suffix)
}

func find(name string) (_ Family, suffix string) {
	suffix = versionSuffix.FindString(name)
	if i := slices.IndexFunc(families, func(f Family) bool { return f.C+suffix == name }); i >= 0 {
		return families[i], suffix
	}
	return Family{}, ""
}

func withSuffix(names []string, suffix string) []string {
	names = slices.Clone(names)
	for i := range names {
		names[i] += suffix
	}
	return names
}
