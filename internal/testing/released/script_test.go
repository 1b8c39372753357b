package released

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/topology"
)

// A scenario is one branch of the app, with its input and what that must come to. The
// results are worked out from the operators' documentation, and never recorded.
type scenario struct {
	partitions int32 // of its inputs; 0 is 1
	build      func(s *builder)

	// A line of input is "topic key value time", and may end with a header's value.
	input map[stage]string

	// An output's records are "key=value@time", and then any header's value. Of a table,
	// only the last for each key counts.
	tables, streams map[string][]string

	// forgets has the tags of a store whose old entries must all be gone in the end. No
	// output would show that they had stayed.
	forgets map[string]string
}

// A stage is a part of the input. Each is worked off before the next begins.
type stage int

const (
	// The release that writes the fixture gets these.
	initial stage = iota
	answersUnread
	subscriptionsUnread
	repartitionsUnread
	interrupted

	// The release that opens it gets these.
	resumed
	later
	last
)

// A builder is what the scenarios are built on.
type builder struct {
	*topology.Builder
	registry *schemaregistry.Client

	// These differ between the release that writes and the one that opens.
	fixed bool
	delay func(step string)
}

// Times are in milliseconds from here.
const epoch = 1_700_000_000_000

const (
	null = "-"

	// longMark stands for a value that no record of an internal topic has room for.
	longMark    = "<long>"
	recordLimit = "1500"
)

var long = strings.Repeat("0123456789", 200)

func inputOf(t *testing.T, lines string) (records []*kgo.Record) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		words := strings.Fields(line)
		at, err := strconv.ParseInt(words[3], 10, 64)
		check(t, err)
		r := &kgo.Record{Topic: words[0], Key: []byte(words[1]), Timestamp: time.UnixMilli(epoch + at)}
		if words[2] != null {
			r.Value = []byte(strings.ReplaceAll(words[2], longMark, long))
		}
		for _, value := range words[4:] {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: "note", Value: []byte(value)})
		}
		records = append(records, r)
	}
	return records
}

func (r record) asOutput() string {
	value := null
	if r.value != nil {
		value = strings.ReplaceAll(string(r.value), long, longMark)
	}
	text := fmt.Sprintf("%s=%s@%d", r.key, value, r.time-epoch)
	for _, h := range r.headers {
		text += " " + string(h.Value)
	}
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
