package tracer

import "golang.org/x/sys/unix"

func callIn(r *unix.PtraceRegs) (number uint32, args [6]uint64) {
	return uint32(r.Regs[8]), [6]uint64(r.Regs[:6])
}

// olderRules is empty: this architecture has only the calls that take a directory's descriptor.
func olderRules() map[uint32]rule { return nil }
