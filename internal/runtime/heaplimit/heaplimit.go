// Package heaplimit keeps the process within the memory that its apps were given.
//
// By default Go lets the heap grow to twice what is live. Most of what weir keeps
// is blocks without pointers, which cost the collector next to nothing, so it can
// run sooner. A fixed limit would make it run continuously once the rest of the
// program outgrew the budget, so the limit gives way.
package heaplimit

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// outsideRuntime is the percentage of a budget that is left for the program's
	// code, and for the collector's overshoot.
	outsideRuntime = 10

	// leastHeadroom is the percentage by which the heap may always outgrow what is live.
	leastHeadroom = 30

	// scannedHeadroom is the room that it gets for each byte with pointers, as those
	// are what a collection costs.
	scannedHeadroom = 2

	// mostForSpeed is the percentage of the budgets up to which it gets that room, while what
	// is live is within them. A container is sized for half as much again as the budgets.
	mostForSpeed = 120
)

var process struct {
	sync.Mutex
	budgets  int64
	limit    int64 // as last set here, or 0
	watching bool  // a call to collected is due
}

// Hold adds a budget to the runtime's memory limit until release is called. It
// leaves alone a limit that GOMEMLIMIT or the program has set.
func Hold(budget int64) (release func()) {
	change := func(by int64) {
		process.Lock()
		defer process.Unlock()
		process.budgets += by
		adjust()
	}
	change(budget)
	return func() { change(-budget) }
}

func adjust() {
	p := &process
	if now := debug.SetMemoryLimit(-1); os.Getenv("GOMEMLIMIT") != "" || now != math.MaxInt64 && now != p.limit {
		return
	}
	if p.budgets == 0 {
		p.limit = 0
		debug.SetMemoryLimit(math.MaxInt64)
		return
	}
	p.limit = max(p.budgets/100*(100-outsideRuntime), needed(p.budgets))
	debug.SetMemoryLimit(p.limit)
	if !p.watching {
		p.watching = true
		runtime.AddCleanup(new([32]byte), func(struct{}) { collected() }, struct{}{})
	}
}

func collected() {
	process.Lock()
	defer process.Unlock()
	process.watching = false
	adjust()
}

// needed returns the lowest limit that leaves the heap its headroom.
func needed(budgets int64) int64 {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/scan/heap:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	overhead := bytes(1) - bytes(2) - bytes(3) - bytes(4) // stacks, metadata and slack within spans
	live, scanned := bytes(0), bytes(5)
	roomy := overhead + live + min(live, scannedHeadroom*scanned)
	if live <= budgets {
		roomy = min(roomy, budgets/100*mostForSpeed)
	}
	return max(overhead+live+live/100*leastHeadroom, roomy)
}
