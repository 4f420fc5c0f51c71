package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/apptainer/sif/v2/pkg/sif"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/testscript"
)

// The scripts find Debian 11 as $REGISTRY/debian:11, and those for ppc64le and aarch64 as debian:power and debian:arm.
func TestImages(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		leaveOut(t, "it takes an x86_64 machine")
	}
	for _, root := range []string{"root-bullseye.tar", "root-ppc64le", "root-aarch64"} {
		if _, err := os.Stat(fetched(root)); err != nil {
			leaveOut(t, "there is no "+root+"; run make fetch")
		}
	}
	r := startRegistry(t)
	r.importRoot(t, fetched("root-bullseye.tar"), "debian:11")
	r.importForeignRoot(t, "ppc64le", "debian:power")
	r.importForeignRoot(t, "aarch64", "debian:arm")
	params := scriptParams("testdata/images")
	params.Setup = func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "REGISTRY="+r.address, "PASSWORD="+r.password, "DOCKER_CONFIG="+r.dir, "SSL_CERT_FILE="+r.certificate(), "TOOLKIT="+fetched("cuda"),
			"EXAMPLES="+inRepository("examples"))
		return setUp(env)
	}
	params.Cmds["push"], params.Cmds["push-index"], params.Cmds["make-sif"], params.Cmds["serve"] = r.push, r.pushIndex, makeSIF, serveDir
	testscript.Run(t, params)
}

func (r *registry) importForeignRoot(t *testing.T, arch, image string) {
	t.Helper()
	archive := t.TempDir() + "/root.tar"
	if said, err := exec.CommandContext(t.Context(), "tar", "-C", fetched("root-"+arch), "-cf", archive, ".").CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, said)
	}
	r.importRoot(t, archive, image)
	if err := r.change(image, image, func(c *v1.ConfigFile) { c.Architecture = goArchs[arch] }); err != nil {
		t.Fatal(err)
	}
}

func (r *registry) reference(image string) name.Reference {
	parsed, _ := name.ParseReference(r.address + "/" + image) // The tests' own names are valid.
	return parsed
}

// change pushes an image that has the layers of base, with more layers and another configuration.
func (r *registry) change(image, base string, edit func(*v1.ConfigFile), layers ...v1.Layer) error {
	changed, err := remote.Image(r.reference(base), r.options...)
	if err != nil {
		return err
	} else if changed, err = mutate.AppendLayers(changed, layers...); err != nil {
		return err
	}
	config, err := changed.ConfigFile()
	if err != nil {
		return err
	}
	edit(config)
	if changed, err = mutate.ConfigFile(changed, config); err != nil {
		return err
	}
	return remote.Write(r.reference(image), changed, r.options...)
}

// push IMAGE BASE [DIR|NAME=VALUE]... pushes BASE with a layer of each directory, and with the variables.
func (r *registry) push(ts *testscript.TestScript, _ bool, args []string) {
	var layers []v1.Layer
	var variables []string
	for _, word := range args[2:] {
		if strings.Contains(word, "=") {
			variables = append(variables, word)
			continue
		}
		ts.Check(ts.Exec("tar", "-C", word, "-cf", word+".tar", "."))
		layers = append(layers, static.NewLayer([]byte(ts.ReadFile(word+".tar")), types.OCIUncompressedLayer))
	}
	ts.Check(r.change(args[0], args[1], func(c *v1.ConfigFile) { c.Config.Env = append(c.Config.Env, variables...) }, layers...))
}

// push-index IMAGE MEMBER... pushes an index of images for several architectures.
func (r *registry) pushIndex(ts *testscript.TestScript, _ bool, args []string) {
	var index v1.ImageIndex = empty.Index
	for _, member := range args[1:] {
		image, err := remote.Image(r.reference(member), r.options...)
		ts.Check(err)
		config, err := image.ConfigFile()
		ts.Check(err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	ts.Check(remote.WriteIndex(r.reference(args[0]), index, r.options...))
}

// make-sif DIR FILE packs a root as Apptainer does.
func makeSIF(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("mksquashfs", args[0], args[1]+".squashfs", "-noappend", "-quiet"))
	squashed := bytes.NewBufferString(ts.ReadFile(args[1] + ".squashfs"))
	partition, err := sif.NewDescriptorInput(sif.DataPartition, squashed, sif.OptPartitionMetadata(sif.FsSquash, sif.PartPrimSys, runtime.GOARCH))
	ts.Check(err)
	made, err := sif.CreateContainerAtPath(ts.MkAbs(args[1]), sif.OptCreateWithDescriptors(partition))
	ts.Check(err)
	ts.Check(made.UnloadContainer())
}

// serve DIR serves a directory on loopback, and sets SERVED to its URL.
func serveDir(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(server.Close)
	ts.Setenv("SERVED", server.URL)
}
