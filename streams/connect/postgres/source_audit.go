package postgres

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
)

// A ledger accounts for the offsets of a table's topic, so that records which Kafka has
// lost are noticed, and those that someone else has written.
type ledger struct {
	// Ends is where the partitions ended when all in them was accounted for. It is nil before the first audit.
	Ends map[int32]int64 `json:"ends"`

	// Records and Markers count what the source's transactions have added since.
	Records int64 `json:"records,omitempty"`
	Markers int64 `json:"markers,omitempty"`
}

// enter counts the records that a table sends to its topic. Its commit adds a marker to each partition that has any.
func (t *table) enter(records []kgo.Record) {
	if t.written == nil {
		t.written = map[int32]bool{}
	}
	for i := range records {
		if r := &records[i]; r.Topic == t.Topic {
			t.Ledger.Records++
			if !t.written[r.Partition] {
				t.written[r.Partition] = true
				t.Ledger.Markers++
			}
		}
	}
}

// committedLedger returns a copy of the table's ledger, or nil if its topic may lack what that counts or is to be reloaded anyway.
func (t *table) committedLedger() *ledger {
	if t.progress == nil || len(t.written) > 0 || t.Reload != nil {
		return nil
	}
	return new(t.Ledger)
}

// audit holds a topic's extent against the ledger from before that was listed. It can tell only
// if the table has sent nothing since, as at a start and once its writers pause.
func (s *scheduler) audit(ctx context.Context, t *table, was *ledger, extent kafka.Range) error {
	why, err := was.discrepancy(ctx, s.link.Options(), extent)
	if err != nil {
		return fmt.Errorf("cannot check its topic: %w", err)
	}
	return s.call(ctx, func() error {
		t.Ledger = ledger{extent.End, t.Ledger.Records - was.Records, t.Ledger.Markers - was.Markers}
		if why != "" {
			s.tables.reloadAfterBacklog(t, why)
		}
		return nil
	})
}

// discrepancy says how a topic differs from the ledger, or returns "". It reads records only if
// the offsets do not add up, as they also fail to after an aborted transaction.
func (l *ledger) discrepancy(ctx context.Context, options []kgo.Opt, all kafka.Range) (string, error) {
	const lost = "Kafka has lost records of its topic"
	var grown, found int64
	for partition, end := range all.End {
		if end < l.Ends[partition] {
			return lost, nil
		}
		grown += end - l.Ends[partition]
		all.From[partition] = max(all.From[partition], l.Ends[partition])
	}
	switch {
	case l.Ends == nil || grown == l.Records+l.Markers:
		return "", nil
	case grown < l.Records:
		return lost, nil
	}
	foreign := false
	err := kafka.ReadRange(ctx, options, all, func(records []*kgo.Record) error {
		for _, r := range records {
			if r.Offset < all.End[r.Partition] {
				found++
				foreign = foreign || !r.Attrs.IsTransactional()
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return "", err
	case foreign || found > l.Records:
		return "someone else has written to its topic", nil
	case found < l.Records && grown < l.Records+l.Markers: // compaction takes records, but no offsets
		return lost, nil
	}
	return "", nil
}
