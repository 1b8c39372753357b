package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/internal/feed"
	"github.com/weirstreams/weir/streams/connect/internal/rows"
	"github.com/weirstreams/weir/streams/connect/postgres/internal/target"
)

// A sinkWriter is the feed.Sink that joins the group's partitions to the table's claims.
type sinkWriter struct {
	*Sink
	decoder *rows.Decoder
	conn    *pgx.Conn
	target  *target.Table
	epochs  map[int32]int64
	ahead   map[int32]int64 // the table's offsets that the group has yet to hear of
}

// open does nothing while the connection lasts. The driver closes it when a generation is lost during a statement.
func (w *sinkWriter) open(ctx context.Context) (err error) {
	if w.conn != nil && !w.conn.IsClosed() {
		return nil
	}
	if w.conn, err = dial(ctx, w.database); err != nil {
		return err
	}
	w.target, err = target.Open(ctx, w.conn, w.settings, w.link.AppID, w.table, w.link.Logger)
	return targetError(err)
}

func (w *sinkWriter) close() {
	if w.conn != nil {
		disconnect(w.conn)
	}
}

func (w *sinkWriter) Target() string { return w.target.Identity() }

func (w *sinkWriter) Assign(ctx context.Context, _ *feed.Generation, c feed.Claim) (int64, error) {
	if err := w.open(ctx); err != nil {
		return 0, err
	}
	claim, err := w.target.Claim(ctx, target.Partition{Topic: c.Topic.Name, TopicID: c.Topic.ID, Number: c.Partition, Oldest: c.Oldest})
	if err != nil {
		return 0, targetError(err)
	}
	switch log := w.link.Logger.With("partition", c.Partition, "offset", claim.Offset); {
	case claim.Offset < c.Offset:
		log.Warn("the database is behind what the group last saw, as after a restore or a reset; going on from where the database is", "group", c.Offset)
	case claim.Epoch == 1 && claim.Offset > 0:
		log.Info("starting at the oldest record, and the topic has deleted earlier ones")
	}
	w.epochs[c.Partition] = claim.Epoch
	if claim.Offset > max(c.Offset, 0) {
		w.ahead[c.Partition] = claim.Offset
	}
	return claim.Offset, nil
}

// Check needs no look at the progress: a database cannot go back in time and keep its connections.
func (w *sinkWriter) Check(ctx context.Context, gen *feed.Generation) error {
	if err := w.open(ctx); err != nil { // an instance with no partitions has had no Assign
		return err
	}
	if err := w.conn.Ping(ctx); err != nil {
		return classify(err)
	}
	w.mirror(ctx, gen)
	return nil
}

func (w *sinkWriter) Revoke() {
	clear(w.epochs)
	clear(w.ahead)
}

func (w *sinkWriter) Write(ctx context.Context, gen *feed.Generation, batches []feed.Batch) error {
	var (
		batch   target.Batch
		sources []*kgo.Record // of the batch's rows
		letters []feed.DeadLetter
		refused int
	)
	reject := func(letter feed.DeadLetter) error {
		if w.link.DeadLetterTopic == "" {
			return gen.Reject(ctx, letter)
		}
		letters = append(letters, letter)
		return nil
	}
	for _, b := range batches {
		batch.Rows, sources = slices.Grow(batch.Rows, len(b.Records)), slices.Grow(sources, len(b.Records))
		batch.Moves = append(batch.Moves, target.Move{Partition: b.Partition, Claim: target.Claim{Epoch: w.epochs[b.Partition], Offset: b.From}, Next: b.Next})
		for _, record := range b.Records {
			switch row, err := w.decoder.Decode(record.Key, record.Value); {
			case err == nil:
				batch.Rows, sources = append(batch.Rows, row), append(sources, record)
			case !errors.Is(err, rows.ErrBadRecord):
				return fmt.Errorf("cannot get the schema of topic %q partition %d offset %d: %w", record.Topic, record.Partition, record.Offset, err)
			default:
				if err := reject(feed.DeadLetter{Record: record, Reason: feed.Undecodable, Cause: err}); err != nil {
					return err
				}
			}
		}
	}
	batch.Refused = func(row int, cause error) error {
		refused++
		return reject(feed.DeadLetter{Record: sources[row], Reason: feed.Refused, Cause: cause})
	}
	batch.BeforeCommit = func() error { return gen.Reject(ctx, letters...) }
	if err := w.target.Write(ctx, batch); err != nil {
		return targetError(err)
	}
	w.link.Update(func(s *connect.Status) { s.Tables[0].Rows += int64(len(batch.Rows) - refused) })
	for _, b := range batches {
		w.ahead[b.Partition] = b.Next
	}
	w.mirror(ctx, gen)
	return nil
}

// mirror copies the offsets to the group, for tools that show lag. Nothing depends
// on them, so a failure only leaves them for the next Write or Check.
func (w *sinkWriter) mirror(ctx context.Context, gen *feed.Generation) {
	if len(w.ahead) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	progress := make([]feed.Progress, 0, len(w.ahead))
	for partition, offset := range w.ahead {
		progress = append(progress, feed.Progress{Partition: partition, Offset: offset})
	}
	if err := gen.Commit(ctx, progress...); err != nil {
		w.link.Logger.Debug("the group's offsets stay behind the table's", "cause", err)
		return
	}
	clear(w.ahead)
}

func targetError(err error) error {
	if errors.Is(err, target.ErrChanged) {
		return retry.Later(err)
	}
	return classify(err)
}
