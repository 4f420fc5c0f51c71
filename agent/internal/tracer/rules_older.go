//go:build amd64 || ppc64le

package tracer

import "golang.org/x/sys/unix"

// olderRules are for the calls that take a path alone.
func olderRules() map[uint32]rule {
	return map[uint32]rule{
		unix.SYS_OPEN:      {note: func(c *call) { c.open(c.path(0), c.args[1]) }},
		unix.SYS_CREAT:     {note: func(c *call) { c.open(c.path(0), unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC) }},
		unix.SYS_STAT:      {note: func(c *call) { c.stat(c.path(0), followLink) }},
		unix.SYS_LSTAT:     {note: func(c *call) { c.stat(c.path(0), keepLink) }},
		unix.SYS_ACCESS:    {note: func(c *call) { c.look(c.path(0), followLink) }},
		unix.SYS_READLINK:  {note: func(c *call) { c.look(c.path(0), keepLink) }},
		unix.SYS_GETDENTS:  {note: (*call).list},
		unix.SYS_MKDIR:     {note: func(c *call) { c.mkdir(c.path(0)) }},
		unix.SYS_MKNOD:     {note: func(c *call) { c.create(c.path(0)) }},
		unix.SYS_SYMLINK:   {note: func(c *call) { c.create(c.path(1)) }},
		unix.SYS_LINK:      {note: func(c *call) { c.link(c.path(0), c.path(1), keepLink) }},
		unix.SYS_RENAME:    {note: func(c *call) { c.rename(c.path(0), c.path(1), 0) }},
		unix.SYS_UNLINK:    {note: func(c *call) { c.remove(c.path(0)) }},
		unix.SYS_RMDIR:     {note: func(c *call) { c.remove(c.path(0)) }},
		unix.SYS_CHMOD:     {note: func(c *call) { c.alter(c.path(0), followLink) }},
		unix.SYS_UTIME:     {note: func(c *call) { c.alter(c.path(0), followLink) }},
		unix.SYS_UTIMES:    {note: func(c *call) { c.alter(c.path(0), followLink) }},
		unix.SYS_FUTIMESAT: {note: func(c *call) { c.alter(c.pathAt(0, 1), followLink) }},
	}
}
