package query

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"reflect"
	"time"
)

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

// A listing is the answer to a GET: its rows, and a cursor if there are more. A key that
// is not there is no 404, which a client could not tell from that of a wrong URL.
type listing struct {
	*body
	rows int
}

// A shownKey is a row without its value.
type shownKey struct {
	Key   json.RawMessage `json:"key"`
	Start *time.Time      `json:"start,omitempty"`
	End   *time.Time      `json:"end,omitempty"`
}

func (l *listing) add(text string) { l.pending = append(l.pending, text...) }

// beginRow takes the JSON of a shownKey.
func (l *listing) beginRow(key []byte) {
	if l.rows > 0 {
		l.add(",")
	}
	l.rows++
	l.pending = append(l.pending, key[:len(key)-1]...)
	l.add(`,"value":`)
}

func (t *Table[K, V]) serve(ctx context.Context, rawQuery string, out *body) error {
	q, err := t.parse(rawQuery)
	if err != nil {
		return err
	}
	if q.stale {
		t = t.Stale()
	}
	if q.partition != nil {
		t = t.Partition(*q.partition)
	}
	l := &listing{body: out}
	l.add(`{"rows":[`)
	if q.key != nil {
		row, err := t.find(ctx, q.key)
		if row != nil && err == nil {
			err = t.show(ctx, l, row)
		}
		l.add("]}\n")
		return err
	}
	var last []byte
	room := pageBytes
	for row, err := range t.scan(ctx, q.bounds, q.limit+1) {
		if err == nil && (l.rows == q.limit || room <= 0) {
			l.add(`],"next":"` + cursorMark + base64.RawURLEncoding.EncodeToString(last) + "\"}\n")
			return nil
		}
		if err == nil {
			err = t.show(ctx, l, row)
		}
		if err != nil {
			return err
		}
		last, room = row.ID, room-len(row.ID)-len(row.Value)
		if row.Large {
			room = 0
		}
	}
	l.add("]}\n")
	return nil
}

func (t *Table[K, V]) show(ctx context.Context, l *listing, stored *storedRow) error {
	key, err := t.keyOf(stored.ID)
	if err != nil {
		return err
	}
	head, err := t.showKey(key)
	switch {
	case err != nil:
	case stored.Large:
		err = t.showItems(ctx, l, head, stored)
	default:
		err = t.showValue(ctx, l, head, stored)
	}
	if err != nil {
		return fmt.Errorf("key %s: %w", quote(key), err)
	}
	return nil
}

func (t *Table[K, V]) showKey(k K) (text []byte, err error) {
	var shown shownKey
	key := reflect.ValueOf(&k).Elem()
	if t.order.windowed {
		key, shown.Start, shown.End = windowParts(key)
	}
	if key.Type() == reflect.TypeFor[[]byte]() {
		key = reflect.ValueOf(new(string(key.Bytes()))).Elem()
	}
	if shown.Key, err = toJSON(key); err == nil {
		text, err = json.Marshal(shown) // a time's year must have four digits
	}
	return text, noJSON(err)
}

func (t *Table[K, V]) showValue(ctx context.Context, l *listing, head []byte, stored *storedRow) error {
	value, _, err := t.valueOf(ctx, stored)
	if err != nil {
		return err
	}
	text, err := toJSON(reflect.ValueOf(&value).Elem())
	l.beginRow(head)
	l.pending = append(append(l.pending, text...), '}')
	return noJSON(err)
}

// showItems shows nothing if the group has become empty.
func (t *Table[K, V]) showItems(ctx context.Context, l *listing, head []byte, stored *storedRow) error {
	if t.list.WeirSorts() {
		select {
		case t.sorting <- struct{}{}:
			defer func() { <-t.sorting }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	separator := "["
	err := t.withItems(ctx, stored, func(items iter.Seq[[]byte]) error {
		return t.list.WeirEach(items, func(item any) error {
			text, err := toJSON(reflect.ValueOf(item).Elem())
			if err != nil {
				return noJSON(err)
			}
			if separator == "[" {
				l.beginRow(head)
			}
			l.pending, separator = append(append(l.pending, separator...), text...), ","
			return l.spill()
		})
	})
	if separator != "[" {
		l.add("]}")
	}
	return err
}

func noJSON(err error) error {
	if err != nil {
		return fmt.Errorf("the row has no JSON form: %w", err)
	}
	return nil
}

// windowParts takes apart an addressable topology.Windowed, whose type argument
// generic code cannot name.
func windowParts(window reflect.Value) (key reflect.Value, start, end *time.Time) {
	start, _ = reflect.TypeAssert[*time.Time](window.FieldByName("Start").Addr())
	end, _ = reflect.TypeAssert[*time.Time](window.FieldByName("End").Addr())
	return window.FieldByName("Key"), start, end
}
