package runtime

import (
	"cmp"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/task"
)

// dropInterval is the least time between two lines about one step and reason.
const dropInterval = 10 * time.Second

// A dropLog reports the records that steps left out, at a limited rate.
type dropLog struct {
	*env

	mu      sync.Mutex
	tallies map[task.Drop]task.Tally
	next    time.Time
	timer   *time.Timer // for what waits, since no other commit may come
}

func (d *dropLog) add(tallies map[task.Drop]task.Tally) {
	if len(tallies) == 0 {
		return
	}
	d.Metrics.Dropped(tallies)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tallies == nil {
		d.tallies = map[task.Drop]task.Tally{}
		d.timer = time.AfterFunc(time.Until(d.next), d.flush)
	}
	for drop, tally := range tallies {
		before := d.tallies[drop]
		d.tallies[drop] = task.Tally{Count: before.Count + tally.Count, First: cmp.Or(before.First, tally.First), Late: max(before.Late, tally.Late)}
	}
}

func (d *dropLog) flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tallies == nil {
		return
	}
	d.timer.Stop()
	for drop, tally := range d.tallies {
		log := d.Log.With("step", drop.Step, "reason", drop.Reason, "count", tally.Count)
		if tally.First != nil {
			log = log.With("first", tally.First)
		}
		if tally.Late > 0 {
			log = log.With("mostBehindWatermark", time.Duration(min(tally.Late, task.LatestTimestamp))*time.Millisecond)
		}
		log.Warn("dropped records")
	}
	d.tallies, d.next = nil, time.Now().Add(dropInterval)
}
