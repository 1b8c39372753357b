package query

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/weirstreams/weir/internal/runtime/site"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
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
func (r *reader) withItems(ctx context.Context, row *storedRow, use func(items iter.Seq[[]byte]) error) error {
	s, err := r.site()
	if err != nil {
		return err
	}
	peers := r.candidates(s, row.partition)
	if len(peers) == 0 {
		return site.Retry("partition %d is moving or being restored", row.partition)
	}
	read := r.ownItems
	if peers[0] != s.Self {
		read = func(ctx context.Context, s *site.Site, q *request, visit func([]byte) error) error {
			return r.peersItems(ctx, s, peers[0], q, visit)
		}
	}
	var readErr error
	err = task.Catch(func() error {
		return use(func(yield func([]byte) bool) {
			q := request{Partitions: []int32{row.partition}, Key: row.ID, Stale: r.stale, Items: true}
			readErr = r.whileItemsCome(ctx, func(ctx context.Context, visit func([]byte) error) error { return read(ctx, s, &q, visit) }, yield)
		})
	})
	return cmp.Or(err, readErr)
}

// whileItemsCome applies the timeout to the wait for items, and not to their use.
func (r *reader) whileItemsCome(ctx context.Context, read func(context.Context, func([]byte) error) error, yield func([]byte) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(r.timeout, func() { cancel(site.Retry("it took over %v, which is Config.Timeout", r.timeout)) })
	defer timeout.Stop()
	err := read(ctx, func(item []byte) error {
		timeout.Stop()
		if !yield(item) {
			return errEnough
		}
		timeout.Reset(r.timeout)
		return nil
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (r *reader) ownItems(ctx context.Context, s *site.Site, q *request, visit func(item []byte) error) error {
	read := site.Read{Store: r.spec.Store, Partitions: q.Partitions, Prefix: r.storeKey(q.Key), Stale: q.Stale}
	return s.Read(ctx, read, func(ctx context.Context, p *state.Picture) error {
		return r.spec.Items(p, read.Prefix, func(item []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(append([]byte{}, item...))
		})
	})
}

func (r *reader) peersItems(ctx context.Context, s *site.Site, peer site.Peer, q *request, visit func(item []byte) error) error {
	response, url, err := r.post(ctx, s, peer, q)
	if err != nil {
		return fmt.Errorf("instance %q: %w", peer.ID, err)
	}
	defer response.Body.Close()
	answer := bufio.NewReader(response.Body)
	var item bytes.Buffer // which grows only by what really comes
	for {
		size, err := binary.ReadUvarint(answer)
		if size == 0 && err == nil {
			return nil
		}
		item.Reset()
		if err == nil {
			_, err = io.CopyN(&item, answer, int64(size-1))
		}
		if err != nil {
			return site.Retry("the answer from %s broke off: %w", url, err)
		}
		if err := visit(append([]byte{}, item.Bytes()...)); err != nil {
			return err
		}
	}
}

// serveItems answers another instance's request for Items.
func (r *reader) serveItems(ctx context.Context, s *site.Site, q *request, w http.ResponseWriter) {
	out := &body{w: w, timeout: r.timeout, contentType: "application/octet-stream"}
	var writeErr error
	read := func(ctx context.Context, visit func([]byte) error) error { return r.ownItems(ctx, s, q, visit) }
	err := r.whileItemsCome(ctx, read, func(item []byte) bool {
		out.pending = task.AppendField(out.pending, item)
		writeErr = out.spill()
		return writeErr == nil
	})
	out.pending = task.AppendField(out.pending, nil)
	out.end(cmp.Or(writeErr, err))
}
