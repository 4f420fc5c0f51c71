package recipe

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kiln/kiln/internal/errtype"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

var someDigest = "@sha256:" + strings.Repeat("0123456789abcdef", 4)

func TestImagesAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct {
		text, want string
		isFile     bool
	}{
		{" debian:12 ", "debian:12", false},
		{"docker://nvcr.io/nvidia/cuda:12.4.1-devel-rockylinux8", "nvcr.io/nvidia/cuda:12.4.1-devel-rockylinux8", false},
		{"registry.example:5000/base" + someDigest, "registry.example:5000/base" + someDigest, false},
		{"base:1.tar", "base:1.tar", false},
		{"images/Base.sif", "images/Base.sif", true},
		{"../base", "../base", true},
		{"/images/cuda:12.sif", "/images/cuda:12.sif", true},
		{"~/base", "~/base", true},
		{"oci-archive:base.tar", "base.tar", true},
		{"oci-archive:base", "./base", true},
	} {
		if got, err := ParseImage(c.text); err != nil || got != c.want || IsImageFile(got) != c.isFile {
			t.Errorf("%q: got %q, %v; want %q, a file: %v", c.text, got, err, c.want, c.isFile)
		}
	}
	for _, text := range []string{"", "Debian:12", "debian 12", "debian@sha256:12", "library://alpine", "https://example.org/a.sif", "./" + strings.Repeat("a", 500)} {
		if got, err := ParseImage(text); err == nil || !strings.Contains(err.Error(), "write one like debian:12") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

// describeContainers returns a line for each job: its name, its image, and what it adds to that.
func describeContainers(jobs []Job) (lines []string) {
	for _, job := range jobs {
		words := slices.Concat([]string{job.Name, job.Image.GetReference()}, job.Spec.GetPackages(), job.Spec.GetProvision())
		if job.Image.GetMayEmulate() {
			words = append(words, "emulated")
		}
		lines = append(lines, strings.TrimSpace(strings.Join(words, " ")))
	}
	return lines
}

func TestImageKeysAndFlags(t *testing.T) {
	const full = "image: debian:12\npackages: zlib, bison\nprovision: [./top.sh]\n"
	for _, c := range []struct {
		text      string
		overrides *kilnv1.Overrides
		want      []string
	}{
		{text: "image: debian:12", want: []string{"default debian:12"}},
		{text: "image: none", want: []string{"default"}},
		{text: "image: [none, debian:12]\nemulate: true", want: []string{"default+none", "default+debian-12 debian:12 emulated"}},
		{text: "image: [debian:12]\narch: [ppc64le]\ncompiler: [gcc]", want: []string{"default+ppc64le+debian-12+gcc debian:12"}},
		{text: "image: [nvcr.io/nvidia/cuda:12.4, ../images/my base.sif]",
			want: []string{"default+cuda-12.4 nvcr.io/nvidia/cuda:12.4", "default+my-base.sif ../images/my base.sif"}},
		{text: "image: [one/base:1, two/base:1]", want: []string{"default+one-base-1 one/base:1", "default+two-base-1 two/base:1"}},
		{text: "image: [debian" + someDigest + "]", want: []string{"default+debian-0123456789ab debian" + someDigest}},
		{text: full + "targets: {a: {packages: [flex, zlib]}, b: {image: alpine, provision: ./own.sh}, c: {image: none}}",
			want: []string{"a debian:12 bison flex zlib ./top.sh", "b alpine bison zlib ./own.sh", "c"}},
		{text: "image: alpine\npackages: [libstdc++-12-dev, 'gcc=4:12.*', 'perl(Data::Dumper)', '@development']",
			want: []string{"default alpine @development gcc=4:12.* libstdc++-12-dev perl(Data::Dumper)"}},
		{full, &kilnv1.Overrides{Images: []string{"none"}}, []string{"default"}},
		{full, &kilnv1.Overrides{Images: []string{"alpine", "docker://alpine"}, Packages: []string{"flex"}, Emulate: true},
			[]string{"default alpine bison flex zlib ./top.sh emulated"}},
		{"packages: [flex]", &kilnv1.Overrides{Images: []string{"alpine", "fedora"}}, []string{"default+alpine alpine flex", "default+fedora fedora flex"}},
	} {
		if diff := cmp.Diff(c.want, describeContainers(mustExpand(t, c.text, c.overrides))); diff != "" {
			t.Errorf("%s with %v: %s", c.text, c.overrides, diff)
		}
	}
}

func TestOnlyAJobInAnImageNeedsANodeThatRunsImages(t *testing.T) {
	for i, job := range mustExpand(t, "image: [none, alpine]", nil) {
		r := job.Requirements
		if want := i == 1; (job.Image != nil) != want || r.GetInImage() != want || slices.Contains(r.GetCapabilities(), kilnv1.CapImages) != want {
			t.Errorf("%s has the image %v, and needs %v", job.Name, job.Image, r)
		}
	}
}

func TestTheStepsOfTheImageComeFirst(t *testing.T) {
	job := mustExpand(t, "image: alpine\nsetup: [a]\nprovision: [b]\npackages: [c]\nsteps: [make]", nil)[0]
	if got, want := StepNames(job.Spec), []string{StepPackages, StepProvision, StepSetup, "make"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWrongImageKeysNameTheRemedy(t *testing.T) {
	for _, c := range []struct {
		text      string
		overrides *kilnv1.Overrides
		want      string
	}{
		{text: "image:\n- alpine\n- Debian", want: FileName + `:3: image: "Debian" is not an image`},
		{text: "image: {name: alpine}", want: "this is a map"},
		{text: "image: [alpine, docker://alpine]", want: `two jobs would be named "default+alpine"`},
		{text: "image: alpine\npackages: [--force]", want: FileName + `:2: packages: "--force" is not the name of a package`},
		{text: "image: alpine\npackages: ['a;b']", want: "put other commands under provision"},
		{text: "packages: [flex]", want: "target default: packages go into an image, never onto a node; add a line like 'image: debian:12'"},
		{text: "provision: [make]", want: "provision changes an image, never a node; add a line like"},
		{text: "image: [none, alpine]\npackages: [flex]", want: "never onto a node; give 'image: none' a target of its own"},
		{text: "image: alpine\ntargets: {a: {packages: [flex], image: none}}", want: "never onto a node"},
		{text: "image: [none, alpine]\nmodules: [gcc]", want: "load the image's own under setup"},
		{text: "image: alpine\npackages: [flex]\ncommands: {packages: make}", want: "give your command another name"},
		{"", &kilnv1.Overrides{Images: []string{"Debian"}}, `--image: "Debian" is not an image`},
		{"image: alpine", &kilnv1.Overrides{Packages: []string{"-y"}}, `--package: "-y" is not the name of a package`},
		{"image: alpine", &kilnv1.Overrides{Images: []string{"none"}, Packages: []string{"flex"}}, "never onto a node"},
	} {
		if _, err := expandText(c.text, c.overrides); !errtype.Is[*Error](err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v: got %v, want %q", c.text, c.overrides, err, c.want)
		}
	}
}
