// Computes, installs a seccomp filter for all threads that kills for calls that only a profiler
// would make, and computes again.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"
)

//go:noinline
func compute(x uint64) uint64 {
	for step := 0; step < 300000000; step++ {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

func main() {
	const loadNumber, ifEqual, ret, allow, kill = 0x20, 0x15, 6, 0x7fff0000, 0x80000000
	const noNewPrivileges = 38
	processVMReadv, seccomp := uint32(310), uintptr(317)
	if runtime.GOARCH == "arm64" {
		processVMReadv, seccomp = 270, 277
	}
	code := []syscall.SockFilter{
		{Code: loadNumber},
		{Code: ifEqual, Jt: 3, K: processVMReadv},
		{Code: ifEqual, Jt: 2, K: syscall.SYS_SHMDT},
		{Code: ifEqual, Jt: 1, K: syscall.SYS_TIMER_DELETE},
		{Code: ret, K: allow},
		{Code: ret, K: kill},
	}
	filter := syscall.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	runtime.LockOSThread()
	compute(1)
	syscall.RawSyscall(syscall.SYS_PRCTL, noNewPrivileges, 1, 0)
	_, _, errno := syscall.Syscall(seccomp, 1, 1, uintptr(unsafe.Pointer(&filter)))
	compute(2)
	fmt.Println(int(errno))
}
