package query

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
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

// setFromText takes text as it is, and anything else as JSON.
func setFromText(target reflect.Value, text string) error {
	if isMessage(target.Type()) {
		return setMessage(target, text)
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		return setFromText(target.Elem(), text)
	}
	switch custom, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); {
	case ok:
		return custom.UnmarshalText([]byte(text))
	case target.Kind() == reflect.String:
		target.SetString(text)
	case isText(target.Type()):
		target.SetBytes([]byte(text))
	case !json.Valid([]byte(text)) || strings.TrimSpace(text) == "null":
		return errors.New("give it as JSON")
	default:
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		decoder.UseNumber()
		return decoder.Decode(target.Addr().Interface())
	}
	return nil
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
