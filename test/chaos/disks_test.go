package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain runs the tests again in a mount namespace, where each daemon can have a disk of its own.
func TestMain(m *testing.M) {
	const mark = "KILN_TEST_IN_NAMESPACES"
	if os.Getenv(mark) != "" {
		os.Exit(m.Run())
	}
	args := []string{"unshare", "--mount"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	unshare, err := exec.LookPath(args[0])
	if err == nil {
		err = syscall.Exec(unshare, append(args, os.Args...), append(os.Environ(), mark+"=1"))
	}
	fmt.Fprintln(os.Stderr, "cannot make a mount namespace:", err)
	os.Exit(1)
}

func (l *lab) mountDisk(daemon string, mebibytes int) error {
	return errors.Join(os.Mkdir(l.path(daemon), 0o700), unix.Mount("tmpfs", l.path(daemon), "tmpfs", 0, fmt.Sprintf("size=%dm,mode=700", mebibytes)))
}

// fillDisk takes every free block of the victim's disk for a while, and those that come free meanwhile.
func fillDisk(l *lab, f fault) error {
	filler, err := unix.Open(l.path(f.victim), unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	const rounds = 4
	f.leases /= rounds
	for size, round := int64(0), 0; round < rounds; round++ {
		for piece := int64(64 << 20); piece >= 4096; {
			if unix.Fallocate(filler, 0, size, piece) == nil {
				size += piece
			} else {
				piece /= 2
			}
		}
		f.last(l)
	}
	return unix.Close(filler)
}
