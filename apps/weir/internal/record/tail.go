package record

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
)

// A tail finds the schema of a topic's last row. Where one writer has written the topic in order,
// that is the schema in use, which the registry cannot tell: one that comes back keeps its version.
//
// A row does not know its offset, so one of an earlier schema may be an old row, or the first sign
// that the schema is back. The tail is therefore read again whenever the app has fetched
// anything since the last reading. Only the rows for which the answer matters ask.
type tail struct {
	cluster *Cluster
	topic   *Topic

	reading sync.Mutex
	last    atomic.Pointer[lastRow]
}

type lastRow struct {
	schema  *Schema // nil if there is no Avro row
	time    time.Time
	ends    map[int32]int64
	fetches uint64 // the fetchGate's count before it was read
}

func (t *tail) schema(ctx context.Context) (*Schema, error) {
	fetches := t.cluster.fetches.count.Load()
	known := t.last.Load()
	if known != nil && known.fetches >= fetches {
		return known.schema, nil
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	var last lastRow
	if known = t.last.Load(); known != nil && known.fetches >= fetches {
		return known.schema, nil
	} else if known != nil {
		last = *known
	}
	last.fetches = t.cluster.fetches.shut()
	defer t.cluster.fetches.reopenSoon()
	err := t.read(ctx, &last)
	if err != nil && !IsRegistryError(err) {
		err = fmt.Errorf("%w: cannot see which schema the last row of topic %q has: %w", serde.ErrUnavailable, t.topic.Name, err)
	}
	if err != nil {
		return nil, err
	}
	t.last.Store(&last)
	return last.schema, nil
}

// read goes back from each partition's end, in growing steps, to a row or to where it has read before.
func (t *tail) read(ctx context.Context, last *lastRow) error {
	whole, err := t.cluster.Extent(ctx, t.topic.Name)
	if err != nil {
		return err
	}
	unread := map[int32]int64{}
	for partition, end := range whole.Ends {
		whole.Starts[partition], unread[partition] = max(whole.Starts[partition], last.ends[partition]), end
	}
	last.ends, last.time = whole.Ends, time.Time{} // whatever is new comes after what was found before
	for step := int64(16); len(unread) > 0; step *= 16 {
		part := Extent{Topic: whole.Topic, Starts: map[int32]int64{}, Ends: unread}
		for partition, end := range unread {
			part.Starts[partition] = max(whole.Starts[partition], end-step)
		}
		found, err := t.lastRows(ctx, part)
		if err != nil {
			return err
		}
		unread = map[int32]int64{}
		for partition, start := range part.Starts {
			row, ok := found[partition]
			switch {
			case !ok && start > whole.Starts[partition]:
				unread[partition] = start
			case ok && !row.time.Before(last.time):
				last.schema, last.time = row.schema, row.time
			}
		}
	}
	return nil
}

func (t *tail) lastRows(ctx context.Context, e Extent) (map[int32]lastRow, error) {
	found := map[int32]lastRow{}
	var fatal error
	err := t.cluster.Scan(ctx, e, func(r *kgo.Record) bool {
		if r.Value == nil {
			return true
		}
		row, _, err := t.topic.read(r.Value)
		if IsRegistryError(err) { // any other is the failure policy's matter
			fatal = err
		} else if row.Schema != nil {
			found[r.Partition] = lastRow{schema: row.Schema, time: r.Timestamp}
		}
		return fatal == nil
	})
	return found, cmp.Or(fatal, err)
}

// shutFor is how long one reading of a tail stays good. Without it, an app that is always
// fetching would read the tail again for each old row.
const shutFor = 100 * time.Millisecond

// A fetchGate counts the batches that an app fetches, and holds new ones back for a moment after a tail is read.
type fetchGate struct {
	count atomic.Uint64

	mu      sync.Mutex
	holders int
	open    chan struct{} // nil while there are no holders
}

// FetchHook must be an option of the app that asks the cluster's topics which schema is in use.
func (c *Cluster) FetchHook() kgo.Opt { return kgo.WithHooks(&c.fetches) }

func (g *fetchGate) OnFetchBatchRead(kgo.BrokerMetadata, string, int32, kgo.FetchBatchMetrics) {
	g.mu.Lock()
	open := g.open
	g.mu.Unlock()
	if open != nil {
		<-open
	}
	g.count.Add(1)
}

func (g *fetchGate) shut() (count uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holders == 0 {
		g.open = make(chan struct{})
	}
	g.holders++
	return g.count.Load()
}

func (g *fetchGate) reopenSoon() {
	time.AfterFunc(shutFor, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.holders--
		if g.holders == 0 {
			close(g.open)
			g.open = nil
		}
	})
}
