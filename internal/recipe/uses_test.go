package recipe

import (
	"testing"

	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

func TestCounterparts(t *testing.T) {
	jobsOf := func(text string) []Job {
		parsed, err := Parse(FileName, []byte(text), DefaultMaxBytes)
		if err != nil {
			t.Fatal(err)
		}
		jobs, err := parsed.Expand(&kilnv1.Project{System: Make}, nil, DefaultMaxJobs)
		if err != nil {
			t.Fatal(err)
		}
		return jobs
	}
	for _, c := range []struct{ user, used, want string }{
		{"targets: {b: }", "targets: {a: , b: }", "b"},
		{"targets: {b: }", "targets: {a: }", ""},
		{"targets: {b: {arch: ppc64le}}", "arch: [x86_64, ppc64le]", "default+ppc64le"},
		{"targets: {b: {arch: ppc64le}}", "targets: {b: {arch: x86_64}}", ""},
		{"sdks: {cuda: [13], doca: [2]}", "sdks: {cuda: [12, 13]}", "default+cuda-13"},
		{"sdks: {cuda: [13]}", "sdks: {cuda: [12]}", ""},
		{"sdks: {cuda: [13]}", "sdks: {cuda: '>=12'}", "default"},
		{"compiler: {clang: ['*']}", "compiler: [gcc, clang]", "default+clang"},
		{"image: debian:12", "image: [none, alpine, debian:12]", "default+debian-12"},
		{"", "image: [alpine, none]", "default+none"},
		{"image: debian:12", "image: alpine", "default"},
		{"image: [debian:12]", "image: [alpine, debian:13]", ""},
		{"image: [none]", "image: [alpine]", ""},
		{"image: [two/base:1]", "image: [one/base:1, two/base:1]", "default+two-base-1"},
		{"image: [../lib/b.sif]", "image: [a.sif, b.sif]", "default+b.sif"},
		{"{image: alpine, arch: ppc64le}", "{image: [fedora, alpine], arch: [x86_64, ppc64le]}", "default+ppc64le+alpine"},
	} {
		used, got := jobsOf(c.used), ""
		if i := Counterpart(jobsOf(c.user)[0], used); i >= 0 {
			got = used[i].Name
		}
		if got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.user, c.used, got, c.want)
		}
	}
}
