package query

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
)

// A collected group has no bound, so a page holds only the id of a large one. Whoever
// needs its values asks again, and gets them one at a time, all as of one commit.
// Between instances each goes as an engine field, and a nil one ends them.

// largeGroup is the size past which a group is left out of its page.
const largeGroup = 1 << 20

// A listSerde is the serde of a collected group, whose type is V.
type listSerde[V any] interface {
	// WeirCollect decodes the items, in the order of the list.
	WeirCollect(items iter.Seq[[]byte]) (V, error)

	// WeirEach visits a pointer to each of those. It holds all of them if WeirSorts.
	WeirEach(items iter.Seq[[]byte], visit func(item any) error) error
	WeirSorts() bool
}

var errEnough = errors.New("no more items are wanted")

// withItems lets use go through the stored values of a large group, once.
func (r *router) withItems(ctx context.Context, row *storedRow, use func(items iter.Seq[[]byte]) error) error {
	s, err := r.instance()
	if err != nil {
		return err
	}
	peers := r.candidates(s, row.partition)
	if len(peers) == 0 {
		return queryable.Retry("partition %d is moving or being restored", row.partition)
	}
	read := r.items
	if peers[0] != s.Self {
		read = func(ctx context.Context, s *queryable.Instance, q *request, visit func([]byte) error) error {
			return r.peers.items(ctx, s, peers[0], q, visit)
		}
	}
	var readErr error
	err = task.Catch(func() error {
		return use(func(yield func([]byte) bool) {
			q := request{Partitions: []int32{row.partition}, Key: row.ID, Stale: r.stale, Items: true}
			readErr = whileItemsCome(ctx, r.timeout, func(ctx context.Context, visit func([]byte) error) error { return read(ctx, s, &q, visit) }, yield)
		})
	})
	return cmp.Or(err, readErr)
}

// whileItemsCome applies the timeout to the wait for items, and not to their use.
func whileItemsCome(ctx context.Context, limit time.Duration, read func(context.Context, func([]byte) error) error, yield func([]byte) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(limit, func() { cancel(queryable.Retry("it took over %v, which is Config.Timeout", limit)) })
	defer timeout.Stop()
	err := read(ctx, func(item []byte) error {
		timeout.Stop()
		if !yield(item) {
			return errEnough
		}
		timeout.Reset(limit)
		return nil
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
