package intake

import (
	"crypto/sha256"
	"fmt"

	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// workspaceKeys computes the keys that decide which jobs share a workspace. The agent decides whether a workspace's content is
// still valid. The text of each target's settings is cached, because it may be long and all of the target's jobs share it.
type workspaceKeys map[string][]byte

func (k workspaceKeys) own(owner string, j recipe.Job) string {
	return k.keyOf(owner, j, j.Spec.GetNoRepair())
}

// seed is the key of a job's workspace on any guarded branch. Guards do not repair, which with most SDKs comes to the same.
func (k workspaceKeys) seed(j recipe.Job) string { return k.keyOf(kilnv1.GuardOwner(""), j, false) }

// keyOf must not change its result: the store finds a job's last pass by it.
func (k workspaceKeys) keyOf(owner string, j recipe.Job, noRepair bool) string {
	spec, hash := j.Spec, sha256.New()
	fmt.Fprintf(hash, "[%q", []string{owner, spec.GetRecipeName(), j.Name, spec.GetSystem(), spec.GetConfigureScript(), spec.GetBuildDir(), spec.GetPrefix(), fmt.Sprint(noRepair)})
	hash.Write(k.settings(j))
	for _, sdk := range j.Requirements.GetSdks() {
		fmt.Fprintf(hash, " %q", []string{sdk.GetName(), sdk.GetVersion()})
	}
	if modules := spec.GetModules(); len(modules) > 0 {
		fmt.Fprintf(hash, " %q", append([]string{"modules"}, modules...))
	}
	if secrets := spec.GetSecrets(); len(secrets) > 0 {
		fmt.Fprintf(hash, " %q", append([]string{"secrets"}, secrets...))
	}
	if compiler := j.Requirements.GetCompiler(); compiler != nil {
		fmt.Fprintf(hash, " %q", []string{"compiler", compiler.GetName(), compiler.GetVersion()})
	}
	if j.Image != nil { // A new digest keeps the workspace, since the traces show what has changed.
		fmt.Fprintf(hash, " %q", []string{"image", j.Image.GetReference(), j.Requirements.GetArch()})
	}
	fmt.Fprint(hash, "]")
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

func (k workspaceKeys) settings(j recipe.Job) []byte {
	if k[j.Target] == nil {
		text := fmt.Appendf(nil, " %q %q %q", j.Spec.GetConfigureArgs(), j.Spec.GetMakeArgs(), j.Spec.GetSetup())
		for _, variable := range j.Spec.GetEnv() {
			text = fmt.Appendf(text, " [%q %q]", variable.GetName(), variable.GetValue())
		}
		k[j.Target] = text
	}
	return k[j.Target]
}
