package sandbox

// olderFakedCalls is empty: this architecture has only the calls that take a descriptor.
var olderFakedCalls []uint32
