package tracer

import (
	"maps"

	"golang.org/x/sys/unix"
)

// rule says what a system call means.
type rule struct {
	// only, if set, limits the rule to some calls of this number. The others are not traced.
	only *condition
	note func(*call)
}

func rulesFor(options Options) map[uint32]rule {
	rules := fileRules()
	maps.Copy(rules, olderRules())
	for number, what := range map[uint32]string{
		unix.SYS_CHROOT: "chroot", unix.SYS_PIVOT_ROOT: "pivot_root", unix.SYS_MOUNT: "mount", unix.SYS_MOVE_MOUNT: "mount",
		unix.SYS_SETNS: "setns", unix.SYS_OPEN_BY_HANDLE_AT: "file handles",
	} {
		rules[number] = rule{note: func(c *call) { c.incomplete("used " + what) }}
	}
	rules[unix.SYS_IO_URING_SETUP] = rule{note: (*call).setUpRing}
	rules[unix.SYS_EXIT_GROUP] = rule{note: (*call).exit}
	if options.Warnings {
		rules[unix.SYS_WRITE] = rule{only: argAtMost(0, 2), note: (*call).print}
	}
	if options.Network {
		rules[unix.SYS_CONNECT] = rule{note: (*call).connect}
	}
	if options.Method == Ptrace {
		rules[unix.SYS_PTRACE] = rule{note: (*call).debug}
		rules[unix.SYS_CLONE] = rule{only: argHas(0, unix.CLONE_UNTRACED), note: (*call).debug} // LeakSanitizer starts so.
	} else {
		rules[unix.SYS_RT_SIGACTION] = rule{only: argIs(0, uint32(unix.SIGCHLD)), note: (*call).handleChildren}
		rules[unix.SYS_SETITIMER] = rule{note: func(c *call) { c.setTimer(c.args[1]) }}
		rules[unix.SYS_TIMER_SETTIME] = rule{note: func(c *call) { c.setTimer(c.args[2]) }}
	}
	return rules
}

func fileRules() map[uint32]rule {
	return map[uint32]rule{
		unix.SYS_OPENAT:  {note: func(c *call) { c.open(c.pathAt(0, 1), c.args[2]) }},
		unix.SYS_OPENAT2: {note: func(c *call) { c.open(c.pathAt(0, 1), c.memory.word(c.args[2])) }},
		// With AT_EMPTY_PATH these two are glibc's fstat, of a file that was noted when it was opened.
		unix.SYS_NEWFSTATAT: {only: argLacks(3, unix.AT_EMPTY_PATH), note: func(c *call) { c.stat(c.pathAt(0, 1), c.linkMode(3)) }},
		unix.SYS_STATX:      {only: argLacks(2, unix.AT_EMPTY_PATH), note: func(c *call) { c.stat(c.pathAt(0, 1), c.linkMode(2)) }},
		unix.SYS_FACCESSAT:  {note: func(c *call) { c.look(c.pathAt(0, 1), followLink) }},
		unix.SYS_FACCESSAT2: {note: func(c *call) { c.look(c.pathAt(0, 1), c.linkMode(3)) }},
		unix.SYS_READLINKAT: {note: func(c *call) { c.look(c.pathAt(0, 1), keepLink) }},
		unix.SYS_GETDENTS64: {note: (*call).list},
		unix.SYS_CHDIR:      {note: func(c *call) { c.chdir(c.path(0)) }},
		unix.SYS_FCHDIR:     {note: func(c *call) { c.chdir("") }},
		unix.SYS_EXECVE:     {note: func(c *call) { c.exec(c.path(0), c.args[1], c.args[2]) }},
		unix.SYS_EXECVEAT:   {note: func(c *call) { c.exec(c.pathOrFile(), c.args[2], c.args[3]) }},
		unix.SYS_MKDIRAT:    {note: func(c *call) { c.mkdir(c.pathAt(0, 1)) }},
		unix.SYS_MKNODAT:    {note: func(c *call) { c.create(c.pathAt(0, 1)) }},
		unix.SYS_SYMLINKAT:  {note: func(c *call) { c.create(c.pathAt(1, 2)) }},
		unix.SYS_LINKAT:     {note: func(c *call) { c.link(c.pathOrFile(), c.pathAt(2, 3), c.args[4]&unix.AT_SYMLINK_FOLLOW != 0) }},
		unix.SYS_RENAMEAT:   {note: func(c *call) { c.rename(c.pathAt(0, 1), c.pathAt(2, 3), 0) }},
		unix.SYS_RENAMEAT2:  {note: func(c *call) { c.rename(c.pathAt(0, 1), c.pathAt(2, 3), c.args[4]) }},
		unix.SYS_UNLINKAT:   {note: func(c *call) { c.remove(c.pathAt(0, 1)) }},
		unix.SYS_TRUNCATE:   {note: func(c *call) { c.alter(c.path(0), followLink) }},
		unix.SYS_FCHMOD:     {note: func(c *call) { c.alter(c.file(0), keepLink) }},
		unix.SYS_FCHMODAT:   {note: func(c *call) { c.alter(c.pathAt(0, 1), followLink) }},
		unix.SYS_FCHMODAT2:  {note: func(c *call) { c.alter(c.pathOrFile(), c.linkMode(3)) }},
		unix.SYS_UTIMENSAT:  {note: func(c *call) { c.alter(c.pathOrFile(), c.linkMode(3)) }},
		unix.SYS_BIND:       {note: (*call).bind},
	}
}
