package sandbox

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// copyOutput passes the output on until its end, and reports each long silence: at first after s.Silence, then ever less often.
func (s *Sandbox) copyOutput(c *child, p Process) error {
	// Large reads keep a process that prints fast from waking the agent and the coordinator often.
	buffer := make([]byte, 256<<10)
	if pipe, err := c.output.SyscallConn(); err == nil {
		_ = pipe.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, len(buffer)) }) // The usual size works too.
	}
	for heard, patience := time.Now(), s.Silence; ; {
		if p.Silent != nil && patience > 0 {
			_ = c.output.SetReadDeadline(heard.Add(patience))
		}
		n, err := c.output.Read(buffer)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			p.Silent(patience, describe(s.processesOf(c)))
			patience *= 2
		case errors.Is(err, io.EOF), errors.Is(err, os.ErrClosed):
			return nil
		case err != nil:
			return err
		default:
			if _, err := p.Output.Write(buffer[:n]); err != nil {
				return err
			}
			heard, patience = time.Now(), s.Silence
		}
	}
}
