package sandbox

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/internal/disk"
	"github.com/kiln/kiln/internal/rootfs"
)

// Image is an unpacked container image, which a process sees in place of the node's files.
type Image struct {
	Files rootfs.FS
	dir   string
	// account and identity are as those of a Sandbox.
	account, identity []Bind
	// isWritable lets a process change the image, as its root.
	isWritable bool
}

// OpenImage returns the read-only image in dir. It writes the image's lists of users and hosts to accountsDir.
func OpenImage(dir, accountsDir string) (*Image, error) {
	image := &Image{Files: rootfs.Of(dir), dir: dir}
	var accountErr, identityErr error
	image.account, accountErr = writeAccount(accountsDir+"/own", image.Files)
	image.identity, identityErr = writeIdentity(accountsDir, image.Files)
	if err := cmp.Or(accountErr, identityErr); err != nil {
		return nil, err
	}
	return image, nil
}

// WritableImage returns an image that a process may change. That process seems to be root, and has no more rights than any other.
// The directory must have its mount points, and may be given to only one process.
func WritableImage(dir string) *Image {
	return &Image{Files: rootfs.Of(dir), dir: dir, isWritable: true}
}

// Dir returns the image's directory on the node.
func (i *Image) Dir() string { return i.dir }

func (p Process) isRoot() bool { return p.Image != nil && p.Image.isWritable }

// rootOptions make a process the root of a user namespace. The capabilities reach only the agent's own files.
var rootOptions = []string{"--unshare-user", "--uid", "0", "--gid", "0",
	"--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER", "--cap-add", "CAP_SETFCAP", "--cap-add", "CAP_SYS_CHROOT"}

// showImage fills the view of a process that runs in an image. Of the node's files, it shows only what the process shares.
func (s *Sandbox) showImage(v *view, p Process) {
	v.files, v.dead = p.Image.Files, nil
	if p.Image.isWritable {
		v.root, v.scaffolding = p.Image.dir, nil
	} else {
		v.showEntries("/", "proc", "dev", "kiln", "sys")
		v.cover("/run", privateLayer)
		v.cover("/tmp", privateLayer)
	}
	v.add("/sys", sharedLayer, "--ro-bind-try", "/sys")
	fromNode := []string{"/etc/hosts"}
	if p.Network {
		fromNode = append(fromNode, "/etc/resolv.conf")
	}
	for _, path := range fromNode {
		if disk.Exists(path) {
			v.bind(Bind{From: path, To: path}, sharedLayer)
		}
	}
	for _, path := range p.Shared {
		v.shareWithImage(path)
	}
	for _, secret := range s.secrets() {
		v.coverShared(secret)
	}
	for _, library := range ownLoader().files() {
		v.add(loaderDir+"/"+filepath.Base(library), jobLayer, "--ro-bind", library)
	}
}

// SharedWithImage returns the places at which a process in an image sees a path of the node, and the path's real place.
func SharedWithImage(path string) (places []string, resolved string) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, ""
	} else if resolved == path {
		return []string{path}, resolved
	}
	return []string{resolved, path}, resolved
}

func (v *view) shareWithImage(path string) {
	places, resolved := SharedWithImage(path)
	for _, place := range places {
		v.bind(Bind{From: resolved, To: place}, sharedLayer)
	}
}

// coverShared hides a path of the node wherever a directory that is shared with an image holds it.
func (v *view) coverShared(path string) {
	resolved, err := filepath.EvalSymlinks(path)
	for _, m := range v.mounts {
		if err != nil || m.layer != sharedLayer || !disk.Within(resolved, m.from) {
			continue
		} else if place := m.path + resolved[len(m.from):]; disk.IsDir(resolved) {
			v.add(place, secretLayer, "--tmpfs")
		} else {
			v.add(place, secretLayer, "--ro-bind", os.DevNull)
		}
	}
}
