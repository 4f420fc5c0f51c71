package compare

import (
	"debug/elf"
	"testing"

	"github.com/kiln/kiln/internal/analysis/elfcheck"
)

func TestWhatBreaksAnABI(t *testing.T) {
	type exports = []elfcheck.Export
	function := func(name, version string) elfcheck.Export {
		return elfcheck.Export{Name: name, Version: version, Type: elf.STT_FUNC, Size: 8}
	}
	for name, c := range map[string]struct {
		a, b   exports
		breaks bool
	}{
		"a longer function":       {exports{function("f", "")}, exports{{Name: "f", Type: elf.STT_FUNC, Size: 99}}, false},
		"an indirect function":    {exports{function("f", "")}, exports{{Name: "f", Type: elf.STT_GNU_IFUNC}}, false},
		"a first version":         {exports{function("f", "")}, exports{function("f", "V1")}, false},
		"a second version":        {exports{function("f", "V1")}, exports{function("f", "V1"), function("f", "V2")}, false},
		"only the second version": {exports{function("f", "V1")}, exports{function("f", "V2")}, true},
		"no version any more":     {exports{function("f", "V1")}, exports{function("f", "")}, true},
		"a variable instead":      {exports{function("f", "")}, exports{{Name: "f", Type: elf.STT_OBJECT, Size: 8}}, true},
		"thread-local instead":    {exports{{Name: "v", Type: elf.STT_OBJECT}}, exports{{Name: "v", Type: elf.STT_TLS}}, true},
		"no weak alias":           {exports{{Name: "MPI_Send", Type: elf.STT_FUNC, IsWeak: true}}, nil, true},
		"no inline function":      {exports{{Name: "_Z1fv", Type: elf.STT_FUNC, IsWeak: true}}, nil, false},
		"no C++ function":         {exports{function("_Z1fv", "")}, nil, true},
		"a longer vtable": {
			exports{{Name: "_ZTV1A", Type: elf.STT_OBJECT, Size: 24, IsWeak: true}}, exports{{Name: "_ZTV1A", Type: elf.STT_OBJECT, Size: 32, IsWeak: true}}, true,
		},
		"another linker": {exports{{Name: "_edata"}}, nil, false},
	} {
		a, b := &installedLibrary{&elfcheck.Library{Exports: c.a}, "lib/x.so"}, &installedLibrary{&elfcheck.Library{Exports: c.b}, "lib/x.so"}
		if library, _ := compareLibrary(a, b, true); library.Breaks != c.breaks {
			t.Errorf("%s: got %+v", name, library)
		}
		if library, _ := compareLibrary(a, b, false); library.Breaks {
			t.Errorf("%s: a break between two architectures", name)
		}
	}
}
