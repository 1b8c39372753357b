package clickhouse

import (
	"context"
	"fmt"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

// Assign inserts nothing. An old owner can send only what it has committed as its intent,
// so the fence need not rise before this one has something to send.
func (w *writer) Assign(ctx context.Context, _ *feed.Generation, claim feed.Claim) (start int64, err error) {
	if len(w.partitions) == 0 {
		if err := w.inspect(ctx, claim); err != nil {
			return 0, err
		}
	}
	app := w.link.AppID
	p := &partition{offset: claim.Offset, end: claim.End, decoder: rows.NewDecoder(w.link.Registry, claim.Topic.Name), fence: fence{
		Format: fenceFormat, App: app, Topic: claim.Topic.Name, TopicID: claim.Topic.ID.String(), Partition: claim.Partition,
	}}
	if p.metadata, err = readMetadata(claim.Metadata, app); err != nil {
		return 0, err
	}
	if err := w.sameTable(p); err != nil {
		return 0, err
	}
	p.metadata.Name = w.table.name
	if p.metadata.Format == 1 {
		p.metadata.GapsFrom = max(claim.Offset, p.metadata.Until)
	}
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
		p.metadata.Accepted = claim.Offset
		w.link.Logger.Warn("starting from an offset that someone else has set", "partition", claim.Partition, "offset", claim.Offset)
	case p.metadata.Epoch < fenced: // as when this instance has been replaced since it read its claim
		return 0, retry.Later(fmt.Errorf("the progress of group %q in partition %d is stale: it is of epoch %d, and epoch %d has written the table; if this lasts, %s",
			app, claim.Partition, p.metadata.Epoch, fenced, fix))
	}
	p.metadata.Epoch = max(p.metadata.Epoch, fenced)
	p.fence.Epoch = p.metadata.Epoch + 1
	if p.metadata.Round.Due == 0 {
		p.metadata.Round.Due = time.Now().Add(roundEvery).Unix()
	}
	w.partitions[claim.Partition] = p
	defer w.report()
	if err := w.resume(ctx, p, claim); err != nil {
		return 0, err
	}
	return p.offset, nil
}

// resume squares a partition's progress with what the table has.
func (w *writer) resume(ctx context.Context, p *partition, claim feed.Claim) error {
	t, m, held := w.table, &p.metadata, w.seen.partitions[claim.Partition]
	if t.mode == Mirror {
		gained := m.Partitions != 0 && m.Partitions != claim.Topic.Partitions
		m.Ranked = t.versionedBy() == offsetColumn && (m.Ranked || gained || w.seen.version >= leastVersion)
		m.Partitions = claim.Topic.Partitions
	}
	switch {
	case !t.exists():
		return nil
	case claim.Metadata != "":
	case t.mode == Mirror && w.witnesses(p):
		m.clock = held.clock()
	case t.mode == Mirror:
		m.clock = clock{Floor: w.seen.version >> clockShift}
	case claim.Offset < 0:
		m.Blind = held.Rows > 0 // they are another program's
	}
	v, err := w.audit(ctx, p)
	d := w.differences[claim.Partition]
	delete(w.differences, claim.Partition)
	switch {
	case err != nil:
		return err
	case v.foreign != "":
		return w.refuseForeign(ctx, p, v.foreign)
	case v.loss != "":
		return w.refill(ctx, p, v, claim.Oldest)
	case d != nil && d.written == p.offset && d.witnessed == w.witnesses(p) && w.comparable(p):
		return w.fix(ctx, p, d, claim.Oldest)
	}
	return nil
}

// inspect looks at the table, and at who has written it.
func (w *writer) inspect(ctx context.Context, claim feed.Claim) (err error) {
	if err := w.table.refresh(ctx); err != nil {
		return err
	}
	if w.fences, err = readFences(ctx, w.server, w.table.ID); err != nil {
		return err
	}
	other, written := "", false
	w.shared, w.started, w.seen = false, w.table.started, survey{}
	for _, f := range w.fences {
		written = written || !f.retired()
		w.shared = w.shared || w.table.mode == Append && !f.retired() && (f.App != w.link.AppID || !f.isOf(claim.Topic))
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
	if !w.table.exists() {
		return nil
	}
	if err := w.table.adopt(ctx, written); err != nil {
		return err
	}
	return w.survey(ctx, idleDigest)
}
