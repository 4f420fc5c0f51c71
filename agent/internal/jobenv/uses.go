package jobenv

import (
	"slices"

	"github.com/kiln/kiln/agent/internal/installs"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sdk"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// viewUse returns what another build has installed, as one of the job's SDKs.
func (e Env) viewUse(use *kilnv1.Use, fetch func() error) (*SDK, error) {
	mounted := e.canMount(use)
	dir, err := e.Node.Installs.Provide(installs.Request{Owner: e.Assignment.GetOwner(), Use: use, InPlace: !mounted}, fetch)
	if err != nil {
		return nil, err
	}
	view := &SDK{Sdk: &kilnv1.Sdk{Name: use.GetName(), Path: dir}, Identity: blob.Digest(use.GetInstalledTree()), Use: use}
	view.Home = dir
	if mounted {
		view.Home, view.Overlays = use.GetPrefix(), []sdk.Overlay{{From: dir, To: use.GetPrefix()}}
	}
	return view, nil
}

// canMount reports whether a use's prefix is free in the job's sandbox.
// A use that was built without a sandbox has its prefix inside some workspace.
func (e Env) canMount(use *kilnv1.Use) bool {
	prefix := use.GetPrefix()
	var taken []string
	if use.GetName() != kilnv1.OwnInstall && e.Places.Prefix != "" {
		taken = append(taken, e.Places.Prefix)
	}
	for _, view := range e.SDKs {
		taken = append(taken, view.Home)
	}
	return e.Node.Sandbox.Enabled() && recipe.CheckPrefix(prefix) == nil && !e.holdsTools(prefix) &&
		!slices.ContainsFunc(taken, func(dir string) bool { return disk.Within(dir, prefix) || disk.Within(prefix, dir) })
}

// addUseTo adds the usual directories even if they do not exist.
// Otherwise the first file in one of them would change the environment, and everything would be built again.
func (s *SDK) addUseTo(v Variables) {
	pkgConfigDirs := []string{s.Home + "/lib/pkgconfig", s.Home + "/lib64/pkgconfig", s.Home + "/share/pkgconfig"}
	for _, dir := range probe.Local().PkgConfigDirs(s.Sdk) {
		if seen := s.Home + dir[len(s.GetPath()):]; !slices.Contains(pkgConfigDirs, seen) {
			pkgConfigDirs = append(pkgConfigDirs, seen)
		}
	}
	if s.GetName() != kilnv1.OwnInstall {
		v[recipe.HomeVariable(s.GetName())] = s.Home
	}
	v.Prepend("PATH", s.Home+"/bin")
	v.Prepend("LD_LIBRARY_PATH", s.Home+"/lib", s.Home+"/lib64")
	v.Prepend("LIBRARY_PATH", s.Home+"/lib", s.Home+"/lib64")
	v.Prepend("PKG_CONFIG_PATH", pkgConfigDirs...)
	v.Prepend("CMAKE_PREFIX_PATH", s.Home)
}
