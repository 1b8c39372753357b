package streams_test

import (
	"hash/crc32"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func (f *fixture) copyingTable(b *topology.Builder) {
	ktable.To(ktable.From(b, f.topic("in")), f.topic("out"))
}

// purgedOutput returns an app that has stopped as the first row of its output was deleted.
func purgedOutput(t *testing.T, advice string) *fixture {
	f := setup(t, 1)
	f.send("in", "a=1", "b=2")
	app := f.start(f.copyingTable)
	app.reaches("out", map[string]string{"a": "1", "b": "2"})
	f.set("out", "cleanup.policy", "compact,delete")
	f.deleteRecords("out", 1)
	wantIs(t, app.fails("rows that the app wrote were deleted", advice), streams.ErrDataLoss)
	wantIs(t, f.start(f.copyingTable).fails("rows that the app wrote were deleted"), streams.ErrDataLoss)
	return f
}

func TestKafkaATableOutputThatLosesRowsStopsTheApp(t *testing.T) {
	t.Run("and it is built again", func(t *testing.T) {
		f := purgedOutput(t, higherGeneration)
		f.config.Generation = 2
		f.start(f.copyingTable).settles("out", map[string]string{"a": "1", "b": "2"})
	})
	t.Run("and it was meant to expire", func(t *testing.T) {
		f := purgedOutput(t, "ktable.ToStream and kstream.To")
		f.send("in", "c=3")
		app := f.start(func(b *topology.Builder) { kstream.To(ktable.ToStream(ktable.From(b, f.topic("in"))), f.topic("out")) })
		app.until("the new row is written", func() bool { return f.table("out")["c"] == "3" })
		app.stop()
	})
}

func TestKafkaRecordsFromBeforeTheAppMayBeDeletedFromItsOutput(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "out", 1, "cleanup.policy=compact,delete")
	f.send("out", "old=1")
	f.config.ExistingRows = streams.Share
	app := f.start(f.copyingTable)
	app.ready()
	app.stop()
	f.deleteRecords("out", 1)
	f.send("in", "a=1")
	f.start(f.copyingTable).reaches("out", map[string]string{"a": "1"})
}

func TestKafkaANewKeySchemaLeavesOneRowForEachKey(t *testing.T) {
	f := setup(t, 3)
	registry, err := schemaregistry.Connect(f.RegistryURL)
	f.check(err)
	for i, schema := range []string{`"string"`, `{"type": "string", "avro.java.string": "String"}`} {
		value := strconv.Itoa(i)
		f.send("in", "a="+value, "b="+value, "c="+value, "d="+value)
		app := f.start(func(b *topology.Builder) {
			ktable.To(ktable.From(b, f.topic("in")), topology.NewTopic(f.Prefix+"out", avro.Of[string](registry, avro.Schema(schema)), serde.String()))
		})
		app.until("it has written every row", func() bool { return f.drained() && strings.Count(f.history("out"), "="+value) == 4 })
		app.stop()
	}
	if rows := f.table("out"); len(rows) != 4 {
		t.Errorf("the output has %d rows for 4 keys: %q", len(rows), rows)
	}
}

// reversed has the canonical bytes of the serde within it, under a header that says to reverse them.
type reversed struct {
	framed
	header string
}

func (r reversed) Append(dst []byte, key string) ([]byte, error) {
	return r.AppendCanonical(append(dst, r.header...), key)
}

func (r reversed) Decode(src []byte) (string, error) {
	key := src[1:]
	if string(src[:1]) != r.header {
		key = []byte{key[1], key[0]}
	}
	return string(key), nil
}

func (f *fixture) copyingTableAs(keys serde.Serde[string], by topology.Partitioner) func(*topology.Builder) {
	return func(b *topology.Builder) {
		ktable.To(ktable.From(b, f.topic("in")), topology.NewTopic(f.Prefix+"out", keys, serde.String(), topology.PartitionedBy(by)))
	}
}

func TestKafkaAKeySchemaThatWouldLeaveStaleRowsInAnOutputIsRefused(t *testing.T) {
	f := setup(t, 1)
	f.config.OnFailure = streams.FailurePolicy{Undecodable: streams.Skip, UserError: streams.Skip}
	before := f.copyingTableAs(reversed{framed{plain: serde.String()}, "1"}, topology.Murmur2())
	f.send("in", "ab=1")
	app := f.start(before)
	app.reaches("out", map[string]string{"1ab": "1"})
	app.stop()

	f.send("in", "ab=2")
	after := f.copyingTableAs(reversed{framed{plain: serde.String()}, "2"}, topology.Murmur2())
	wantIs(t, f.start(after).fails("does not fit this key", "Undo the change"), streams.ErrIncompatible)
	f.start(before).reaches("out", map[string]string{"1ab": "2"})
}

func TestKafkaAnotherPartitionerOnAnOutputMovesItsRows(t *testing.T) {
	f := setup(t, 3)
	f.send("in", numbered(30, "x")...)
	app := f.start(f.copyingTableAs(serde.String(), topology.Murmur2()))
	app.reaches("out", asTable(numbered(30, "x")))
	app.stop()

	f.send("in", numbered(15, "y")...)
	app = f.start(f.copyingTableAs(serde.String(), topology.CRC32()))
	app.changed()
	rows := f.placedRows("out")
	for key, value := range asTable(numbered(30, "x"), numbered(15, "y")) {
		at := placedKey{int32(crc32.ChecksumIEEE([]byte(key)) % 3), key}
		if rows[at] != value {
			t.Errorf("%v is %q, want %q", at, rows[at], value)
		}
	}
	if len(rows) != 30 {
		t.Errorf("the output has %d rows for 30 keys: %v", len(rows), rows)
	}
}

func TestKafkaAnotherKeySerdeOnATableOutputNeedsAGeneration(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=1")
	app := f.start(f.copyingTable)
	app.reaches("out", map[string]string{"a": "1"})
	app.stop()
	quoting := f.copyingTableAs(serde.JSON[string](), topology.Murmur2())
	wantIs(t, f.start(quoting).fails("holds keys encoded as", higherGeneration), streams.ErrIncompatible)
	f.generation(2, quoting).settles("out", map[string]string{`"a"`: "1"})
}

func TestRetentionLeavesAnOldStreamInAnOutputThatTheAppCreated(t *testing.T) {
	f, broker := setupOdd(t)
	f.set("in", "retention.ms", "-1")
	f.produce([]*kgo.Record{{Topic: "in", Key: []byte("a"), Value: []byte("1"), Timestamp: time.Now().AddDate(0, -1, 0)}})
	app := f.start(func(b *topology.Builder) { kstream.To(kstream.From(b, f.topic("in")), f.topic("out")) })
	app.reaches("out", map[string]string{"a": "1"})
	app.stop()
	broker.ApplyRetention()
	if got := f.history("out"); got != "a=1" {
		t.Errorf("the output holds %q", got)
	}
}
