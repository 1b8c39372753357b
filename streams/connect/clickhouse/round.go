package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// The comparison finds what an audit's counts cannot. It goes round each partition, a chunk of records
// at a time, in a goroutine with its own reader and its own view of the table, and only reads.
//
//  1. It takes only records that are committed as written, of a partition that is not being refilled.
//  2. A difference counts once two passes in a row have found it.
//  3. That ends the generation. The next assignment acts on it, unless its audit finds a cause of its own.
//  4. A refill starts the round over. Until a whole round has found no difference, the next one stops the sink.

var (
	roundEvery = time.Minute // is the least time between two rounds of a partition
	passRest   = auditRest   // is how many times as long as a pass took the next one waits
)

// A round is how far the comparison of a partition has come.
type round struct {
	Next int64 `json:"next,omitempty"`
	End  int64 `json:"end,omitempty"` // is set at the start, or a busy partition's round would never end
	Due  int64 `json:"due,omitempty"` // in seconds since 1970

	Urgent bool `json:"urgent,omitempty"` // it follows a mutation or a refill, and takes no rest
}

// A refillState says what has come of the refill for a difference. It is no part of the round, and has no
// offset, so neither a round that starts over nor the way that chunks fall can lead to a second refill.
type refillState string

const (
	refillUnchecked refillState = "unchecked"
	refillFailed    refillState = "failed"
)

// A pass is the comparison of one chunk. Its goroutine has it until done is closed.
type pass struct {
	partition *partition
	round     round // as the pass began
	cancel    context.CancelFunc
	done      chan struct{}

	next    int64
	found   *difference
	err     error
	restEnd time.Time
}

// compareIfDue takes the result of a pass that has ended, and starts the next. It waits for neither.
func (w *writer) compareIfDue(ctx context.Context, gen *feed.Generation) error {
	if last := w.pass; last != nil {
		select {
		case <-last.done:
		default:
			return nil
		}
		w.endPass()
		if err := w.conclude(ctx, gen, last); err != nil {
			return err
		}
	}
	var first *partition
	for _, p := range w.partitions {
		r, now := p.metadata.Round, time.Now()
		due := r.Due <= now.Unix() && now.After(w.passDue) || r.Urgent && p.uncompared == nil || p.suspect
		if due && w.comparable(p) && (first == nil || r.Due < first.metadata.Round.Due) {
			first = p
		}
	}
	if first != nil {
		w.startPass(first)
	}
	return nil
}

// compareWhileIdle waits a little for passes, so that a small table's round does not take many checks.
func (w *writer) compareWhileIdle(ctx context.Context, gen *feed.Generation) error {
	for timeout := time.After(pace); ; {
		if err := w.compareIfDue(ctx, gen); err != nil || w.pass == nil {
			return err
		}
		select {
		case <-w.pass.done:
		case <-timeout:
			return nil
		}
	}
}

func (w *writer) comparable(p *partition) bool {
	return w.table.keepsRecords() && p.metadata.Table == w.table.ID && p.metadata.Until == 0 && !p.refilling()
}

func (w *writer) startPass(p *partition) {
	r, t := &p.metadata.Round, w.table
	if r.End == 0 || r.End > p.offset {
		r.End = p.offset
	}
	c := &comparer{
		link: w.link, admin: w.admin, witnessed: w.witnesses(p),
		table:     &table{server: t.server, log: t.log, name: t.name, mode: t.mode, app: t.app, registry: t.registry},
		partition: &partition{fence: p.fence, offset: p.offset, metadata: p.metadata, decoder: rows.NewDecoder(t.registry, p.fence.Topic)},
	}
	for number := range w.seen.partitions {
		c.highest = max(c.highest, number)
	}
	ctx, cancel := context.WithCancel(w.running)
	s := &pass{partition: p, round: *r, cancel: cancel, done: make(chan struct{})}
	w.pass = s
	go func() {
		defer close(s.done)
		began := time.Now()
		s.next, s.found, s.err = c.compare(ctx)
		s.restEnd = time.Now().Add(time.Duration(passRest) * time.Since(began))
	}()
}

func (w *writer) endPass() {
	if w.pass != nil {
		w.pass.cancel()
		<-w.pass.done
		w.pass = nil
	}
}

func (w *writer) conclude(ctx context.Context, gen *feed.Generation, s *pass) error {
	p := s.partition
	r, confirms := &p.metadata.Round, p.suspect
	w.passDue, p.suspect, p.uncompared = s.restEnd, false, s.err
	if *r != s.round || !w.comparable(p) {
		return nil
	}
	switch code := codeOf(s.err); {
	case errors.Is(s.err, context.Canceled):
		return s.err
	case code == accessDenied || errors.Is(s.err, kerr.TopicAuthorizationFailed) || slices.Contains(limitCodes, code):
		return fmt.Errorf("cannot compare table %q with its topic: %w", w.table.name, s.err)
	case s.err != nil:
		w.link.Logger.Warn("cannot compare the table with its topic, and will try again", "partition", p.fence.Partition, "cause", s.err)
		r.Due = time.Now().Add(roundEvery).Unix()
	case s.found != nil && !confirms:
		p.suspect = true
		return nil
	case s.found != nil:
		if p.metadata.Refill == refillUnchecked {
			p.metadata.Refill = refillFailed
		}
		if err := gen.Commit(ctx, p.progress()); err != nil { // the next assignment goes by it
			return err
		}
		s.found.written, s.found.witnessed = p.offset, w.witnesses(p)
		w.differences[p.fence.Partition], p.differs = s.found, true
		return retry.Later(fmt.Errorf("table %q differs from topic %q partition %d at offset %d", w.table.name, p.fence.Topic, p.fence.Partition, s.found.offset))
	case s.next >= r.End:
		*r = round{Due: max(time.Now().Add(roundEvery).Unix(), s.restEnd.Unix())}
		p.metadata.Refill = ""
	default:
		r.Next, r.Due = s.next, s.restEnd.Unix()
	}
	return gen.Commit(ctx, p.progress())
}

// fix acts on a difference, at an assignment whose audit has found nothing.
func (w *writer) fix(ctx context.Context, p *partition, d *difference, oldest int64) error {
	t, m := w.table, &p.metadata
	v := verdict{loss: fmt.Sprintf("it does not have the record at offset %d as the topic does", d.offset), middle: true, from: &d.offset}
	switch again := m.Refill != ""; {
	case d.kind == rowChanged && t.mode == Append:
		err := fmt.Errorf("rows of table %q have been changed, and differ from topic %q partition %d, first at offset %d. To keep them so, %s; or %s",
			t.name, p.fence.Topic, p.fence.Partition, d.offset, goOn, startOver(t.app))
		if !t.refillable() {
			return err
		}
		return fmt.Errorf("%w; or run this, and the sink writes them again:\n  DELETE FROM %s WHERE %s", err, quote(t.name), p.rowsFrom(d.offset))
	case d.kind == rowForeign:
		return w.refuseForeign(ctx, p, d.rows)
	case again && d.rows != "":
		return fmt.Errorf("table %q still differs from topic %q partition %d at offset %d after a replay: it has rows that outrank the topic's, or whose keys the topic no longer has. "+
			"Copy any that you need and run the statement below, and the sink writes the topic's again; or to keep them, %s; or %s\n  DELETE FROM %s WHERE %s",
			t.name, p.fence.Topic, p.fence.Partition, d.offset, goOn, startOver(t.app), quote(t.name), d.rows)
	case again:
		return fmt.Errorf("%s, although that was written again. Stop whatever removes the rows, and %s; or to do without them, %s", w.lacks(p, v), startOver(t.app), goOn)
	}
	if err := w.refill(ctx, p, v, oldest); err != nil {
		return err
	}
	m.Round, m.Refill = round{Urgent: true}, refillUnchecked
	return nil
}
