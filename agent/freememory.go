package agent

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// quietFor is longer than the gap between queued jobs, which would only allocate the same memory again.
const quietFor = 3 * time.Second

// The timer is global because the process has one heap.
var shrinkTimer = sync.OnceValue(func() *time.Timer {
	return time.AfterFunc(quietFor, func() {
		runtime.GC() // Pooled coders outlive one collection.
		debug.FreeOSMemory()
	})
})

// freeMemoryWhenIdle gives the memory of ended jobs back to the node, which Go would take many minutes to do.
func freeMemoryWhenIdle() { shrinkTimer().Reset(quietFor) }
