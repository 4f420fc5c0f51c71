package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kiln/kiln/agent/internal/probe"
	"github.com/kiln/kiln/internal/recipe"
	"github.com/kiln/kiln/internal/recipe/compiler"
	kilnv1 "github.com/kiln/kiln/proto/kiln/v1"
)

// offer is a kind of node: how to ask Slurm for one, what it has, and how to run an agent there.
type offer struct {
	name string

	partition, constraint, gres, account, qos string
	time                                      period
	cpus                                      count
	memory                                    size
	sbatch                                    words

	arch, os, gpus  string
	rdma            bool
	labels          map[string]string
	sdks, compilers map[string]list

	slots, max  count
	idle, drain period
	kiln, data  string
	setup       list
	agent       words
}

func (o *offer) keys() fields {
	return fields{
		"partition": &o.partition, "constraint": &o.constraint, "gres": &o.gres, "account": &o.account, "qos": &o.qos,
		"time": &o.time, "cpus": &o.cpus, "memory": &o.memory, "sbatch": &o.sbatch,
		"arch": &o.arch, "os": &o.os, "gpus": &o.gpus, "rdma": &o.rdma, "labels": &o.labels, "sdks": &o.sdks, "compilers": &o.compilers,
		"slots": &o.slots, "max": &o.max, "idle": &o.idle, "drain": &o.drain, "kiln": &o.kiln, "data": &o.data, "setup": &o.setup, "agent": &o.agent,
	}
}

// named returns a copy of the offer under a name. The copy has its own maps, so more keys can be read into it.
func (o *offer) named(name string) *offer {
	named := *o
	named.name, named.labels, named.sdks, named.compilers = name, maps.Clone(o.labels), maps.Clone(o.sdks), maps.Clone(o.compilers)
	return &named
}

var (
	gpusInGres = regexp.MustCompile(`(?:^|,)(?:gres[/:])?gpu(?::([^,]+))?(?:,|$)`)
	// gpuRequest is COUNT, MODEL or MODEL:COUNT.
	gpuRequest = regexp.MustCompile(`^(?:(\d{1,3})|([^:]+)(?::(\d{1,3}))?)$`)
)

// complete fills in the defaults, and checks what no single key can.
func (o *offer) complete() (err error) {
	o.time, o.idle = cmp.Or(o.time, period(time.Hour)), cmp.Or(o.idle, period(5*time.Minute))
	o.drain = cmp.Or(o.drain, min(o.time/4, period(15*time.Minute)))
	o.slots, o.max, o.data = cmp.Or(o.slots, 1), cmp.Or(o.max, 4), cmp.Or(o.data, "/tmp")
	if match := gpusInGres.FindStringSubmatch(o.gres); match != nil {
		o.gpus = cmp.Or(o.gpus, match[1], "1")
	}
	for family := range o.compilers {
		if compiler.ProgramOf(family) == "" {
			return fmt.Errorf("%q is not a family of compilers; use one of %s", family, strings.Join(compiler.Families(), ", "))
		}
	}
	here := probe.Local().Arch
	if o.arch, err = recipe.Arch(cmp.Or(o.arch, here)); err != nil {
		return err
	}
	switch {
	case o.drain >= o.time:
		return errors.New("drain must be shorter than time, or its nodes take no job")
	case o.gpus != "" && !gpuRequest.MatchString(o.gpus):
		return fmt.Errorf("%q is not a number of GPUs; write gpus: 2, or gpus: a100:2", o.gpus)
	case o.kiln == "" && o.arch != here:
		return fmt.Errorf("this kiln cannot run on %s; set kiln to the path of one that can", o.arch)
	case o.kiln == "":
		o.kiln, err = os.Executable()
	}
	return err
}

// declaration returns the offer as the coordinator gets it.
func (o *offer) declaration() *kilnv1.Offer {
	machine := &kilnv1.Machine{Arch: o.arch, Os: o.os, Cores: int32(o.cpus), MemoryBytes: int64(o.memory), Slots: int32(o.slots), Labels: o.labels}
	for _, name := range slices.Sorted(maps.Keys(o.sdks)) {
		for _, version := range o.sdks[name] {
			machine.Sdks = append(machine.Sdks, &kilnv1.Sdk{Name: strings.ToLower(name), Version: strings.TrimPrefix(version, "*")})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.compilers)) {
		for _, version := range o.compilers[name] {
			machine.Tools = append(machine.Tools, &kilnv1.Tool{Name: compiler.ProgramOf(name), Version: version})
		}
	}
	if match := gpuRequest.FindStringSubmatch(o.gpus); match != nil {
		gpus, _ := strconv.Atoi(cmp.Or(match[1], match[3], "1"))
		for i := range gpus {
			machine.Gpus = append(machine.Gpus, &kilnv1.Device{Id: fmt.Sprint("gpu", i), Model: match[2]})
		}
	}
	if slices.Contains(o.agent, "--no-sandbox") {
		machine.Unsandboxed = "the offer's agents are started with --no-sandbox"
	}
	if o.rdma {
		machine.RdmaDevices = []*kilnv1.Device{{Id: "rdma0"}}
	}
	return &kilnv1.Offer{Name: o.name, Machine: machine, MaxAllocations: int32(o.max),
		Idle: durationpb.New(time.Duration(o.idle)), Drain: durationpb.New(time.Duration(o.drain))}
}

// request returns sbatch's options for a number of nodes.
func (o *offer) request(nodes int) []string {
	minutes := (time.Duration(o.time) + time.Minute - 1) / time.Minute
	options := []string{fmt.Sprint("--nodes=", nodes), fmt.Sprint("--ntasks=", nodes), fmt.Sprintf("--time=%d", minutes)}
	for _, option := range [][2]string{{"partition", o.partition}, {"constraint", o.constraint}, {"gres", o.gres}, {"account", o.account}, {"qos", o.qos}} {
		if option[1] != "" {
			options = append(options, "--"+option[0]+"="+option[1])
		}
	}
	if o.cpus > 0 {
		options = append(options, fmt.Sprintf("--cpus-per-task=%d", o.cpus))
	}
	if o.memory > 0 {
		options = append(options, fmt.Sprintf("--mem=%dM", o.memory>>20))
	}
	return append(options, o.sbatch...)
}

// script returns the batch script, which starts an agent on each node. It names their tickets, and holds no secret.
func (o *offer) script(ticketFiles []string, flags ...string) string {
	command := append([]string{o.kiln, "agent", "--data", o.data, fmt.Sprintf("--slots=%d", o.slots)}, flags...)
	for _, key := range slices.Sorted(maps.Keys(o.labels)) {
		command = append(command, "--label", key+"="+o.labels[key])
	}
	lines := []string{"#!/bin/bash"}
	if len(o.setup) > 0 {
		lines = append(lines, defineModule)
	}
	lines = slices.Concat(lines, []string{"set -e"}, o.setup)
	start := "exec " + shellquote.Join(append(command, o.agent...)...) + " --ticket "
	if len(ticketFiles) == 1 {
		return strings.Join(append(lines, start+shellquote.Join(ticketFiles[0]), ""), "\n")
	}
	// An agent that is let go must not end the others. srun does not inherit --cpus-per-task in every version.
	each := strings.Join(append(lines, "tickets=("+shellquote.Join(ticketFiles...)+")", start+`"${tickets[SLURM_PROCID]}"`), "\n")
	return `#!/bin/bash
exec srun --ntasks-per-node=1 ${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK} --wait=0 --kill-on-bad-exit=0 --mpi=none /bin/bash -c ` + shellquote.Join(each) + "\n"
}

// defineModule is needed since `module` is a shell function, which a batch script does not inherit from the pool.
const defineModule = `for init in "${MODULESHOME:-/none}/init/bash" /etc/profile.d/{z00_lmod,lmod,modules}.sh /usr/share/{lmod/lmod,Modules,modules}/init/bash; do
	if ! declare -F module >/dev/null && [ -r "$init" ]; then . "$init"; fi
done`
