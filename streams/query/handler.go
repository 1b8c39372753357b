package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/task"
)

const largestURL = 16 << 10

// A Served table is a [*Table] of any types, or a [*View].
type Served interface {
	untyped() *reader
	serve(ctx context.Context, rawQuery string, out *body) error
}

// Handler returns the HTTP route for some tables, and for no others. Mount it on
// every instance under /tables/ at its streams.Config.Address, which may have a path
// of its own. It checks no credentials, so wrap it in a handler that does.
//
// GET /tables/NAME?key=K answers for any key, with JSON that has no row or one. A 503
// is [ErrRetry]. docs/queries.md has the other parameters.
func Handler(tables ...Served) (http.Handler, error) {
	h := handler{}
	for i, t := range tables {
		if t == nil || reflect.ValueOf(t).IsZero() {
			return nil, fmt.Errorf("table %d is nil; check the error from query.Open", i+1)
		}
		name := t.untyped().spec.Name
		if h[name] != nil {
			return nil, fmt.Errorf("two tables are named %q; give each a handler of its own, or list it once", name)
		}
		h[name] = t
	}
	return h, nil
}

type handler map[string]Served

type failure struct {
	Error string `json:"error"`
	Retry bool   `json:"retry,omitempty"`
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	t := h[name]
	if r.Method != http.MethodPost && r.ContentLength != 0 {
		w.Header().Set("Connection", "close") // or the server would first wait for the body
	}
	switch {
	case len(r.URL.Path)+len(r.URL.RawQuery) > largestURL:
		fail(w, http.StatusRequestURITooLong, fmt.Errorf("the URL is over %d bytes", largestURL))
	case t == nil:
		w.Header().Set("Connection", "close")
		fail(w, http.StatusNotFound, fmt.Errorf("no table %s is served here, only %q", task.Quote([]byte(name)), slices.Sorted(maps.Keys(h))))
	case r.Method == http.MethodGet, r.Method == http.MethodHead:
		out := &body{w: w, timeout: t.untyped().timeout, contentType: jsonType}
		err := t.serve(r.Context(), r.URL.RawQuery, out)
		if err != nil {
			err = t.untyped().explain(err)
		}
		out.end(err)
	case r.Method == http.MethodPost:
		err := t.untyped().servePeer(w, r)
		if errors.As(err, new(refusal)) || errors.As(err, new(*http.MaxBytesError)) {
			w.Header().Set("Connection", "close")
		}
		if err != nil {
			replyError(w, err)
		}
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		fail(w, http.StatusMethodNotAllowed, errors.New("tables are read-only; use GET"))
	}
}

func replyError(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, ErrRetry):
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusServiceUnavailable, err)
	case errors.As(err, new(*http.MaxBytesError)):
		fail(w, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over %d bytes", largestRequest))
	case errors.As(err, new(refusal)):
		fail(w, http.StatusBadRequest, err)
	case errors.Is(err, ErrAmbiguous):
		fail(w, http.StatusConflict, err)
	case errors.As(err, new(peerError)):
		fail(w, http.StatusBadGateway, err)
	default:
		fail(w, http.StatusInternalServerError, err)
	}
}

// fail leaves out the stack of a panic, which follows the first line.
func fail(w http.ResponseWriter, code int, err error) {
	text, _, _ := strings.Cut(err.Error(), "\n")
	write(w, code, failure{text, code == http.StatusServiceUnavailable})
}

const jsonType = "application/json"

func write[T any](w http.ResponseWriter, code int, answer T) {
	begin(w, code, jsonType)
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
}

func begin(w http.ResponseWriter, code int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
}

// A body is an answer that is held back until it is whole, so that a failure can take
// its place. Only a large group makes it spill. A failure after that cuts it short.
type body struct {
	w           http.ResponseWriter
	timeout     time.Duration
	contentType string

	pending []byte
	begun   bool
}

// spill sends what is pending, if that is much.
func (b *body) spill() error {
	if len(b.pending) < 256<<10 {
		return nil
	}
	// The store's files are held meanwhile. Not every server has deadlines.
	control := http.NewResponseController(b.w)
	_ = control.SetWriteDeadline(time.Now().Add(b.timeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return b.send()
}

func (b *body) send() error {
	if !b.begun {
		begin(b.w, http.StatusOK, b.contentType)
	}
	_, err := b.w.Write(b.pending)
	b.pending, b.begun = b.pending[:0], true
	return err
}

func (b *body) end(err error) {
	if err == nil {
		_ = b.send() // it fails only if the client has gone
	} else if !b.begun {
		replyError(b.w, err)
	}
}
