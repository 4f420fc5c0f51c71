package jobenv

import (
	"slices"
	"strings"
)

// addHPCX sets the variables that HPC-X's hpcx_load would set for a build.
// Its Open MPI is relocated and needs OPAL_PREFIX, which would mislead any other Open MPI. So a job that has another
// one gets only HPCX_MPI_DIR for MPI.
func (e Env) addHPCX(v Variables, home string) {
	v["HPCX_DIR"] = home
	for _, part := range []string{"sharp", "hcoll", "ucc", "ucx", "ompi"} {
		dir := home + "/" + part
		if !e.Files.IsDir(dir) {
			continue
		}
		v["HPCX_"+strings.ToUpper(strings.Replace(part, "ompi", "mpi", 1))+"_DIR"] = dir
		if part == "ompi" {
			if e.hasOwnOpenMPI() {
				continue
			}
			v["OPAL_PREFIX"], v["MPI_HOME"] = dir, dir
		}
		for variable, below := range map[string]string{
			"PATH": "/bin", "CPATH": "/include", "LIBRARY_PATH": "/lib", "LD_LIBRARY_PATH": "/lib", "PKG_CONFIG_PATH": "/lib/pkgconfig",
		} {
			if e.Files.IsDir(dir + below) {
				v.Prepend(variable, dir+below)
			}
		}
	}
}

// hasOwnOpenMPI reports whether the tree is Open MPI's, or another of the job's SDKs is one.
func (e Env) hasOwnOpenMPI() bool {
	return e.Delivered("opal") != 0 && e.Delivered("ompi") != 0 ||
		slices.ContainsFunc(e.SDKs, func(view *SDK) bool { return e.Files.Exists(view.Home + "/bin/ompi_info") })
}
