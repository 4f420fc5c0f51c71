package tracer

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/agent/internal/seccomp"
)

// condition narrows a rule to the calls whose argument has some value. It sees the argument's low 32 bits.
type condition struct {
	arg   uint32
	test  uint16
	value uint32
	// unless inverts it.
	unless bool
}

func argIs(arg, value uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JEQ, value: value}
}

func argAtMost(arg, value uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JGT, value: value, unless: true}
}

func argHas(arg, bits uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JSET, value: bits}
}

func argLacks(arg, bits uint32) *condition {
	return &condition{arg: arg, test: unix.BPF_JSET, value: bits, unless: true}
}

// foreignCall marks the action for a call of another ABI, such as a 32-bit program's. Its number means something else.
const foreignCall = 1

// x32Bit is set in the numbers of x86's third ABI. No architecture has ordinary numbers that high.
const x32Bit = 0x40000000

// filterFor returns a program that answers the calls of rules with action, and allows all others.
func filterFor(rules map[uint32]rule, action uint32) []unix.SockFilter {
	stop, allow := seccomp.Answer(action), seccomp.Answer(unix.SECCOMP_RET_ALLOW)
	program := []unix.SockFilter{
		seccomp.Load(seccomp.ArchAt), seccomp.Jump(unix.BPF_JEQ, seccomp.NativeArch, 1, 0), seccomp.Answer(action | foreignCall),
		seccomp.Load(seccomp.NumberAt), seccomp.Jump(unix.BPF_JSET, x32Bit, 0, 1), seccomp.Answer(action | foreignCall),
	}
	for _, number := range slices.Sorted(maps.Keys(rules)) {
		body := []unix.SockFilter{stop}
		if c := rules[number].only; c != nil {
			body = []unix.SockFilter{seccomp.Load(seccomp.ArgAt(c.arg)), seccomp.Jump(c.test, c.value, 0, 1), stop, allow}
			if c.unless {
				body[2], body[3] = allow, stop
			}
		}
		program = append(append(program, seccomp.Jump(unix.BPF_JEQ, number, 0, uint8(len(body)))), body...)
	}
	return append(program, allow)
}
