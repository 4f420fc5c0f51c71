package tracer

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// call is a system call that is about to run. Each listener reuses one for all the calls that it handles.
type call struct {
	thread  int
	number  uint32
	args    [6]uint64
	foreign bool

	recorder *recorder
	process  *process
	memory   memory
}

// These say whether a call follows a symlink at the end of its path.
const (
	followLink = true
	keepLink   = false
)

func (c *call) linkMode(flagsArg int) bool { return c.args[flagsArg]&unix.AT_SYMLINK_NOFOLLOW == 0 }

// path returns an argument as an absolute path, or "" if the call names none.
func (c *call) path(arg int) string { return c.absolute(c.memory.text(c.args[arg])) }

func (c *call) absolute(path string) string {
	if path == "" || path[0] == '/' {
		return path
	}
	return joinTo(c.process.workingDir(c.thread), path)
}

// pathAt is like path, for an argument that is relative to the descriptor in another argument.
func (c *call) pathAt(dirArg, arg int) string {
	path := c.memory.text(c.args[arg])
	if path == "" || path[0] == '/' || int32(c.args[dirArg]) == unix.AT_FDCWD {
		return c.absolute(path)
	}
	return joinTo(c.file(dirArg), path)
}

// pathOrFile is like pathAt for a call's first two arguments, but an empty path means the descriptor itself.
func (c *call) pathOrFile() string {
	if path := c.pathAt(0, 1); path != "" {
		return path
	}
	return c.file(0)
}

// file returns the path of the descriptor in an argument, or "" for a pipe or a file that was removed.
func (c *call) file(arg int) string {
	if path := procLink(c.thread, "fd/"+strconv.Itoa(int(int32(c.args[arg])))); strings.HasPrefix(path, "/") && !strings.HasSuffix(path, " (deleted)") {
		return path
	}
	return ""
}

func joinTo(dir, path string) string {
	if dir == "" {
		return ""
	}
	return dir + "/" + path
}

func procLink(thread int, name string) string {
	target, _ := os.Readlink("/proc/" + strconv.Itoa(thread) + "/" + name) // Then the call fails too.
	return target
}

func (c *call) incomplete(what string) {
	c.recorder.giveUp(c.process.program + " " + what)
}

func (c *call) setUpRing() {
	// These programs use libuv, which sets up a ring for its event loop but sends no file operation through it.
	if c.process.program != "cmake" && c.process.program != "ctest" {
		c.incomplete("used io_uring")
	}
}

func (c *call) print() {
	const stdout, longestLine, maxKept = 1, 1024, 1 << 20
	if c.args[0] == stdout && c.args[2] > longestLine { // That is data.
		return
	}
	text := c.memory.bytes(c.args[1], int(min(c.args[2], maxKept)))
	if c.args[0] == stdout && !bytes.Contains(bytes.ToLower(text), []byte("warning")) {
		return
	}
	c.recorder.update(c.process, func(command *command) {
		command.Printed = append(command.Printed, text[:min(len(text), maxKept-len(command.Printed))]...)
	})
}

func (c *call) socketAddress() (family uint16, rest []byte) {
	address := c.memory.bytes(c.args[1], int(min(c.args[2], unix.SizeofSockaddrUnix)))
	if len(address) < 2 {
		return unix.AF_UNSPEC, nil
	}
	return binary.NativeEndian.Uint16(address), address[2:]
}

func (c *call) connect() {
	if family, _ := c.socketAddress(); family == unix.AF_INET || family == unix.AF_INET6 {
		c.recorder.update(c.process, func(command *command) { command.Untracked = c.process.program + ": it uses the network" })
	}
}

func (c *call) bind() {
	if family, name := c.socketAddress(); family == unix.AF_UNIX {
		name, _, _ = bytes.Cut(name, []byte{0})
		c.create(c.absolute(string(name)))
	}
}

// debug ends a step that needs ptrace for itself: a process can have only one tracer.
func (c *call) debug() {
	c.recorder.disturb(c.process.program + " uses ptrace")
	c.recorder.wantsDebugger.Store(true)
}

// A signal can interrupt a call that waits for the tracer, and it then fails with EINTR unless the handler
// has SA_RESTART. Untraced, a call on a file never does. The next two functions deal with that.

// handleChildren adds SA_RESTART to dash's handler of SIGCHLD. Without it, the end of a pipeline's first
// command can make dash's search for the second skip a directory. dash waits in sigsuspend, which is never restarted.
func (c *call) handleChildren() {
	const flagsAt, saRestart = 8, 0x10000000
	if action := c.args[1]; action != 0 && c.process.isDash {
		c.memory.setWord(action+flagsAt, c.memory.word(action+flagsAt)|saRestart)
	}
}

// setTimer notes a timer that fires again and again. Both kinds of setting start with the interval.
func (c *call) setTimer(setting uint64) {
	if c.memory.word(setting) != 0 || c.memory.word(setting+8) != 0 {
		c.recorder.disturb(c.process.program + " uses an interval timer")
	}
}
