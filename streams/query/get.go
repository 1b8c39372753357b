package query

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
)

const (
	usualLimit   = 100
	largestLimit = 10_000

	// cursorMark keeps the cursor of an empty key from being empty.
	cursorMark = "c"
)

var parameters = []string{"key", "first", "last", "prefix", "since", "until", "after", "limit", "stale", "partition"}

// A getRequest is what a GET asks.
type getRequest struct {
	key []byte // an id, if it is for one row
	bounds
	limit int
	stale bool

	partition *int32 // or nil for all
}

// parse refuses what it does not know: a misspelt "key" would list the whole table.
func (t *Table[K, V]) parse(rawQuery string) (q getRequest, err error) {
	given, err := url.ParseQuery(rawQuery)
	if err != nil {
		return q, refuse("the query string is malformed: %w", err)
	}
	for name, values := range given {
		if !slices.Contains(parameters, name) {
			return q, refuse("there is no parameter %s, only %q", task.Quote([]byte(name)), parameters)
		} else if len(values) > 1 {
			return q, refuse("%q is given %d times; give it once", name, len(values))
		}
	}
	q.limit, err = strconv.Atoi(cmp.Or(given.Get("limit"), strconv.Itoa(usualLimit)))
	if err != nil || q.limit < 1 || q.limit > largestLimit {
		return q, refuse(`"limit" must be a number from 1 to %d`, largestLimit)
	}
	if q.stale, err = strconv.ParseBool(cmp.Or(given.Get("stale"), "false")); err != nil {
		return q, refuse(`"stale" must be true or false`)
	}
	if given.Has("partition") {
		partition, err := strconv.ParseInt(given.Get("partition"), 10, 32)
		if err != nil {
			return q, refuse(`"partition" must be a partition's number`)
		}
		q.partition = new(int32(partition))
	}
	if given.Has("after") {
		cursor, marked := strings.CutPrefix(given.Get("after"), cursorMark)
		if q.After, err = base64.RawURLEncoding.AppendDecode([]byte{}, []byte(cursor)); err == nil {
			_, err = t.keyOf(q.After)
		}
		if err != nil || !marked {
			return q, refuse(`"after" must be the "next" of an earlier answer`)
		}
	}
	return q, t.parseKeys(given, &q)
}

func (t *Table[K, V]) parseKeys(given url.Values, q *getRequest) (err error) {
	first, last := "first", "last"
	switch keyed := given.Has("key"); {
	case keyed && (given.Has(first) || given.Has(last) || given.Has("prefix") || given.Has("after") && !t.order.windowed):
		return refuse(`give either "key", or the parameters of a range`)
	case (given.Has("since") || given.Has("until")) && (!keyed || !t.order.windowed):
		return refuse(`"since" and "until" are for the windows of one "key"`)
	case keyed && !t.order.windowed:
		q.key, err = t.parseKey(given, "key", time.Time{}, time.Time{})
		return err
	case keyed:
		first, last = "key", "key"
	case given.Has("prefix"):
		q.Prefix, err = append([]byte{}, given.Get("prefix")...), t.order.checkPrefixes()
	}
	since, sinceErr := parseTime(given, "since", time.Time{})
	until, untilErr := parseTime(given, "until", endOfTime)
	err = cmp.Or(err, sinceErr, untilErr)
	if err == nil && given.Has(first) {
		q.First, err = t.parseKey(given, first, roundUp(since), time.Time{})
	}
	if err == nil && given.Has(last) {
		q.Last, err = t.parseKey(given, last, until, endOfTime)
	}
	return err
}

func parseTime(given url.Values, name string, otherwise time.Time) (time.Time, error) {
	if !given.Has(name) {
		return otherwise, nil
	}
	at, err := time.Parse(time.RFC3339, given.Get(name))
	if err != nil {
		return at, refuse("%q must be a time such as 2026-01-31T12:00:00Z", name)
	}
	return at, nil
}

// parseKey returns the id of a parameter, in the given window if the table has windows.
func (t *Table[K, V]) parseKey(given url.Values, name string, start, end time.Time) ([]byte, error) {
	key := t.blankKey()
	target := reflect.ValueOf(&key).Elem()
	if t.order.windowed {
		inner, from, to := windowParts(target)
		target, *from, *to = inner, start, end
	}
	if err := setFromText(target, given.Get(name)); err != nil {
		return nil, refuse("%q is %s, which is no key of type %v: %w", name, task.Quote([]byte(given.Get(name))), target.Type(), err)
	}
	return t.idOf(key)
}

// blankKey returns a key to fill in. Only the serde can make a dynamic message that
// knows its fields, which it does from the empty encoding.
func (t *Table[K, V]) blankKey() (key K) {
	if isMessage(t.order.inner) {
		var id []byte
		if t.order.windowed {
			id = make([]byte, operator.SpanSize)
		}
		key, _ = t.keyOf(id) // with required fields that fails, and setMessage makes do
	}
	return key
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

// windowParts takes apart an addressable topology.Windowed, whose type argument
// generic code cannot name.
func windowParts(window reflect.Value) (key reflect.Value, start, end *time.Time) {
	start, _ = reflect.TypeAssert[*time.Time](window.FieldByName("Start").Addr())
	end, _ = reflect.TypeAssert[*time.Time](window.FieldByName("End").Addr())
	return window.FieldByName("Key"), start, end
}
