package streams

import (
	"context"
	"time"

	"github.com/weirstreams/weir/streams/internal/replay"
)

const (
	// inputPatience is how long a task waits for an input that is behind, before it asks
	// whether any fetch can bring what is left. That may be an aborted transaction.
	inputPatience = 5 * time.Second

	// askTimeout is short, as the task cannot seal meanwhile.
	askTimeout = 2 * time.Second
)

// dropEmptyWaits stops waiting for the inputs that Kafka shows to have nothing more. One
// that is only slow or away is still awaited, or a join would miss its earlier records.
func (t *task) dropEmptyWaits() {
	ctx, cancel := context.WithTimeout(t.ctx, askTimeout)
	defer cancel()
	for _, feed := range t.feeds {
		i := feed.index
		if !t.behind[i] || t.queued[i] > 0 {
			continue
		}
		switch pending, err := replay.Pending(ctx, t.in.client, feed.topic, feed.partition, feed.taken); {
		case t.ctx.Err() != nil:
			return
		case err != nil:
			t.in.log.Warn("waiting", "for", "an input", "topic", feed.topic, "partition", feed.partition, "cause", err)
		case !pending:
			t.behind[i] = false
			t.engine.Feed(i, nil, false)
		}
	}
}
