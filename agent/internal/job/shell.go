package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/agent/internal/ccache"
	"github.com/kiln/kiln/agent/internal/environ"
	"github.com/kiln/kiln/agent/internal/images"
	"github.com/kiln/kiln/agent/internal/jobenv"
	"github.com/kiln/kiln/agent/internal/sandbox"
	"github.com/kiln/kiln/agent/internal/snapshots"
	"github.com/kiln/kiln/agent/internal/spawn"
	"github.com/kiln/kiln/agent/internal/verdict"
	"github.com/kiln/kiln/agent/internal/workspace"
	"github.com/kiln/kiln/internal/cas/blob"
	"github.com/kiln/kiln/internal/disk"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// Shell prepares a sandbox for a user, with the same environment as a job's steps.
type Shell struct {
	Node      *Node
	Spec      *kilnv1.ShellSpec
	Workspace *snapshots.ShellCopy
	// image is set once Process has found it.
	image *images.Held
	// Notify tells the user how the environment differs from the job's.
	Notify func(line string)
	// FetchUse gets the blobs of one of the spec's uses.
	FetchUse func(*kilnv1.Use) error
}

// Close must be called once the sandbox has ended.
func (s *Shell) Close() {
	if s.image != nil {
		s.image.Release()
	}
}

// Process prepares the copy of the workspace, and returns the sandbox to open there. It has no command.
func (s *Shell) Process() (sandbox.Process, error) {
	if s.Spec.GetAttempt() == nil {
		return s.onNode()
	}
	left, assignment, image := s.Workspace.Job, &kilnv1.Assignment{}, &kilnv1.PrepareImageResponse{}
	if left == nil || cmp.Or(proto.Unmarshal(left.Assignment, assignment), proto.Unmarshal(left.Image, image)) != nil {
		return sandbox.Process{}, errors.New("another version of kiln kept the workspace; build again")
	} else if left.Sandboxed != s.Node.Sandbox.Enabled() {
		return sandbox.Process{}, errors.New("the node has gained or lost its sandbox since the build; build again")
	}
	env, err := s.env(assignment, image)
	if err != nil {
		return sandbox.Process{}, err
	}
	for name, identity := range sdkIdentities(env) {
		if left.SDKs[name] != identity {
			s.Notify(fmt.Sprintf("The SDK %s has changed since the build.", name))
		}
	}
	left.Env[ccache.Disable] = "1" // CMake and Meson have noted that there is a ccache. The user's is not the shell's to fill.
	binds, err := showPrefix(env, left)
	if err != nil {
		return sandbox.Process{}, err
	}
	process := s.process(env, left.Env, binds)
	err = s.prepareGit(env, &process)
	return process, err
}

func (s *Shell) onNode() (sandbox.Process, error) {
	sdks := slices.Clone(s.Node.Machine.GetSdks())
	slices.Reverse(sdks) // Of two with one name, the last one gets the variables.
	env, err := s.env(&kilnv1.Assignment{Sdks: sdks, Uses: s.Spec.GetUses(), Owner: s.Spec.GetUser(), Exclusive: true, Spec: &kilnv1.JobSpec{Network: true}}, nil)
	if err != nil {
		return sandbox.Process{}, err
	}
	variables := env.BaseVariables()
	if len(s.Spec.GetUses()) == 0 {
		delete(variables, "KILN_PREFIX")
	}
	return s.process(env, variables, nil), nil
}

// env returns a job's environment as it is before the setup lines have run.
func (s *Shell) env(assignment *kilnv1.Assignment, image *kilnv1.PrepareImageResponse) (jobenv.Env, error) {
	assignment.Gpus, assignment.RdmaDevices = nil, nil
	if s.Spec.GetReserved() {
		assignment.Gpus, assignment.RdmaDevices = s.notTaken(s.Node.Machine.GetGpus()), s.notTaken(s.Node.Machine.GetRdmaDevices())
	}
	env := jobenv.New(&s.Node.Node, assignment, s.Workspace.Dirs)
	if err := env.ClearScratch(); err != nil {
		return env, err
	} else if assignment.GetImage() != nil {
		id, _ := blob.Parse(image.GetImage().GetId()) // No image has the zero digest.
		if s.image, err = s.Node.Images.Find(id); s.image == nil {
			return env, cmp.Or(err, errors.New("the node no longer keeps the job's image; build again"))
		}
		env = env.WithImage(image.GetImage(), s.image.Image, image.GetReady())
	}
	env.Assignment.Sdks = slices.DeleteFunc(env.Assignment.GetSdks(), func(sdk *kilnv1.Sdk) bool {
		gone := !env.IsInImage(sdk) && !disk.IsDir(sdk.GetPath())
		if gone {
			s.Notify(fmt.Sprintf("The SDK %s is no longer at %s.", sdk.GetName(), sdk.GetPath()))
		}
		return gone
	})
	if s.Spec.GetAttempt() == nil {
		return env.WithSDKs(s.FetchUse)
	}
	return env.WithSDKs(func(*kilnv1.Use) error { return errors.New("the node no longer keeps it; build again") })
}

func (s *Shell) notTaken(devices []*kilnv1.Device) []*kilnv1.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(device *kilnv1.Device) bool {
		taken := slices.Contains(s.Spec.GetTakenDevices(), device.GetId())
		if taken {
			s.Notify(fmt.Sprintf("Another user's job still has %s; a shell that opens after it has ended gets that too.", device.GetId()))
		}
		return taken
	})
}

// showPrefix puts the stage at the prefix, where `make install` can write to it.
func showPrefix(env jobenv.Env, left *snapshots.JobInfo) ([]sandbox.Bind, error) {
	if env.Assignment.GetRun() != nil { // It has the install as a use.
		return nil, nil
	} else if !left.Installed && !left.InstallFailed { // What it holds is an earlier build's.
		if err := errors.Join(disk.RemoveAll(env.Dirs.Stage()), env.CreatePrefix()); err != nil {
			return nil, err
		}
	}
	if left.Installed {
		env.AddPrefixTo(left.Env)
	}
	if err := env.ShowPrefix(); verdict.IsFailure(err) { // The install has replaced it.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return env.PrefixBinds(true), nil
}

func (s *Shell) process(env jobenv.Env, variables jobenv.Variables, binds []sandbox.Bind) sandbox.Process {
	dir := env.Places.Build
	if !workspace.IsRealDir(env.Places.HostBuild, "") { // The job ended before it made its build_dir, or because it could not.
		dir = env.Places.Source
	}
	process := env.Process(variables, dir, binds, nil)
	process.Interactive = true
	shareCcache(&process, ccache.Find(env.Machine.GetTools(), env.Files))
	return process
}

// ShellProcess returns what a user's shell runs in a sandbox that has these variables and this directory.
func ShellProcess(spec *kilnv1.ShellSpec, env []string, dir string) *kilnv1.ProcessSpec {
	command, place := spec.GetCommand(), `\h`
	if spec.GetAttempt() != nil {
		place = fmt.Sprint("build ", spec.GetAttempt().GetBuildId())
	}
	if len(command.GetArgv()) == 0 {
		// bash reads no startup file, since the system's would set its own PATH and prompt.
		command = spawn.Command("/bin/sh", "-c", `command -v bash >/dev/null && PS1=$1 exec bash --norc; exec /bin/sh`, "sh", "["+place+`] \W \$ `)
		command.Terminal = spec.GetCommand().GetTerminal()
	}
	if kind := command.GetTerminal().GetType(); kind != "" {
		env = environ.With(env, "TERM", kind)
	}
	return spawn.Spec(command, env, dir)
}
