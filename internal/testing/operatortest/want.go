package operatortest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantEqual ends the test unless two values are deeply equal.
func WantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

// WantError ends the test unless there is an error whose text has every part.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("the error lacks %q:\n%v", part, err)
		}
	}
}

// Records commits, and returns the records that a topic has gained.
func Records[K, V any](t testing.TB, d *streamstest.Driver, topic topology.Topic[K, V]) []topology.Record[K, V] {
	t.Helper()
	Must(t, d.Commit())
	records, err := streamstest.Read(d, topic)
	Must(t, err)
	return records
}

// WantWrites commits, and ends the test unless a topic has gained just these
// records, each as "key=value" with ∅ for a null. Kafka orders the records of one
// key only, so they are listed by key.
func WantWrites[K, V any](t testing.TB, d *streamstest.Driver, topic topology.Topic[K, V], want ...string) {
	t.Helper()
	records := Records(t, d, topic)
	slices.SortStableFunc(records, func(a, b topology.Record[K, V]) int {
		return strings.Compare(text(a.Key, a.NullKey), text(b.Key, b.NullKey))
	})
	var got []string
	for _, r := range records {
		got = append(got, text(r.Key, r.NullKey)+"="+text(r.Value, r.NullValue))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("topic %q gained %q, want %q", topic.Name(), got, want)
	}
}

func text(v any, null bool) string {
	if null {
		return "∅"
	}
	return fmt.Sprint(v)
}

// WantTable commits, and ends the test unless a topic's latest values are these.
func WantTable[K comparable, V any](t testing.TB, d *streamstest.Driver, topic topology.Topic[K, V], want map[K]V) {
	t.Helper()
	Must(t, d.Commit())
	got, err := streamstest.Table(d, topic)
	Must(t, err)
	WantEqual(t, got, want)
}
