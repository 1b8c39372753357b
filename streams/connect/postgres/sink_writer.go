package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/target"
)

// A sinkWriter is the feed.Sink that joins the group's partitions to the table's claims.
type sinkWriter struct {
	sinkSession
	claims     map[int32]target.Claim // each with the offset that it has reached
	unmirrored map[int32]bool         // the partitions whose offsets the group has yet to hear of

	othersChecked time.Time
}

func (w *sinkWriter) Target() string { return w.target.Identity() }

func (w *sinkWriter) Assign(ctx context.Context, _ *feed.Generation, c feed.Claim) (int64, error) {
	if err := w.open(ctx); err != nil {
		return 0, err
	}
	claim, err := w.target.Claim(ctx, target.Partition{Topic: c.Topic.Name, TopicID: c.Topic.ID, Number: c.Partition, Oldest: c.Oldest, End: c.End})
	if err != nil {
		return 0, targetError(err)
	}
	switch log := w.link.Logger.With("partition", c.Partition, "offset", claim.Offset); {
	case w.target.Refilling():
		w.link.Update(func(s *connect.Status) { s.Tables[0].State = connect.Loading })
	case claim.Offset < c.Offset:
		log.Warn("the database is behind what the group last saw, as after a restore or a reset; going on from where the database is", "group", c.Offset)
	case claim.Epoch == 1 && claim.Offset > 0:
		log.Info("starting at the oldest record, and the topic has deleted earlier ones")
	}
	w.claims[c.Partition], w.unmirrored[c.Partition] = claim, true
	return claim.Offset, nil
}

// Check looks at the progress too, since behind a pooler a database can go back in time and keep its connections.
func (w *sinkWriter) Check(ctx context.Context, gen *feed.Generation) error {
	if err := w.open(ctx); err != nil { // an instance with no partitions has had no Assign
		return err
	}
	if busy, err := w.target.Busy(ctx); busy || err != nil {
		return classify(err)
	}
	return w.Write(ctx, gen, nil)
}

func (w *sinkWriter) Revoke() {
	clear(w.claims)
	clear(w.unmirrored)
}

func (w *sinkWriter) Write(ctx context.Context, gen *feed.Generation, batches []feed.Batch) (err error) {
	w.mirror(ctx, gen) // with the time at which a first read began, before any row of it
	batch := target.Batch{AtHome: gen.AtHome}
	if len(batches) > 0 {
		if batch.KeysMove, err = gen.KeysMove(ctx, batches); err != nil {
			return err
		}
	}
	next := map[int32]int64{}
	for _, b := range batches {
		batch.Records, next[b.Partition] = append(batch.Records, b.Records...), b.Next
	}
	for _, partition := range slices.Sorted(maps.Keys(w.claims)) {
		claim := w.claims[partition]
		batch.Moves = append(batch.Moves, target.Move{Partition: partition, Claim: claim, Next: max(claim.Offset, next[partition])})
	}
	var letters []feed.DeadLetter
	batch.Refused = func(record *kgo.Record, cause error) error {
		letter := feed.DeadLetter{Record: record, Reason: feed.Refused, Cause: cause}
		if errors.Is(cause, rows.ErrBadRecord) {
			letter.Reason = feed.Undecodable
		}
		if w.link.DeadLetterTopic == "" {
			return gen.Reject(ctx, letter)
		}
		letters = append(letters, letter)
		return nil
	}
	batch.BeforeCommit = func() error { return gen.Reject(ctx, letters...) }
	err = w.target.Write(ctx, batch)
	if err != nil && !errors.Is(err, target.ErrRewound) {
		return targetError(err)
	}
	w.link.Update(func(s *connect.Status) {
		s.Tables[0].Rows += int64(len(batch.Records) - len(letters))
		s.Tables[0].State = connect.Following
		if w.target.Refilling() {
			s.Tables[0].State = connect.Loading
		}
	})
	if err != nil {
		return targetError(err)
	}
	for partition, offset := range next {
		claim := w.claims[partition]
		claim.Offset = offset
		w.claims[partition], w.unmirrored[partition] = claim, true
	}
	w.mirror(ctx, gen)
	return w.checkOthers(ctx, gen)
}
