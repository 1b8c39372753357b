package streams

import (
	"log/slog"
	"time"

	"github.com/weirstreams/weir/internal/engine"
)

// A dropLog reports the records that steps left out, at a limited rate.
type dropLog struct {
	log    *slog.Logger
	counts map[engine.Drop]int64
	next   time.Time
}

func (d *dropLog) add(counts map[engine.Drop]int64) {
	for drop, n := range counts {
		if d.counts == nil {
			d.counts = map[engine.Drop]int64{}
		}
		d.counts[drop] += n
	}
	if len(d.counts) > 0 && time.Now().After(d.next) {
		d.flush()
	}
}

func (d *dropLog) flush() {
	for drop, n := range d.counts {
		d.log.Warn("dropped records", "step", drop.Step, "reason", drop.Reason, "count", n)
	}
	d.counts, d.next = nil, time.Now().Add(10*time.Second)
}
