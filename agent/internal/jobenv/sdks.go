package jobenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/sdk"
	"github.com/kiln/kiln/internal/analysis/finding"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/rootfs"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// SDKViews makes the corrected views of a node's SDKs, once for each state of an SDK. It is safe for concurrent use.
type SDKViews struct {
	dir      string
	canMount bool

	mu    sync.Mutex
	views map[blob.Digest]*SDK
}

// SDK is an SDK as a job gets it. It never changes.
type SDK struct {
	*kilnv1.Sdk
	// Identity changes with its files.
	Identity blob.Digest
	// dir holds the corrected files. It is empty for an SDK that needs no repair.
	dir string
	// Use is set if the SDK is what another build has installed.
	Use *kilnv1.Use
	sdk.Repair
}

// NewSDKViews keeps the views in dir, which it empties.
func NewSDKViews(dir string, canMount bool) (*SDKViews, error) {
	return &SDKViews{dir: dir, canMount: canMount, views: map[blob.Digest]*SDK{}}, disk.RemoveAll(dir)
}

// SDKHost returns the facts about a machine that decide whether an SDK has faults there.
func SDKHost(machine *kilnv1.Machine, files rootfs.FS) sdk.Host {
	return sdk.Host{Arch: machine.GetArch(), Tools: machine.GetTools(), Files: files}
}

// repairFacts returns the facts that a repair depends on: the GNU compilers and the GPU driver.
func repairFacts(machine *kilnv1.Machine) string {
	facts := strconv.FormatBool(len(machine.GetGpus()) > 0)
	for _, tool := range machine.GetTools() {
		if tool.GetName() == "gcc" || strings.HasPrefix(tool.GetName(), "g++") {
			facts += " " + tool.GetPath() + " " + tool.GetVersion()
		}
	}
	return facts
}

func (v *SDKViews) view(offered *kilnv1.Sdk, e Env) (*SDK, error) {
	if !e.Files.IsDir(offered.GetPath()) {
		return nil, fmt.Errorf("the node no longer has %s", offered.GetPath())
	}
	files, repair := e.Image.identity(), !e.Spec.GetNoRepair()
	if !e.IsInImage(offered) {
		files = probe.SDKIdentity(offered.GetPath()).String()
	}
	asItIs := DigestOf([]string{offered.GetName(), offered.GetPath(), files})
	identity := DigestOf([]string{asItIs.String(), strconv.FormatBool(repair), repairFacts(e.Machine) + e.Image.identity()})
	v.mu.Lock()
	defer v.mu.Unlock()
	if view := v.views[identity]; view != nil {
		return view, nil
	}
	view, report := &SDK{Sdk: offered, Identity: identity}, sdk.Examine(offered, SDKHost(e.Machine, e.Files))
	var err error
	if repair {
		view.dir = filepath.Join(v.dir, identity.String()[:16])
		if err = errors.Join(disk.RemoveAll(view.dir), os.MkdirAll(view.dir, 0o777)); err == nil {
			view.Repair, err = report.Repair(view.dir, v.canMount)
		}
	} else {
		view.Home, view.Findings = offered.GetPath(), report.Findings()
		for _, fault := range view.Findings { // Whether it stops this job, the build shows.
			fault.Severity = max(fault.GetSeverity(), finding.Warning)
		}
	}
	if view.Home == offered.GetPath() && len(view.Overlays)+len(view.SearchPaths)+len(view.Defaults) == 0 {
		view.Identity = asItIs // So a guard's workspace, which is made with no repair, serves this job too.
	}
	if err == nil {
		v.views[identity] = view
	}
	return view, err
}

func (s *SDK) addTo(v Variables, files rootfs.FS) {
	if s.Use != nil {
		s.addUseTo(v)
		return
	}
	v[recipe.HomeVariable(s.GetName())] = s.Home
	if bin := s.Home + "/bin"; files.IsDir(bin) {
		v.Prepend("PATH", bin)
	}
	v.Prepend("PKG_CONFIG_PATH", probe.Host{Files: files}.PkgConfigDirs(s.Sdk)...)
	for _, search := range s.SearchPaths {
		v.Prepend(search.Variable, search.Dirs...)
	}
	for _, variable := range s.Defaults {
		v[variable.GetName()] = variable.GetValue()
	}
}

// Repairs says what has been corrected in the SDKs.
func (e Env) Repairs() (made []string) {
	for _, view := range e.SDKs {
		made = append(made, view.Made...)
	}
	return made
}

// SDKDirs returns the SDKs' directories, and those of their corrected files.
func (e Env) SDKDirs() []string {
	var dirs []string
	for _, view := range e.SDKs {
		dirs = append(dirs, view.GetPath())
		if view.dir != "" {
			dirs = append(dirs, view.dir)
		}
	}
	return dirs
}

func (e Env) sdkOverlays() []sandbox.Bind {
	var binds []sandbox.Bind
	for _, view := range e.SDKs {
		for _, overlay := range view.Overlays {
			binds = append(binds, sandbox.Bind{From: overlay.From, To: overlay.To})
		}
	}
	return binds
}
