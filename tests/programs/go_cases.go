// Usage: go_cases stall|allocate|call_c
package main

/*
__attribute__((noinline)) static unsigned long spin_in_c(unsigned long x) {
  for (int i = 0; i < 1000000; i++) x = (x ^ x >> 7) * 31 + 1;
  return x;
}
*/
import "C"

import (
	"os"
	"sync"
	"time"
)

type node struct{ next *node }

var end = time.Now().Add(time.Second)
var kept [1 << 19]*node

//go:noinline
func stall() {
	var lock sync.Mutex
	go func() {
		for {
			lock.Lock()
			time.Sleep(50 * time.Millisecond)
			lock.Unlock()
		}
	}()
	for time.Now().Before(end) {
		lock.Lock()
		lock.Unlock()
	}
}

//go:noinline
func allocate() {
	for time.Now().Before(end) {
		for i := range kept {
			kept[i] = &node{&node{}}
		}
	}
}

//go:noinline
func callC() {
	for x := C.ulong(1); time.Now().Before(end); {
		x = C.spin_in_c(x)
	}
}

func main() {
	map[string]func(){"stall": stall, "allocate": allocate, "call_c": callC}[os.Args[1]]()
}
