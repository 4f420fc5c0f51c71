package ccache

import (
	"fmt"
	"path/filepath"

	"github.com/kballard/go-shellquote"

	"github.com/kiln/kiln/agent/internal/sandbox"
)

// realNvcc is the sandbox's name for the real nvcc. It stays beside nvcc.profile, by which it finds the rest of the toolkit.
// nvcc prefixes its messages with its name up to the dot, so they do not change. preprocess.sh uses this name too.
const realNvcc = "nvcc.real"

func nvccScript(ccache string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\nexec %s \"$(dirname \"$(readlink -f \"$0\")\")/%s\" \"$@\"\n", shellquote.Join(ccache), realNvcc)
}

// InPlaceOfNvcc returns the mounts that put ccache where a toolkit has nvcc, which makefiles call by its full path.
func (u *JobCache) InPlaceOfNvcc(toolkit string) []sandbox.Bind {
	// A new name in a directory costs a mount for each of its entries, which rules out /usr/bin.
	const maxEntries = 200
	nvcc, err := u.system.Resolve(toolkit + "/bin/nvcc")
	if err != nil {
		return nil
	}
	if len(u.system.List(filepath.Dir(nvcc))) > maxEntries {
		return nil
	}
	return []sandbox.Bind{{From: u.system.Direct(nvcc), To: filepath.Join(filepath.Dir(nvcc), realNvcc)}, {From: u.supportDir + "/nvcc", To: nvcc}}
}
