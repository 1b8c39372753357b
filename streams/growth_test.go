package streams_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func (f *fixture) grow(topic string, by int) {
	f.t.Helper()
	before, err := f.Admin.ListEndOffsets(f.t.Context(), f.Prefix+topic)
	f.check(err)
	_, err = f.Admin.CreatePartitions(f.t.Context(), by, f.Prefix+topic)
	f.check(err)
	kafkatest.Eventually(f.t, "the new partitions serve", func() bool {
		ends, err := f.Admin.ListEndOffsets(f.t.Context(), f.Prefix+topic)
		return err == nil && ends.Error() == nil && len(ends[f.Prefix+topic]) == len(before[f.Prefix+topic])+by
	})
}

// numbered gives the keys from 0 one value, in the form that send takes. With none they are tombstones.
func numbered(keys int, value string) (rows []string) {
	for i := range keys {
		rows = append(rows, strings.TrimSuffix(fmt.Sprint(i, "=", value), "="))
	}
	return rows
}

func asTable(batches ...[]string) map[string]string {
	table := map[string]string{}
	for _, batch := range batches {
		for _, row := range batch {
			key, value, ok := strings.Cut(row, "=")
			if table[key] = value; !ok {
				delete(table, key)
			}
		}
	}
	return table
}

type placedKey struct {
	partition int32
	key       string
}

// placedRows is what compaction would leave of a topic.
func (f *fixture) placedRows(topic string) map[placedKey]string {
	rows := map[placedKey]string{}
	for _, r := range f.read(topic) {
		at := placedKey{r.Partition, string(r.Key)}
		if rows[at] = string(r.Value); r.Value == nil {
			delete(rows, at)
		}
	}
	return rows
}

func TestKafkaATableInputGrows(t *testing.T) {
	for _, when := range []string{"before the first start", "while the app runs", "between runs"} {
		t.Run(when, func(t *testing.T) {
			f := setup(t, 2)
			f.send("in", numbered(40, "x")...)
			define := f.countingRows
			var app *run
			if when != "before the first start" {
				app = f.start(define)
				app.reaches("out", map[string]string{"x": "40"})
			}
			if when == "between runs" {
				app.stop()
			}
			f.grow("in", 3)
			f.send("in", numbered(30, "y")...)
			f.send("in", numbered(10, "")...)
			if when != "while the app runs" {
				app = f.start(define)
			}
			app.settles("out", map[string]string{"x": "10", "y": "20"})

			f.grow("in", 2)
			f.send("in", numbered(35, "z")...)
			app.settles("out", map[string]string{"x": "5", "z": "35"})
			app.stop()
		})
	}
}

func TestKafkaOneSideOfAJoinGrowsUnderTwoInstances(t *testing.T) {
	f := setup(t, 2)
	f.CreateTopic(t, "other", 2)
	define := func(b *topology.Builder) {
		both := func(_, l, r string) (string, error) { return l + r, nil }
		writeText(f, ktable.Join(ktable.From(b, f.topic("in")), ktable.From(b, f.topic("other")), both), "out")
	}
	f.send("in", numbered(30, "a")...)
	f.send("other", numbered(30, "b")...)
	first, second := f.node("first", t.TempDir(), define), f.node("second", t.TempDir(), define)
	first.settles("out", asTable(numbered(30, "ab")))
	second.has("active=1")

	f.grow("other", 3)
	f.send("other", numbered(20, "c")...)
	f.send("in", numbered(10, "d")...)
	first.settles("out", asTable(numbered(30, "ab"), numbered(20, "ac"), numbered(10, "dc")))
	first.stop()
	second.stop()
}

func TestKafkaAProducerChangesItsPartitioner(t *testing.T) {
	f := setup(t, 3)
	f.send("in", numbered(30, "x")...)
	app := f.start(f.countingRows)
	app.reaches("out", map[string]string{"x": "30"})

	var batch []*kgo.Record
	for i := range 20 {
		batch = append(batch, &kgo.Record{Topic: f.Prefix + "in", Key: fmt.Append(nil, i), Value: []byte("y")})
	}
	f.produce(batch, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	app.settles("out", map[string]string{"x": "10", "y": "20"})
	app.stop()
}

func TestKafkaAStreamThatIsCountedByKeyGrows(t *testing.T) {
	f := setup(t, 2)
	app := f.start(func(b *topology.Builder) {
		records := kstream.From(b, f.topic("in"))
		f.countByKey(records)
		kstream.To(records, f.topic("copy"))
	})
	f.send("in", numbered(30, "x")...)
	app.reaches("keys", asTable(numbered(30, "1")))
	f.grow("in", 3)
	f.send("in", numbered(30, "y")...)
	app.settles("keys", asTable(numbered(30, "2")))
	app.stop()
	if got := len(f.read("copy")); got != 60 {
		t.Errorf("60 records were copied as %d", got)
	}
}

func TestKafkaANewPartitionsRecordsAreNotLate(t *testing.T) {
	f := setup(t, 1)
	f.click(0, "home", 10)
	app := f.start(f.clicksByMinute())
	app.until("it has read all", f.drained)
	f.grow("in", 1)
	f.click(1, "home", 20)
	f.click(0, "home", 130)
	f.click(1, "home", 130)
	app.settles("out", map[string]string{"home@0": "2"})
	app.stop()
}

// The row lies in a partition other than its lookup's. With LatestRows no step goes by time.
func TestKafkaALookupFindsARowThatHasJustMoved(t *testing.T) {
	for _, move := range []string{"added partitions", "another partitioner"} {
		t.Run(move, func(t *testing.T) {
			f := setup(t, 2)
			f.CreateTopic(t, "rows", 2)
			define := func(b *topology.Builder) {
				both := func(_, v, row string, _ bool) (string, error) { return v + row, nil }
				events, rows := kstream.From(b, f.topic("in")), ktable.From(b, f.topic("rows"))
				kstream.To(kstream.LeftJoinTable(events, rows, "lookups", both, kstream.LatestRows()), f.topic("out"))
			}
			f.send("rows", numbered(20, "a")...)
			f.send("in", numbered(20, "x")...)
			first, second := f.node("first", t.TempDir(), define), f.node("second", t.TempDir(), define)
			first.has("active=1")
			second.has("active=1")
			first.reaches("out", asTable(numbered(20, "xa")))

			key := "new"
			for task.Murmur2.Place([]byte(key), 5) < 2 {
				key += "r"
			}
			if move == "added partitions" {
				f.grow("rows", 3)
				f.send("rows", key+"=b")
			} else {
				row := &kgo.Record{Topic: f.Prefix + "rows", Key: []byte(key), Value: []byte("b"), Partition: 1 - task.Murmur2.Place([]byte(key), 2)}
				f.produce([]*kgo.Record{row}, kgo.RecordPartitioner(kgo.ManualPartitioner()))
			}
			f.send("in", key+"=y")
			first.settles("out", asTable(numbered(20, "xa"), []string{key + "=yb"}))
			first.stop()
			second.stop()
		})
	}
}

func TestKafkaAnOutputThatGrowsKeepsOneRowForEachKey(t *testing.T) {
	f := setup(t, 2)
	f.send("in", numbered(30, "x")...)
	app := f.start(f.copyingTable)
	app.reaches("out", asTable(numbered(30, "x")))
	f.grow("out", 3)
	for _, value := range []string{"y", "z"} {
		f.send("in", numbered(30, value)...)
		app.reaches("out", asTable(numbered(30, value)))
		app.stop()
		app = f.start(f.copyingTable)
	}
	if rows := f.placedRows("out"); len(rows) != 30 {
		t.Errorf("the output has %d rows for 30 keys: %v", len(rows), rows)
	}
}
