package compiler

import (
	"fmt"
	"testing"
)

func TestFamilyOf(t *testing.T) {
	for tool, want := range map[string]string{
		"gcc": "gcc", "gcc-13": "gcc", "gcc-toolset-12": "gcc", "clang-6.0": "clang", "nvc": "nvhpc", "xlc": "xl", "icx": "intel", "icc": "icc",
		"cc": "", "g++": "", "g++-13": "", "gcc-ar-13": "", "clang++": "", "nvcc": "", "": "",
	} {
		if got := FamilyOf(tool); got != want {
			t.Errorf("%q is of the family %q, want %q", tool, got, want)
		}
	}
}

func TestSiblingsHaveTheSameVersion(t *testing.T) {
	if got, want := fmt.Sprint(Siblings("clang-16")), "[clang++-16] [flang-16 flang-new-16]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
