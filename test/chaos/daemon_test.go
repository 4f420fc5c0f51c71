package chaos

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
)

// daemon is the coordinator or an agent, through all of its restarts. One fault at a time uses it.
type daemon struct {
	lab       *lab
	name      string
	args, env []string

	process *os.Process
	exited  chan struct{}
	// doomed is the signal that it was sent to end it, if any.
	doomed atomic.Int32
}

func (d *daemon) logPath() string { return d.lab.path(d.name + ".log") }

func (d *daemon) start() error {
	log, err := os.OpenFile(d.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := d.lab.kiln(d.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, d.env...), log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	d.doomed.Store(0)
	d.lab.background.Go(func() {
		defer close(exited)
		err := cmd.Wait()
		if signal := syscall.Signal(d.doomed.Load()); signal == 0 || signal == syscall.SIGTERM && err != nil {
			d.lab.abort(fmt.Errorf("%s has ended with %v; see its log", d.name, cmd.ProcessState))
		}
	})
	return nil
}

func (d *daemon) signal(signal syscall.Signal) {
	_ = d.process.Signal(signal) // If it has ended, the run is broken off.
}

func (d *daemon) end(signal syscall.Signal) {
	d.doomed.Store(int32(signal))
	d.signal(signal)
	<-d.exited
}
