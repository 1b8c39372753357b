package clickhouse

import (
	"context"
	"fmt"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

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
	var fenced int64
	for _, f := range w.fences {
		if f.App == app && f.isOf(claim.Topic) && f.Partition == claim.Partition {
			// The id is in the fence's key and in each insert's token, so it stays as it was first seen.
			fenced, p.fence.TopicID = max(fenced, f.Epoch), f.TopicID
		}
	}
	// An epoch reaches the group before the fence, so the group is never behind unless it has forgotten.
	const fix = "set the group's offsets to where the table ends with kafka-consumer-groups.sh --reset-offsets, or drop the table and delete the group to start over"
	switch {
	case claim.Offset < 0 && fenced > 0:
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
		case sameTopic && f.App != w.link.AppID:
			other = f.App
		case sameTopic:
		case w.table.mode == Mirror:
			return fmt.Errorf("%w: table %q mirrors another topic, or an earlier one, named %q, whose offsets would outrank these; drop the table, or name another",
				kafka.ErrDataLoss, w.table.name, f.Topic)
		case f.App == w.link.AppID && f.Topic == claim.Topic.Name:
			return fmt.Errorf("%w: topic %q was replaced after table %q had been written from it; to append the new one, choose a new AppID; to start over, drop the table",
				kafka.ErrDataLoss, f.Topic, w.table.name)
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
	return fmt.Errorf("%w: table %q is not the one that group %q has written; that was dropped, replaced or has another name. To fill this one from the start of the topic, delete the group or choose a new AppID. To go on from here, run kafka-consumer-groups.sh --reset-offsets --to-current",
		kafka.ErrDataLoss, w.table.name, w.link.AppID)
}

func (w *writer) Check(ctx context.Context, _ *feed.Generation) error {
	return w.server.exec(ctx, "SELECT 1", nil)
}

func (w *writer) Revoke() { clear(w.partitions) }
