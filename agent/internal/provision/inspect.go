package provision

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/joblog"
	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/verdict"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// apptainerEnvironment prints the variables of an image that Apptainer has built, which keeps them in shell scripts.
const apptainerEnvironment = `for script in /.singularity.d/env/*.sh; do . "$script"; done >/dev/null 2>&1; exec cat /proc/self/environ`

// Inspect finds an image's system, tools, SDKs and variables, as an agent does for its node. env is the job's, with no image yet.
func Inspect(ctx context.Context, env jobenv.Env, record *kilnv1.Image, image *sandbox.Image) (*kilnv1.ImageContents, error) {
	in := &inspection{env: env, image: image, variables: jobenv.ParseVariables(strings.Join(record.GetEnv(), "\x00"))}
	in.variables["PATH"] = cmp.Or(in.variables["PATH"], defaultPath)
	if !image.Files.Exists("/bin/sh") {
		return nil, verdict.Failf("the image %s has no /bin/sh, so no step can run in it", record.Title()).WithRemedy("choose an image of a distribution")
	}
	if said, code := in.run(ctx, "/bin/sh", "-c", ":"); in.err == nil && code != 0 {
		return nil, verdict.Failf("the shell of the image %s does not run on %s: %s", record.Title(), record.GetArch(), joblog.PlainLine(said)).
			WithRemedy("check that the image's files are for the architecture that it states")
	}
	if image.Files.IsDir("/.singularity.d/env") {
		if dump, code := in.run(ctx, "/bin/sh", "-c", apptainerEnvironment); code == 0 {
			in.variables = jobenv.ParseVariables(strings.ToValidUTF8(dump, "?"))
		}
	}
	host := probe.Host{Files: image.Files, Arch: record.GetArch(), LookupEnv: in.lookupEnv, Run: func(ctx context.Context, argv ...string) string {
		said, _ := in.run(ctx, argv...)
		return said
	}}
	contents := host.Software(ctx)
	contents.Env = in.variables.List()
	return contents, cmp.Or(context.Cause(ctx), in.err)
}

type inspection struct {
	env       jobenv.Env
	image     *sandbox.Image
	variables jobenv.Variables

	mu sync.Mutex
	// err is the node's first error. With it, what was found may be incomplete, and must not be kept.
	err error
}

func (in *inspection) lookupEnv(name string) (string, bool) {
	value, isSet := in.variables[name]
	return value, isSet
}

// run runs one of the image's programs in the sandbox, and returns what it prints.
func (in *inspection) run(ctx context.Context, argv ...string) (said string, code int) {
	const timeLimit = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	variables := in.variables.Clone()
	variables["LC_ALL"] = "C"
	var output head
	exit, err := in.env.Node.Sandbox.Run(ctx, sandbox.Process{Argv: argv, Env: variables.List(), Dir: "/", Output: &output,
		Image: in.image, Emulate: in.env.Assignment.GetEmulate()})
	if err != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.err = cmp.Or(in.err, fmt.Errorf("%w: %s", err, joblog.PlainLine(output.String())))
	}
	return output.String(), exit.Code
}

// head keeps the start of what is written to it.
type head struct{ bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	const kept = 256 << 10
	h.Buffer.Write(p[:min(len(p), kept-h.Len())])
	return len(p), nil
}
