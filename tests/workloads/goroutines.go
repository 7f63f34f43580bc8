// Calls that grow their stack, change thread, and panic.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

type Pages []byte

//go:noinline
func grow(n int) int {
	var frame [256]int
	frame[n%256] = n
	if n == 0 {
		return 0
	}
	return grow(n-1) + frame[n%256]
}

// Its thread runs other goroutines in the middle of it.
//
//go:noinline
func wander() {
	runtime.Gosched()
	time.Sleep(2 * time.Millisecond)
}

//go:noinline
func (p *Pages) touch() {
	for i := 0; i < len(*p); i += 4096 {
		(*p)[i] = 1
	}
}

//go:noinline
func mayPanic(i int) {
	if i%10 == 0 {
		panic(i)
	}
}

//go:noinline
func describe(name string, scale float64, sizes []int, last int8) (int, error) {
	return len(name) + int(scale) + len(sizes) + int(last), nil
}

func try(i int) {
	defer func() { _ = recover() }()
	mayPanic(i)
}

// One call of 100 waits for 30 ms, for the goroutine that it asks.
//
//go:noinline
func answer(id int) {
	if id%100 == 99 {
		ask()
	}
}

//go:noinline
func ask() {
	reply := make(chan bool)
	go func() {
		time.Sleep(30 * time.Millisecond)
		reply <- true
	}()
	<-reply
}

func serve() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			for id := 0; id < 200; id++ {
				answer(id)
			}
			group.Done()
		}()
	}
	group.Wait()
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		serve()
		return
	}
	if len(os.Args) > 1 {
		_ = os.WriteFile("idle", nil, 0o600)
		time.Sleep(time.Hour)
	}
	var group sync.WaitGroup
	for i := 0; i < 20; i++ {
		group.Add(1)
		go func() {
			for j := 0; j < 10; j++ {
				wander()
			}
			group.Done()
		}()
	}
	group.Wait()
	for i := 0; i < 30; i++ {
		try(i)
		memory, _ := syscall.Mmap(-1, 0, 7*4096, 3, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		pages := Pages(memory)
		pages.touch()
	}
	_, _ = describe(fmt.Sprint("go", "pher"), 2, make([]int, 3), -1)
	fmt.Println(grow(40))
}
