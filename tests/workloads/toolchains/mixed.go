// Go calls C, which calls Go, nine times. Some parameters have no name.
package main

/*
extern void callback(void);
static __attribute__((noinline)) int in_c(int n) { callback(); return n + 1; }
*/
import "C"

type table struct{}

var sink int

//export callback
//go:noinline
func callback() { sink++ }

//go:noinline
func inGo(n int) int { return int(C.in_c(C.int(n))) }

//go:noinline
func second(_ int, kept int) int { return kept + 1 }

//go:noinline
func (*table) find(key int) int { return key + 2 }

func main() {
	for i := 0; i < 9; i++ {
		sink += inGo(i)
	}
	sink += second(5, 60) + new(table).find(700)
}
