package slurm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pool.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

const twoOffers = `account: lab
time: 1-02:00:30
labels: {site: east}
offers:
  gpu:
    partition: gpu
    gres: tmp:10G,gpu:a100:2
    memory: 64G
    sdks: {cuda: [12.10, 13]}
    labels: {fast: 1}
    sbatch: --exclusive --reservation 'a b'
  cpu:
`

func TestOffersAreLaidOverTheTopLevel(t *testing.T) {
	for _, text := range []string{twoOffers, "\ufeff" + strings.ReplaceAll(twoOffers, "\n", "\r\n")} {
		config, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		gpu, cpu := config.offers[0], config.offers[1]
		want := []string{"--nodes=1", "--ntasks=1", "--time=1561", "--partition=gpu", "--gres=tmp:10G,gpu:a100:2", "--account=lab", "--mem=65536M", "--exclusive", "--reservation", "a b"}
		if got := gpu.request(1); !slices.Equal(got, want) {
			t.Errorf("sbatch gets %q, want %q", got, want)
		}
		machine := gpu.declaration().GetMachine()
		if len(machine.GetGpus()) != 2 || machine.GetGpus()[0].GetModel() != "a100" || machine.GetSdks()[0].GetVersion() != "12.10" || len(machine.GetLabels()) != 2 {
			t.Errorf("the first offer is %v", machine)
		}
		if machine := cpu.declaration().GetMachine(); len(machine.GetGpus()) > 0 || len(machine.GetLabels()) != 1 || cpu.account != "lab" {
			t.Errorf("the second offer is %v", machine)
		}
	}
}

func TestGPUsFollowFromGres(t *testing.T) {
	for gres, want := range map[string]int{"gpu": 1, "gpu:4": 4, "gpu:v100": 1, "gpu:v100:3,mps:1": 3, "gpumem:4": 0} {
		config, err := load(t, "offers: {x: {gres: '"+gres+"'}}")
		if err != nil {
			t.Fatal(err)
		}
		if got := len(config.offers[0].declaration().GetMachine().GetGpus()); got != want {
			t.Errorf("%s has %d GPUs, want %d", gres, got, want)
		}
	}
}

func TestWrongFilesGetLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "offers nothing",
		"- cpu":                               ":1: a map is due",
		"offers:\n  a:\n  a:":                 `:3: "a" is set twice`,
		"offers:\n  a:\n    time: 60":         ":3: time: give a time with its unit",
		"offers:\n  a:\n    memory: 16":       ":3: memory: give a size",
		"offers:\n  a:\n    max: 0":           ":3: max: give a number",
		"offers:\n  a:\n    labels: [x]":      ":3: labels cannot take this value",
		"offers:\n  a:\n    total: 3":         `:3: unknown key "total"`,
		"offers:\n  a/b:":                     ":2: offer a/b:",
		"offers:\n  a: {time: 5m, drain: 5m}": ":2: offer a: drain must be shorter",
		"offers:\n  a: {gpus: 'a:b'}":         "not a number of GPUs",
		"offers:\n  a: {arch: ppc64le}\n  b: {arch: arm64}": "set kiln to the path of one that can",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheFileOfTheManualIsValid(t *testing.T) {
	manual, err := os.ReadFile("../../docs/slurm.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if _, err := load(t, example); err != nil {
		t.Error(err)
	}
	for key := range new(offer).keys() {
		if !strings.Contains(string(manual), "`"+key+"`") {
			t.Errorf("the manual lacks the key %s", key)
		}
	}
}
