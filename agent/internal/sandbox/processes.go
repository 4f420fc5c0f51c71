package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/disk"
)

// running is what /proc says of a process.
type running struct {
	pid, parent int
	// depth counts from the children of the process that was asked about.
	depth    int
	state    byte
	cpu      time.Duration
	threads  int
	resident int64
}

// processTable has the children of each process.
type processTable map[int][]running

func readProcessTable() processTable {
	table := processTable{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := readProcess(pid); alive {
				table[p.parent] = append(table[p.parent], p)
			}
		}
	}
	return table
}

func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // The process may have ended.
	return data
}

func readProcess(pid int) (running, bool) {
	// "PID (NAME) STATE PARENT ...", where NAME can hold anything.
	const state, parent, userTicks, systemTicks, threads, residentPages, tick = 0, 1, 11, 12, 17, 21, 10 * time.Millisecond
	stat := procFile(pid, "stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= residentPages {
		return running{}, false
	}
	number := func(field int) int64 { n, _ := strconv.ParseInt(string(fields[field]), 10, 64); return n }
	return running{pid: pid, parent: int(number(parent)), state: fields[state][0], threads: int(number(threads)),
		cpu: time.Duration(number(userTicks)+number(systemTicks)) * tick, resident: number(residentPages) * int64(os.Getpagesize())}, true
}

// below returns the descendants of a process, each parent before its children.
func (t processTable) below(pid int) (found []running) {
	var add func(parent, depth int)
	add = func(parent, depth int) {
		children := t[parent]
		delete(t, parent) // The table is no snapshot, so a reused pid could close a loop.
		for _, child := range children {
			child.depth = depth
			found = append(found, child)
			add(child.pid, depth+1)
		}
	}
	add(pid, 0)
	return found
}

// processesOf returns a step's own processes.
// It omits bwrap and its init, and kiln's own processes, since ending those would kill the rest at once.
func (s *Sandbox) processesOf(c *child) (own []running) {
	for _, p := range readProcessTable().below(c.cmd.Process.Pid) {
		p.depth -= c.supervisors
		if p.depth >= 0 {
			own = append(own, p)
		}
	}
	return own
}

var stateWords = map[byte]string{'R': "running", 'S': "sleeping", 'D': "waiting for a device", 'T': "stopped", 't': "traced", 'Z': "ended"}

// describe draws processes as a tree, a line for each.
func describe(processes []running) []string {
	const maxLines, longestCommand, deepest = 40, 200, 20
	var lines []string
	for _, p := range processes[:min(len(processes), maxLines)] {
		lines = append(lines, fmt.Sprintf("%s%.*s (%s, %v of CPU)", strings.Repeat("  ", min(p.depth, deepest)), longestCommand, publicCommand(p.pid), stateWords[p.state], p.cpu))
	}
	if len(processes) > maxLines {
		lines = append(lines, fmt.Sprintf("and %d more", len(processes)-maxLines))
	}
	return lines
}

// publicCommand returns a process's program, and those of its arguments that name a file below its directory.
// Every viewer can read the result, and any other argument may hold a secret from the recipe's commands or env.
func publicCommand(pid int) string {
	const hidden, maxArguments = "...", 200
	arguments := strings.Split(strings.TrimSuffix(string(procFile(pid, "cmdline")), "\x00"), "\x00")
	program, _, _ := strings.Cut(arguments[0], " ") // A process can write its title over its arguments.
	if program == "" {
		program = strings.TrimSpace(string(procFile(pid, "comm")))
	}
	words := []string{filepath.Base(program)}
	for _, argument := range arguments[1:min(len(arguments), maxArguments)] {
		if !filepath.IsLocal(argument) {
			argument = hidden
		} else if _, err := disk.Lstat(fmt.Sprintf("/proc/%d/cwd/%s", pid, argument)); err != nil {
			argument = hidden
		}
		words = append(words, argument)
	}
	return strings.Join(slices.Compact(words), " ")
}
