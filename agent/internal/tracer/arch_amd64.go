package tracer

import "golang.org/x/sys/unix"

func callIn(r *unix.PtraceRegs) (number uint32, args [6]uint64) {
	return uint32(r.Orig_rax), [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}
}
