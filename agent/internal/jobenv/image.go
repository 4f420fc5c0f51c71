package jobenv

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Image is the container image that a job runs in.
type Image struct {
	*kilnv1.Image
	root *sandbox.Image
	// driver shows the node's NVIDIA driver in it.
	driver []sandbox.Bind
}

// WithImage has the job run in an unpacked image, whose contents are known. ready has the job's compiler and SDKs.
func (e Env) WithImage(record *kilnv1.Image, root *sandbox.Image, ready *kilnv1.ReadyImage) Env {
	e.Image, e.Files = &Image{Image: record, root: root}, root.Files
	e.Assignment, e.Machine = proto.CloneOf(e.Assignment), proto.CloneOf(e.Machine)
	e.Assignment.Sdks, e.Assignment.Compiler = ready.GetSdks(), ready.GetCompiler()
	contents := record.GetContents()
	e.Machine.Arch, e.Machine.Os, e.Machine.Tools, e.Machine.Sdks = record.GetArch(), contents.GetOs(), contents.GetTools(), contents.GetSdks()
	if e.Assignment.GetEmulate() != "" {
		return e
	}
	for _, file := range e.Node.Host.Driver() {
		bind := sandbox.Bind{From: file.Path, To: probe.ContainerDriverDir + "/" + file.Name}
		e.Image.driver, e.Files = append(e.Image.driver, bind), e.Files.With(bind.From, bind.To)
	}
	return e
}

// IsInImage reports whether an SDK belongs to the job's image, and not to the node.
func (e Env) IsInImage(sdk *kilnv1.Sdk) bool {
	return e.Image != nil && slices.ContainsFunc(e.Image.GetContents().GetSdks(), func(own *kilnv1.Sdk) bool { return proto.Equal(own, sdk) })
}

// withShared lets the job see directories of the node, wherever they lie.
func (e Env) withShared(dirs ...string) Env {
	e.shared = append(slices.Clip(e.shared), dirs...)
	for i := 0; i < len(dirs) && e.Image != nil; i++ {
		places, resolved := sandbox.SharedWithImage(dirs[i])
		for _, place := range places {
			e.Files = e.Files.With(resolved, place)
		}
	}
	return e
}

// ErrSystemSDK is no fault of the job, nor of the node. Another node may have the SDK in a directory of its own.
var ErrSystemSDK = errors.New("is a part of its system, and cannot go into an image; add it to the image under packages or provision")

// withNodeSDK lets the job see an SDK of the node.
func (e Env) withNodeSDK(sdk *kilnv1.Sdk) (Env, error) {
	if e.Image == nil {
		return e.withShared(sdk.GetPath()), nil
	}
	// A distribution's package of an SDK spreads over /usr, and cannot be told from the rest of the node's system.
	top, _ := filepath.EvalSymlinks(sdk.GetPath())
	include, _ := filepath.EvalSymlinks(sdk.GetPath() + "/include")
	if e.holdsTools(top) || disk.Within(top, "/usr/lib") || disk.Within(include, "/usr/include") {
		return e, fmt.Errorf("the node's %s in %s %w", sdk.GetName(), sdk.GetPath(), ErrSystemSDK)
	}
	return e.withShared(append(e.Node.Host.SiblingsOf(sdk), sdk.GetPath())...), nil
}

// variables returns those that the image sets, with the driver on their search paths.
func (i *Image) variables() Variables {
	v := ParseVariables(strings.Join(i.GetContents().GetEnv(), "\x00"))
	if len(i.driver) == 0 {
		return v
	}
	// They come last, so that an image's own forward-compatible driver wins.
	for variable, dir := range map[string]string{"PATH": "/bin", "LD_LIBRARY_PATH": "/lib64", "LIBRARY_PATH": "/lib64"} {
		if dir = probe.ContainerDriverDir + dir; !slices.Contains(filepath.SplitList(v[variable]), dir) {
			v[variable] = strings.TrimPrefix(v[variable]+":"+dir, ":")
		}
	}
	return v
}

// ownSoftware returns places that a prefix must not hide. An image keeps much in /usr/local.
func (i *Image) ownSoftware() []string {
	paths := i.root.Files.Glob("/usr/local", "bin/*")
	for _, sdk := range i.GetContents().GetSdks() {
		paths = append(paths, sdk.GetPath())
	}
	if len(i.driver) > 0 {
		paths = append(paths, probe.ContainerDriverDir)
	}
	return paths
}

// identity changes with the image's files, and with the driver's.
func (i *Image) identity() string {
	if i == nil {
		return ""
	}
	return fmt.Sprintf("%x %v", i.GetId(), i.driver)
}

// systemVariables returns the variables that come from the job's root: all of an image's, or only the agent's PATH.
func (e Env) systemVariables(own Variables) Variables {
	v := Variables{"PATH": cmp.Or(e.Node.Host.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")}
	if e.Image != nil {
		v = e.Image.variables()
	}
	maps.Copy(v, own)
	return v
}
