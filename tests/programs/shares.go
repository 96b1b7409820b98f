// Spends 60, 30 and 10% of its time under three functions.
package main

import (
	"syscall"
	"unsafe"
)

var sink uint64

func cpuTimeNs() int64 {
	const clockOfProcess = 2
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockOfProcess, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func stir(x uint64) uint64 { return (x*x + 12345) ^ (x >> 7) }

//go:noinline
func spin(ms int64) {
	x := sink
	end := cpuTimeNs() + ms*1000000
	// On a busy machine, to read the clock often would end its turns between two ticks.
	for leftNs := ms * 1000000; leftNs > 0; leftNs = end - cpuTimeNs() {
		for i := leftNs/10 + 50000; i > 0; i-- {
			x = stir(stir(x))
		}
	}
	sink = x
}

//go:noinline
func share60() {
	spin(900)
}

//go:noinline
func share30() {
	spin(450)
}

//go:noinline
func share10() {
	spin(150)
}

func main() {
	spin(200) // the polling sampler needs a moment to enter a static program
	share60()
	share30()
	share10()
}
