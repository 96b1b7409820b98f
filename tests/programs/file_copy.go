// Computes and copies a file by turns, in several goroutines, and prints how many copies were
// whole. Each copy is a single system call, so that one that is cut short shows.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

const size = 8 << 20

//go:noinline
func compute(x uint64) uint64 {
	for step := 0; step < 10000000; step++ {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func isPolled() bool {
	timers, err := os.ReadFile("/proc/self/timers")
	return err != nil || strings.Contains(string(timers), fmt.Sprintf("/tid.%d\n", syscall.Gettid()))
}

func main() {
	debug.SetGCPercent(-1)
	source := must(os.Create("source"))
	must(source.Write(make([]byte, size)))
	var whole atomic.Int32
	var group sync.WaitGroup
	for worker := 0; worker < 2; worker++ {
		group.Add(1)
		target := must(os.Create(fmt.Sprint("copy-", worker)))
		go func() {
			defer group.Done()
			for round := 0; round < 20 && compute(1) != 0; round++ {
				offset := must(target.Seek(0, 0))
				if must(syscall.Sendfile(int(target.Fd()), int(source.Fd()), &offset, size)) == size {
					whole.Add(1)
				}
			}
		}()
	}
	group.Wait()
	// On a busy machine, the polling sampler may not have reached any thread yet.
	runtime.LockOSThread()
	for turn := 0; turn < 250 && !isPolled(); turn++ {
		compute(1)
	}
	compute(compute(compute(1)))
	must(exec.Command("sleep", "0.2").Output())
	fmt.Println(whole.Load(), "whole")
}
