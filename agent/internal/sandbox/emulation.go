package sandbox

import (
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/spawn"
)

// The kernel hands a foreign program to qemu-user if binfmt_misc has a handler for it. From Linux 6.7 on, a user namespace can
// have handlers of its own. So this program runs again in such a namespace, registers one, and then becomes the sandbox.
const (
	binfmtName = "kiln-binfmt"
	binfmtDir  = "/proc/sys/fs/binfmt_misc"
)

var elfMachines = map[string]elf.Machine{"x86_64": elf.EM_X86_64, "ppc64le": elf.EM_PPC64, "aarch64": elf.EM_AARCH64}

// This happens in init and not in main, since any program may embed an agent.
func init() {
	if len(os.Args) > 2 && os.Args[0] == binfmtName {
		err := register(os.Args[1])
		if err == nil {
			err = syscall.Exec(os.Args[2], os.Args[2:], nil)
		}
		fmt.Fprintln(os.Stderr, "kiln: cannot start the emulator:", err)
		syscall.Exit(spawn.CannotStart)
	}
}

func register(handler string) error {
	if err := unix.Mount("none", binfmtDir, "binfmt_misc", 0, ""); err != nil {
		return err
	}
	return os.WriteFile(binfmtDir+"/register", []byte(handler), 0)
}

// handlerFor matches the header of a 64-bit, little-endian program or library. With F the kernel opens qemu at once, so
// no image needs a copy. With P a program keeps its argv[0].
func handlerFor(arch, qemu string) string {
	magic := `\x7fELF\x02\x01\x01` + strings.Repeat(`\x00`, 9) + fmt.Sprintf(`\x02\x00\x%02x\x00`, int(elfMachines[arch]))
	mask := strings.Repeat(`\xff`, 7) + `\x00` + strings.Repeat(`\xff`, 8) + `\xfe\xff\xff\xff`
	return "|kiln|M||" + magic + "|" + mask + "|" + qemu + "|FP"
}

// FindEmulators returns the architectures, other than the node's own, that processes in an image can be of.
// It must be called once, before any such process starts.
func (s *Sandbox) FindEmulators(ctx context.Context, ownArch string) []string {
	s.handlers = map[string]string{}
	for arch := range elfMachines {
		if arch == ownArch || !s.Enabled() {
			continue
		}
		if qemu := staticQemu(arch); qemu != "" {
			s.handlers[arch] = handlerFor(arch, qemu)
			if s.try(ctx, Process{Emulate: arch}) == nil {
				continue
			}
		}
		delete(s.handlers, arch)
		if nodeHasHandler(arch) {
			s.handlers[arch] = ""
		}
	}
	return slices.Sorted(maps.Keys(s.handlers))
}

// staticQemu returns a qemu-user that needs no library, since an image of another architecture has none for it.
func staticQemu(arch string) string {
	for _, name := range []string{"qemu-" + arch + "-static", "qemu-" + arch} {
		if path, err := exec.LookPath(name); err == nil && interpreterOf(path) == "" {
			return path
		}
	}
	return ""
}

// nodeHasHandler reports whether the node's admin has registered a qemu-user that works in any root.
func nodeHasHandler(arch string) bool {
	text, _ := os.ReadFile(binfmtDir + "/qemu-" + arch)
	_, rest, _ := strings.Cut(string(text), "\nflags: ")
	flags, _, _ := strings.Cut(rest, "\n")
	return strings.HasPrefix(string(text), "enabled") && strings.Contains(flags, "F")
}

// emulate starts the command as the root of a user namespace that has a handler.
func (c *child) emulate(handler string) {
	attributes := c.cmd.SysProcAttr
	attributes.Cloneflags |= syscall.CLONE_NEWUSER
	if attributes.Unshareflags == 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWNS
	}
	attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	c.cmd.Path, c.cmd.Args = "/proc/self/exe", append([]string{binfmtName, handler}, c.cmd.Args...)
}

// ownUserOptions turn the root of that namespace back into the agent's user.
func ownUserOptions() []string {
	return []string{"--unshare-user", "--uid", strconv.Itoa(os.Getuid()), "--gid", strconv.Itoa(os.Getgid())}
}
