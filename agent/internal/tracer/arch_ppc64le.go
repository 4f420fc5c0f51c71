package tracer

import "golang.org/x/sys/unix"

func callIn(r *unix.PtraceRegs) (number uint32, args [6]uint64) {
	return uint32(r.Gpr[0]), [6]uint64{r.Orig_gpr3, r.Gpr[4], r.Gpr[5], r.Gpr[6], r.Gpr[7], r.Gpr[8]}
}
