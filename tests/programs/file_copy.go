// Computes and copies a file by turns, in several goroutines, and prints how many copies were
// whole. Each copy is a single system call, so that one that is cut short shows.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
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
	must(exec.Command("sleep", "0.2").Output())
	fmt.Println(whole.Load(), "whole")
}
