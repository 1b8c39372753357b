package query

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/runtime/queryable"
	"github.com/weirstreams/weir/internal/task"
)

// servePeer writes the answer, unless it returns an error.
func (r *reader) servePeer(w http.ResponseWriter, post *http.Request) error {
	if post.ContentLength > largestRequest {
		return &http.MaxBytesError{Limit: largestRequest}
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // not every server has deadlines
	text, err := io.ReadAll(http.MaxBytesReader(w, post.Body, largestRequest))
	var q request
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
		err = json.Unmarshal(text, &q)
	}
	if err != nil {
		return refuse("the body is no request of another instance: %w; to read the table, use GET", err)
	}
	if q.Format != peerFormat {
		return refuse("the request has format %d, and this release knows format %d; to read the table, use GET", q.Format, peerFormat)
	}
	s, err := r.instance()
	if err == nil {
		err = r.check(s, &q)
	}
	if err != nil {
		return err
	}
	if q.Items {
		r.serveItems(post.Context(), s, &q, w)
		return nil
	}
	ctx, cancel := context.WithTimeout(post.Context(), r.timeout)
	defer cancel()
	pages, err := r.answer(ctx, s, &q)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ErrRetry) {
		err = queryable.Retry("it took over %v, which is Config.Timeout", r.timeout)
	}
	if err == nil {
		write(w, http.StatusOK, peerAnswer{peerFormat, pages})
	}
	return err
}

func (r *reader) check(s *queryable.Instance, q *request) error {
	count := len(r.partitions(s))
	distinct := slices.Compact(slices.Sorted(slices.Values(q.Partitions)))
	switch {
	case len(distinct) == 0 || len(distinct) != len(q.Partitions) || distinct[0] < 0:
		return refuse("the request must name some partitions, each once")
	case q.Key == nil && (q.Rows < 1 || q.Rows > largestPage || q.Bytes > pageBytes/len(distinct)):
		return refuse("a page may have 1 to %d rows, and all pages together %d bytes", largestPage, pageBytes)
	case q.Items && (!r.spec.Grouped || q.Key == nil || len(distinct) > 1):
		return refuse("items are those of one key of a collected table, in one partition")
	case q.Changelog != s.Changelogs[r.spec.Store]:
		return queryable.Retry("its address leads to another app")
	case int(distinct[len(distinct)-1]) >= count:
		return refuse("the table has only %d partitions", count)
	}
	return nil
}

// serveItems answers another instance's request for Items.
func (r *reader) serveItems(ctx context.Context, s *queryable.Instance, q *request, w http.ResponseWriter) {
	out := &body{w: w, timeout: r.timeout, contentType: "application/octet-stream"}
	var writeErr error
	read := func(ctx context.Context, visit func([]byte) error) error { return r.items(ctx, s, q, visit) }
	err := whileItemsCome(ctx, r.timeout, read, func(item []byte) bool {
		out.pending = task.AppendField(out.pending, item)
		writeErr = out.spill()
		return writeErr == nil
	})
	out.pending = task.AppendField(out.pending, nil)
	out.end(cmp.Or(writeErr, err))
}
