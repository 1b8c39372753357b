package streams

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

const (
	defaultMemory = 512 << 20
	leastMemory   = 32 << 20
)

// shares divides the memory budget. They add up to three quarters of it, counting
// twice what can be both open and in flight; the garbage collector needs the rest.
type shares struct {
	stores int64 // committed rows and Pebble's cache
	open   int64 // work that is not sealed
	settle int64 // what settling adds to a commit
	owed   int64 // keys that wait to settle
	loan   int64 // what more they may take, out of the stores' share
	queues int64 // fetched input
	caches int64 // decoded values
}

func (c *Config) shares() shares {
	percent := c.Memory / 100
	const (
		largestCommit = 128 << 20 // must cross the network well within a transaction's timeout
		mostOwed      = 1 << 30   // a table finds its keys by 32-bit offsets
	)
	return shares{
		stores: 44 * percent, open: min(5*percent, largestCommit), settle: min(4*percent, largestCommit),
		owed: min(4*percent, mostOwed), loan: min(20*percent, mostOwed), queues: 4 * percent, caches: 4 * percent,
	}
}

// fetch returns the size of one. Small records take about ten times as much room in
// memory as on the wire.
func (s shares) fetch() int64 { return min(s.queues/16, 16<<20) }

// full reports whether the tasks must commit before they take more input. Owed keys
// count as open work once they have outgrown all that they may take.
func (in *instance) full() bool {
	return in.openBytes.Load()+max(0, in.owedExcess()) >= in.openLimit.Load()
}

func (in *instance) owedExcess() int64 { return in.owedBytes.Load() - in.shares.owed - in.shares.loan }

// borrow lets owed keys take memory from the stores. When there are that many, the
// stores hold too little of their rows to spare many reads.
func (in *instance) borrow() {
	in.db.Lend(min(max(0, in.owedBytes.Load()-in.shares.owed), in.shares.loan))
}

// cacheBytes returns each store's part of the memory for decoded values.
func (in *instance) cacheBytes() int {
	stores := int64(1)
	for _, sub := range in.plan.Subs {
		stores += int64(len(sub.Stores)) * int64(sub.Tasks(in.topics.Partitions))
	}
	return int(in.shares.caches / stores)
}

// mergeBytes returns each task's memory for rows that wait for those of a slower upstream
// task. Together that is half as much again as the queues, out of the collector's quarter.
func (in *instance) mergeBytes() int {
	tasks := int64(1)
	for _, sub := range in.plan.Subs {
		if sub.GoesByTime() && slices.ContainsFunc(sub.Inputs, func(input task.Input) bool { return input.Repartition }) {
			tasks += int64(sub.Tasks(in.topics.Partitions))
		}
	}
	return int(in.shares.queues / 2 / tasks)
}
