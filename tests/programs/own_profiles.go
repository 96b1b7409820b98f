// Computes, allocates, blocks and contends, and writes Go's own profile of each.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var sink uint64
var kept [][]byte

func stir(x uint64) uint64 { return (x*x + 12345) ^ (x >> 7) }

//go:noinline
func spin(steps int) {
	x := sink
	for i := 0; i < steps; i++ {
		x = stir(stir(x))
	}
	sink = x
}

//go:noinline
func keep() {
	for i := 0; i < 300; i++ {
		kept = append(kept, make([]byte, 1<<16))
	}
}

//go:noinline
func churn() {
	for i := 0; i < 2000; i++ {
		kept[0] = make([]byte, 1<<15)
	}
}

//go:noinline
func awaitReply() {
	reply := make(chan int)
	go func() { time.Sleep(120 * time.Millisecond); reply <- 1 }()
	<-reply
}

//go:noinline
func holdLock(lock *sync.Mutex) {
	time.Sleep(60 * time.Millisecond)
	lock.Unlock()
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu"))
	pprof.Do(context.Background(), pprof.Labels("route", "/search"), func(context.Context) { spin(150e6) })
	pprof.Do(context.Background(), pprof.Labels("route", "/login"), func(context.Context) { spin(50e6) })
	pprof.StopCPUProfile()
	keep()
	churn()
	awaitReply()
	var lock sync.Mutex
	lock.Lock()
	go holdLock(&lock)
	lock.Lock()
	runtime.GC()
	for _, name := range []string{"heap", "block", "mutex", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
	pprof.Lookup("heap").WriteTo(create("text"), 1)
}
