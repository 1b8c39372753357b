package query

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/engine"
)

const largestURL = 16 << 10

// A Served table is a [*Table] of any types, or a [*View].
type Served interface {
	untyped() *reader
	serve(ctx context.Context, rawQuery string) (*listing, error)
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

// A listing is the answer to a GET. A key that is not there is no 404, which a client
// could not tell from that of a wrong URL.
type listing struct {
	Rows []shownRow `json:"rows"`
	Next string     `json:"next,omitempty"`
}

type shownRow struct {
	Key   json.RawMessage `json:"key"`
	Start *time.Time      `json:"start,omitempty"`
	End   *time.Time      `json:"end,omitempty"`
	Value json.RawMessage `json:"value"`
}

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
		fail(w, http.StatusNotFound, fmt.Errorf("no table %s is served here, only %q", engine.Quote([]byte(name)), slices.Sorted(maps.Keys(h))))
	case r.Method == http.MethodGet, r.Method == http.MethodHead:
		answer, err := t.serve(r.Context(), r.URL.RawQuery)
		if err != nil {
			err = t.untyped().explain(err)
		}
		reply(w, answer, err)
	case r.Method == http.MethodPost:
		answer, err := t.untyped().servePeer(w, r)
		if errors.As(err, new(refusal)) || errors.As(err, new(*http.MaxBytesError)) {
			w.Header().Set("Connection", "close")
		}
		reply(w, answer, err)
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		fail(w, http.StatusMethodNotAllowed, errors.New("tables are read-only; use GET"))
	}
}

func reply[T any](w http.ResponseWriter, answer *T, err error) {
	switch {
	case err == nil:
		write(w, http.StatusOK, answer)
	case errors.Is(err, ErrRetry):
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusServiceUnavailable, err)
	case errors.As(err, new(*http.MaxBytesError)):
		fail(w, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over %d bytes", largestRequest))
	case errors.As(err, new(refusal)):
		fail(w, http.StatusBadRequest, err)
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

func write[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

func (r *reader) untyped() *reader { return r }

func (t *Table[K, V]) serve(ctx context.Context, rawQuery string) (*listing, error) {
	q, err := t.parse(rawQuery)
	if err != nil {
		return nil, err
	}
	if q.stale {
		t = t.Stale()
	}
	l := &listing{Rows: []shownRow{}}
	if q.key != nil {
		row, err := t.find(ctx, q.key)
		if row != nil && err == nil {
			err = t.show(l, row)
		}
		return l, err
	}
	var last []byte
	room := pageBytes
	for row, err := range t.scan(ctx, q.bounds, q.limit+1) {
		if err == nil && (len(l.Rows) == q.limit || room <= 0) {
			l.Next = cursorMark + base64.RawURLEncoding.EncodeToString(last)
			break
		}
		if err == nil {
			err = t.show(l, row)
		}
		if err != nil {
			return nil, err
		}
		last, room = row.ID, room-len(row.ID)-len(row.Value)
	}
	return l, nil
}

func (t *Table[K, V]) show(l *listing, stored *storedRow) error {
	row, err := t.rowOf(stored)
	if err != nil {
		return err
	}
	var shown shownRow
	key := reflect.ValueOf(&row.Key).Elem()
	if t.order.windowed {
		key, shown.Start, shown.End = windowParts(key)
	}
	if key.Type() == reflect.TypeFor[[]byte]() {
		key = reflect.ValueOf(new(string(key.Bytes()))).Elem()
	}
	if shown.Key, err = toJSON(key); err == nil {
		shown.Value, err = toJSON(reflect.ValueOf(&row.Value).Elem())
	}
	if err == nil && t.order.windowed {
		_, err = json.Marshal(shown) // a time's year must have four digits
	}
	if err != nil {
		return fmt.Errorf("key %s: the row has no JSON form: %w", quote(row.Key), err)
	}
	l.Rows = append(l.Rows, shown)
	return nil
}

// windowParts takes apart an addressable topology.Windowed, whose type argument
// generic code cannot name.
func windowParts(window reflect.Value) (key reflect.Value, start, end *time.Time) {
	start, _ = reflect.TypeAssert[*time.Time](window.FieldByName("Start").Addr())
	end, _ = reflect.TypeAssert[*time.Time](window.FieldByName("End").Addr())
	return window.FieldByName("Key"), start, end
}
