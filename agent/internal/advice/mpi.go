package advice

import (
	"regexp"

	"github.com/kiln/kiln/internal/recipe"
)

var mpiName = regexp.MustCompile(`^(?i:p?mpi(?:_|f?\.h$|\.mod$))`)

// isOfMPI reports whether a header, a module or a symbol is MPI's.
func isOfMPI(name string) bool { return mpiName.MatchString(name) }

// useMPIWrapper names no flag. A node often has several MPIs, and the headers of one link with the library of another, and then fail at run time.
func (q *inquiry) useMPIWrapper(name string) remedy {
	change := "Compile and link with its wrappers: set CC to mpicc, CXX to mpicxx or FC to mpif90, in the makefile or under env in the recipe."
	switch q.System {
	case recipe.CMake:
		change = "Call find_package(MPI), and add MPI::MPI_C, MPI::MPI_CXX or MPI::MPI_Fortran to " + q.targetOf(q.command).forLibraries() + "."
	case recipe.Meson:
		change = "Add dependency('mpi', language: ...) to the target."
	}
	return advise("%s is part of MPI, which this node has. %s", name, change).about("mpi")
}
