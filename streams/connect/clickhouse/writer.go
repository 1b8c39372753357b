package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/link"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// A writer is the sink as package feed sees it. It is not used again after an error.
type writer struct {
	link       *link.Link
	server     *server
	table      *table
	partitions map[int32]*partition
	fences     []fence // as they were when the generation began
}

// Target has the table's name and not its UUID, since it may have yet to be created.
func (w *writer) Target() string { return w.server.databaseID + " " + w.table.name }

// Assign writes nothing. An old owner can send only what it has committed as its intent,
// so the fence need not rise before this one has something to send.
func (w *writer) Assign(ctx context.Context, _ *feed.Generation, claim feed.Claim) (start int64, err error) {
	if len(w.partitions) == 0 {
		if err := w.inspect(ctx, claim); err != nil {
			return 0, err
		}
	}
	app := w.link.AppID
	p := &partition{offset: claim.Offset, decoder: rows.NewDecoder(w.link.Registry, claim.Topic.Name), fence: fence{
		Format: fenceFormat, App: app, Topic: claim.Topic.Name, TopicID: claim.Topic.ID.String(), Partition: claim.Partition,
	}}
	if p.metadata, err = readMetadata(claim.Metadata, app); err != nil {
		return 0, err
	}
	if err := w.sameTable(p); err != nil {
		return 0, err
	}
	p.metadata.Name = w.table.name
	var fenced int64
	written := false
	for _, f := range w.fences {
		if f.App == app && f.isOf(claim.Topic) && f.Partition == claim.Partition {
			// The id is in the fence's key and in each insert's token, so it stays as it was first seen.
			fenced, p.fence.TopicID, written = max(fenced, f.Epoch), f.TopicID, written || !f.retired()
		}
	}
	// An epoch reaches the group before the fence, so the group is never behind unless it has forgotten.
	fix := "set the group's offsets to where the table ends with kafka-consumer-groups.sh --reset-offsets, or " + startOver(app)
	switch {
	case claim.Offset < 0 && written:
		return 0, fmt.Errorf("%w: table %q has been written from topic %q partition %d, but group %q has no offset for that; it has expired or was deleted; %s",
			kafka.ErrDataLoss, w.table.name, claim.Topic.Name, claim.Partition, app, fix)
	case claim.Offset < 0:
		p.offset = claim.Oldest
	case claim.Metadata == "":
		w.link.Logger.Warn("starting from an offset that someone else has set", "partition", claim.Partition, "offset", claim.Offset)
	case p.metadata.Epoch < fenced: // as when this instance has been replaced since it read its claim
		return 0, retry.Later(fmt.Errorf("the progress of group %q in partition %d is stale: it is of epoch %d, and epoch %d has written the table; if this lasts, %s",
			app, claim.Partition, p.metadata.Epoch, fenced, fix))
	}
	p.metadata.Epoch = max(p.metadata.Epoch, fenced)
	p.fence.Epoch = p.metadata.Epoch + 1
	w.partitions[claim.Partition] = p
	return p.offset, nil
}

// inspect looks at the table, and at who has written it.
func (w *writer) inspect(ctx context.Context, claim feed.Claim) (err error) {
	if err := w.table.refresh(ctx); err != nil {
		return err
	}
	if w.fences, err = readFences(ctx, w.server, w.table.ID); err != nil {
		return err
	}
	other := ""
	for _, f := range w.fences {
		switch sameTopic := f.isOf(claim.Topic); {
		case f.retired():
		case sameTopic && f.App != w.link.AppID:
			other = f.App
		case sameTopic:
		case w.table.mode == Mirror:
			return fmt.Errorf("%w: table %q mirrors another topic, or an earlier one, named %q, whose offsets would outrank these; name another table, or %s",
				kafka.ErrDataLoss, w.table.name, f.Topic, startOver(f.App))
		case f.App == w.link.AppID && f.Topic == claim.Topic.Name:
			return fmt.Errorf("%w: topic %q was replaced after table %q had been written from it; to append the new one, choose a new AppID, or %s",
				kafka.ErrDataLoss, f.Topic, w.table.name, startOver(f.App))
		}
	}
	if other != "" && w.table.mode == Append {
		w.link.Logger.Warn("another sink has appended this topic to the table; a record that both write is there twice", "other", other)
	}
	return nil
}

// sameTable refuses to go on in a table that lacks the rows before the partition's offset.
func (w *writer) sameTable(p *partition) error {
	if p.metadata.Table == "" || p.metadata.Table == w.table.ID {
		return nil
	}
	return fmt.Errorf("%w: table %q is not the one that group %q has written; that was dropped, replaced or has another name, or this is another server; %s, or %s",
		kafka.ErrDataLoss, w.table.name, w.link.AppID, goOn, startOver(w.link.AppID))
}

func (w *writer) Check(ctx context.Context, _ *feed.Generation) error {
	return w.server.exec(ctx, "SELECT 1", nil)
}

func (w *writer) Revoke() { clear(w.partitions) }

const (
	parallelInserts = 4

	// shutdownGrace lets a write end although the sink is stopping, so that it leaves no intent
	// whose token might be forgotten before the next start.
	shutdownGrace = 3 * time.Second
)

func (w *writer) Write(stop context.Context, gen *feed.Generation, batches []feed.Batch) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(shutdownGrace, cancel) })()

	if err := w.table.refresh(ctx); err != nil {
		return err
	}
	var repeats, spans []*span
	for _, batch := range batches {
		p, records := w.partitions[batch.Partition], batch.Records
		if until := p.metadata.Until; until > 0 {
			n, _ := slices.BinarySearchFunc(records, until, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
			p.buffered, records = append(p.buffered, records[:n]...), records[n:]
			if batch.Next < until {
				continue
			}
			repeats, p.buffered = append(repeats, &span{partition: p, records: p.buffered, next: until}), nil
		}
		spans = append(spans, &span{partition: p, records: records, next: batch.Next})
	}
	if err := w.deliver(ctx, gen, repeats...); err != nil {
		return err
	}
	return w.deliver(ctx, gen, spans...)
}

// deliver takes spans of different partitions through the protocol: intent, fence, insert, offset.
func (w *writer) deliver(ctx context.Context, gen *feed.Generation, spans ...*span) error {
	for _, s := range spans {
		// A table that has gone is not created again only to be refused.
		if err := w.sameTable(s.partition); err != nil {
			return err
		}
	}
	if err := encodeSpans(ctx, gen, w.table, spans); err != nil {
		return err
	}
	// An inherited range with no rows left is passed, but its old owner must still be stopped.
	filled := slices.DeleteFunc(slices.Clone(spans), func(s *span) bool { return len(s.records) == 0 && s.metadata.Until == 0 })
	if err := w.commitIntents(ctx, gen, filled); err != nil {
		return err
	}
	each(filled, parallelInserts, func(s *span) { s.err = w.insert(ctx, s) })
	if err := w.commitOffsets(ctx, gen, spans); err != nil {
		return err
	}
	for _, s := range filled {
		if refusesRow(s.err) {
			s.err = w.bisect(ctx, gen, s)
		}
		if s.err != nil {
			return s.err
		}
	}
	return nil
}

// commitIntents commits the intents. That succeeds only for the present owner, so only then may the fences rise.
func (w *writer) commitIntents(ctx context.Context, gen *feed.Generation, spans []*span) error {
	var intents []feed.Progress
	var fences []fence
	for _, s := range spans {
		if err := w.sameTable(s.partition); err != nil { // encoding may have looked at it again
			return err
		}
		s.intend(s.next, w.table.ID)
		intents = append(intents, s.progress())
		if !s.raised {
			fences, s.raised = append(fences, s.fence), true
		}
	}
	if len(intents) == 0 {
		return nil
	}
	if err := gen.Commit(ctx, intents...); err != nil || len(fences) == 0 {
		return err
	}
	return raiseFences(ctx, w.server, fences)
}

// commitOffsets commits the ends of the spans that are written.
func (w *writer) commitOffsets(ctx context.Context, gen *feed.Generation, spans []*span) error {
	var reached []feed.Progress
	var written int
	for _, s := range spans {
		if s.err == nil {
			s.reach(s.next)
			reached, written = append(reached, s.progress()), written+len(s.records)
		}
	}
	if len(reached) == 0 {
		return nil
	}
	if err := gen.Commit(ctx, reached...); err != nil {
		return err
	}
	w.link.Update(func(s *connect.Status) { s.Tables[0].Rows += int64(written) })
	return nil
}

// bisect finds the rows for which the server refused a span, by halves. The server wrote
// none of the span and would take none from an old owner, so each half may be an intent of its own.
func (w *writer) bisect(ctx context.Context, gen *feed.Generation, s *span) error {
	if len(s.records) == 1 {
		cause := fmt.Errorf("%w; change the table so that it takes the row", s.err)
		if err := gen.Reject(ctx, feed.DeadLetter{Record: s.records[0], Reason: feed.Refused, Cause: cause}); err != nil {
			return err
		}
		return w.commitOffsets(ctx, gen, []*span{{partition: s.partition, next: s.next}})
	}
	half := len(s.records) / 2
	if err := w.deliver(ctx, gen, &span{partition: s.partition, records: s.records[:half], next: s.records[half].Offset}); err != nil {
		return err
	}
	return w.deliver(ctx, gen, &span{partition: s.partition, records: s.records[half:], next: s.next})
}

// insert sends a span whose intent is committed and whose fence is raised.
func (w *writer) insert(ctx context.Context, s *span) error {
	if len(s.records) == 0 {
		return nil
	}
	err := w.send(ctx, s, s.token(), "")
	if err != nil || s.metadata.Since == s.fence.Epoch || !w.table.showsOffsets() {
		return err
	}
	// A table that is not replicated notes a token just before it takes the part. A server
	// that died between the two has dropped this repeat, and does not have the rows. No
	// other insert of the partition runs now, or can later, so what the table shows is final.
	missing := fmt.Sprintf(" AND %s NOT IN (SELECT %s FROM %s WHERE %s = {partition:Int32} AND %[2]s >= {from:Int64} AND %[2]s < {until:Int64})",
		inputName(columnNamed(s.block.columns, offsetColumn)), offsetColumn, quote(w.table.name), partitionColumn)
	err = w.send(ctx, s, fmt.Sprintf("%s again %d", s.token(), s.fence.Epoch), missing)
	if refusesRow(err) {
		return errors.New(err.Error()) // the span may be in the table by now, so it must not be bisected
	}
	return err
}

// send waits for any insert of the same partition that passed its guard before the fence
// rose. All have one query id, and the server runs one query of an id at a time.
func (w *writer) send(ctx context.Context, s *span, token, condition string) error {
	var names, inputs []string
	for i, c := range s.block.columns {
		names, inputs = append(names, quote(c.name)), append(inputs, inputName(i)+" "+c.sent().String())
	}
	r := request{
		sql: fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM input(%s) WHERE %s%s FORMAT Native\n",
			quote(w.table.name), strings.Join(names, ", "), literal(strings.Join(inputs, ", ")), guard, condition),
		values: s.fence.guardValues(w.table.name),
		settings: url.Values{
			"insert_deduplication_token": {token},
			"query_id":                   {s.fence.queryID()},
		},
		data: s.block.native(),
	}
	r.values["from"], r.values["until"] = fmt.Sprint(s.offset), fmt.Sprint(s.next)
	for tries := 1; ; tries++ {
		_, err := w.server.do(ctx, r)
		if tries > 1 {
			w.link.Waiting("")
		}
		if err == nil {
			return nil
		}
		if codeOf(err) == queryStillRuns {
			w.link.Waiting(fmt.Sprintf("an earlier insert of partition %d is still running", s.fence.Partition))
			if retry.Pause(ctx, w.link.Logger, "an earlier insert to end", err, tries) == nil {
				continue
			}
		}
		return fmt.Errorf("cannot insert into table %q: %w", w.table.name, err)
	}
}
