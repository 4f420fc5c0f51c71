package sandbox

import (
	"os"
	"slices"
)

// guardScript leaves a process in bwrap's group, which kills that group once descriptor 5 ends. --die-with-parent is not
// enough: the sandbox's init asks for its signal only after it has started the step, and misses a death before that.
const guardScript = `( (read -r _ <&5; kill -s KILL 0) >/dev/null 2>&1 3<&- 4>&- & ) && exec "$@" 5<&-`

// guard makes the sandbox end with the agent, however early the agent dies. The command must already have two extra files.
func (c *child) guard() error {
	held, lifeline, err := os.Pipe()
	c.lifeline, c.cmd.ExtraFiles = lifeline, append(c.cmd.ExtraFiles, held)
	c.cmd.Path, c.cmd.Args = "/bin/sh", slices.Concat([]string{"/bin/sh", "-c", guardScript, "kiln-guard"}, c.cmd.Args)
	return err
}
