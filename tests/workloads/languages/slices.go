// Go's globals, slices and results in registers. Every loop has 1000 turns.
package main

import "sync"

type particle struct {
	x, vx   float64
	history [14]float64
}

type counter struct {
	hits int64
	lock sync.Mutex
}

var all []particle
var total counter

//go:noinline
func fill(particles []particle) {
	for i := range particles {
		particles[i].vx = 1
	}
}

//go:noinline
func nth(i int) *particle { return &all[i] }

//go:noinline
func throughResult() {
	for i := range all {
		nth(i).x = 1
	}
}

//go:noinline
func count() {
	for range all {
		total.lock.Lock()
		total.hits++
		total.lock.Unlock()
	}
}

// Only the allocator's argument tells this one's type.
//
//go:noinline
func local() float64 {
	own := make([]particle, 1000)
	for i := range own {
		own[i*7%len(all)].vx = nth(i).x
	}
	return own[5].vx
}

func main() {
	all = make([]particle, 1000)
	local()
	fill(all)
	throughResult()
	count()
}
