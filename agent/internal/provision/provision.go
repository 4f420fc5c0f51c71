// Package provision runs processes in an image before a job's own steps: to find what the image has, and to add to it.
package provision

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/agent/internal/dircopy"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/layers"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/trace"
	"github.com/kiln/kiln/agent/internal/tracer"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/cas/tree"
	"github.com/kiln/kiln/internal/recipe"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

//go:embed packages.sh
var packagesScript string

//go:embed provision.sh
var provisionScript string

// withBestShell runs the script in its first argument as a recipe's other commands are run, unless the image has no bash.
const withBestShell = `script=$1; shift; command -v bash >/dev/null && exec bash -o pipefail -c "$script" "$0" "$@"; exec /bin/sh -c "$script" "$0" "$@"`

// apt would drop its rights to a user that the namespace does not have, and then notice that it has not.
// It would also go on without a mirror that it cannot reach, and then miss that mirror's packages.
const aptConfig = `APT::Sandbox::User "root"; APT::Update::Error-Mode "any";`

const sourceDir = jobenv.SandboxTop + "/" + trace.Source

// Step is one run of packages or provision, in a copy of an image.
type Step struct {
	Name string
	// Env is the job's, with no image yet.
	Env     jobenv.Env
	Tracing tracer.Method
	// Dir is empty at first. The copy, and the layer that is made of it, go there.
	Dir string

	before layers.Listing
	reads  *kilnv1.TreeReads
	output tail
}

// Root returns the directory of the copy.
func (s *Step) Root() string { return s.Dir + "/root" }

func (s *Step) layerFile() string { return s.Dir + "/layer" }

// Prepare copies an image, and returns the process that changes the copy.
func (s *Step) Prepare(ctx context.Context, record *kilnv1.Image, image *sandbox.Image) (p sandbox.Process, err error) {
	temp, source := s.Dir+"/tmp", s.Dir+"/src"
	if err = cmp.Or(dircopy.Copier{}.Copy(ctx, image.Dir(), s.Root()), os.Mkdir(temp, 0o777), os.WriteFile(temp+"/.apt.conf", []byte(aptConfig), 0o644)); err != nil {
		return p, err
	} else if s.before, err = layers.List(ctx, s.Root()); err != nil {
		return p, err
	}
	p = sandbox.Process{Image: sandbox.WritableImage(s.Root()), Emulate: s.Env.Assignment.GetEmulate(), Network: true, Dir: "/", Env: s.variables(record).List(),
		Argv:  slices.Concat([]string{"/bin/sh", "-c", packagesScript, recipe.StepPackages}, s.Env.Spec.GetPackages()),
		Binds: []sandbox.Bind{{From: temp, To: "/tmp", Writable: true}}}
	if s.Name == recipe.StepPackages {
		return p, nil
	}
	// The workspace will not do, since it has the outputs of earlier builds.
	p.Dir, p.Binds = sourceDir, append(p.Binds, sandbox.Bind{From: source, To: sourceDir})
	p.Argv = slices.Concat([]string{"/bin/sh", "-c", withBestShell, recipe.StepProvision, provisionScript}, s.Env.Spec.GetProvision())
	return p, s.Env.Node.Trees.Write(source, tree.Entry{Kind: tree.Directory, Digest: s.Env.Tree()})
}

// variables has nothing of the recipe's env, which is not among the inputs that the result is kept by.
func (s *Step) variables(record *kilnv1.Image) jobenv.Variables {
	v := jobenv.ParseVariables(strings.Join(record.GetContents().GetEnv(), "\x00"))
	maps.Copy(v, jobenv.Variables{"HOME": "/root", "USER": "root", "LOGNAME": "root", "TMPDIR": "/tmp", "TERM": "dumb", "LC_ALL": "C",
		"DEBIAN_FRONTEND": "noninteractive", "APT_CONFIG": "/tmp/.apt.conf", "KILN_SOURCE": sourceDir})
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		// The lines are a user's, and must not learn the agent's password for the proxy.
		if value := s.Env.Node.Host.Getenv(name); value != "" && !strings.Contains(value, "@") {
			v[name] = value
		}
	}
	return v
}

// Run runs the process that Prepare has returned, and notes what it reads of the source tree.
func (s *Step) Run(ctx context.Context, p sandbox.Process) (sandbox.Exit, error) {
	box := s.Env.Node.Sandbox
	p.Output = io.MultiWriter(&s.output, p.Output)
	if s.Name == recipe.StepPackages {
		return box.Run(ctx, p)
	}
	s.reads = &kilnv1.TreeReads{Everything: true}
	if s.Tracing != tracer.Seccomp { // The other method would kill a script that uses ptrace itself.
		return box.Run(ctx, p)
	}
	exit, t, err := tracer.Run(ctx, box, p, tracer.Options{Method: s.Tracing, Workspace: map[string]string{trace.Source: sourceDir}})
	if err == nil && t.Incomplete == "" {
		s.reads = readsOf(t)
	}
	return exit, err
}

func readsOf(t *trace.Trace) *kilnv1.TreeReads {
	const maxPaths = 10_000
	isListed := map[int32]bool{}
	for _, command := range t.Commands {
		for _, access := range command.Accesses {
			isListed[access.File] = isListed[access.File] || access.How&trace.List != 0
		}
	}
	reads := &kilnv1.TreeReads{}
	for i, file := range t.Files {
		if !trace.InWorkspace(file.Path) {
			continue
		} else if path := []byte(strings.TrimPrefix(file.Path[len(trace.Source):], "/")); isListed[int32(i)] {
			reads.Listed = append(reads.Listed, path)
		} else {
			reads.Paths = append(reads.Paths, path)
		}
	}
	if len(reads.GetPaths())+len(reads.GetListed()) > maxPaths {
		return &kilnv1.TreeReads{Everything: true}
	}
	return reads
}

// Pack makes a layer of what the process has changed. It also returns the size of the copy.
func (s *Step) Pack(ctx context.Context) (_ *kilnv1.AddedLayer, rootBytes int64, _ error) {
	if _, err := layers.List(ctx, s.Root()); err != nil { // The process may have left directories that cannot be entered.
		return nil, 0, err
	} else if err := layers.AddMountPoints(s.Root()); err != nil {
		return nil, 0, err
	}
	after, err := layers.List(ctx, s.Root())
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Create(s.layerFile())
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	hash := sha256.New()
	err = layers.WriteChanges(ctx, io.MultiWriter(hash, file), s.Root(), s.before, after)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	return &kilnv1.AddedLayer{Step: s.Name, Layer: &kilnv1.Layer{Digest: hash.Sum(nil), Size: size}, Reads: s.reads}, after.Bytes(), cmp.Or(err, seekErr)
}

// Open implements blob.Source, for the layer that Pack has made.
func (s *Step) Open(blob.Digest) (io.ReadCloser, int64, error) { return blob.OpenFile(s.layerFile()) }
