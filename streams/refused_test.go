package streams_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// families lists the rows of "in" under their values, which name their parents.
func (f *fixture) families(b *topology.Builder) {
	grouped := ktable.GroupBy(ktable.From(b, f.topic("in")), "by-parent", serde.String(), func(_, v string) (string, bool) { return v, true })
	writeText(f, ktable.Count(grouped, "sizes"), "out")
	ktable.Collect(grouped, "children")
}

func TestKafkaAParentIDTooLongToStoreFailsOnlyItsChild(t *testing.T) {
	long := strings.Repeat("p", 1<<20+1)
	for _, advice := range []string{"skip the record", "OnFailure.Oversized"} {
		t.Run(advice, func(t *testing.T) {
			f := setup(t, 1)
			f.send("in", "a=p")
			f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Key: []byte("bad"), Value: []byte(long)}}, kgo.ProducerBatchMaxBytes(2<<20))
			f.send("in", "b=p")
			_ = f.start(f.families).fails("offset 1", "too long to store", advice, "--to-offset 2")

			if advice == "skip the record" {
				f.moveOffset("in", 2)
			} else {
				f.config.OnFailure.Oversized = streams.DeadLetter
			}
			app := f.start(f.families)
			app.reaches("out", map[string]string{"p": "2"})
			f.send("in", "bad=p")
			app.reaches("out", map[string]string{"p": "3"})
			app.stop()
			if f.config.OnFailure.Oversized == streams.DeadLetter && f.history("app-dead-letters") != "bad="+long {
				t.Error("the child is not the one dead letter")
			}
		})
	}
}

// Neither error has an offset to skip: one is of a stored table's key, and one lies past a repartition.
func TestKafkaThePolicyGetsAnAppPastAKeyThatALaterStepMade(t *testing.T) {
	lengthen := func(_, v string) (string, bool) {
		return strings.ReplaceAll(v, "long", strings.Repeat("p", 1<<20)), true
	}
	first := func(_, left, _ string, _ bool) (string, error) { return left, nil }
	for name, c := range map[string]struct {
		define        func(*fixture, topology.Table[string, string])
		without, with map[string]string
	}{
		"a stored table": {func(f *fixture, rows topology.Table[string, string]) {
			writeText(f, ktable.Count(ktable.GroupBy(ktable.SkipUnchanged(rows, "last"), "by-parent", serde.String(), lengthen), "sizes"), "out")
		}, map[string]string{"p": "1"}, map[string]string{"p": "2"}},
		"a foreign key": {func(f *fixture, rows topology.Table[string, string]) {
			writeText(f, ktable.ForeignKeyLeftJoin(rows, rows, "fk", lengthen, first), "out")
		}, map[string]string{"a": "p"}, map[string]string{"a": "p", "bad": "p"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, 1)
			define := func(b *topology.Builder) { c.define(f, ktable.From(b, f.topic("in"))) }
			f.send("in", "bad=long", "a=p")
			_ = f.start(define).fails("too long to store", "set Config.OnFailure.Oversized")

			f.config.OnFailure.Oversized = streams.Skip
			app := f.start(define)
			app.reaches("out", c.without)
			f.send("in", "bad=p")
			app.reaches("out", c.with)
			app.stop()
		})
	}
}

func TestKafkaAKeyTooLongForItsChangelogIsStoredOnceTheLimitIsRaised(t *testing.T) {
	f := setup(t, 1)
	app := f.start(f.counting)
	f.send("in", "a=p")
	app.reaches("out", map[string]string{"p": "1"})
	app.stop()
	f.set("app-counts-changelog", "max.message.bytes", "1000")
	long := strings.Repeat("p", 2000)
	f.send("in", "b="+long)
	_ = f.start(f.counting).fails("too long to store", "app-counts-changelog", "raise that to 2203")

	f.set("app-counts-changelog", "max.message.bytes", "2203")
	app = f.start(f.counting)
	app.reaches("out", map[string]string{"p": "1", long: "1"})
	app.stop()
}

func TestKafkaADeadLetterTooLargeForItsTopicGoesInParts(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "app-dead-letters", 3, "max.message.bytes=3000")
	f.config.OnFailure = deadLetterAll
	noise := make([]byte, 15_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	bad := &kgo.Record{
		Topic: f.Prefix + "in", Key: noise[:5000], Value: append([]byte("refused"), noise[5000:10_000]...),
		Headers: []kgo.RecordHeader{{Key: "own", Value: noise[10_000:]}},
	}
	f.produce([]*kgo.Record{bad})
	f.send("in", "k=1")
	app := f.start(f.countThenRefuse)
	app.reaches("by-key", map[string]string{"k": "1"})
	app.stop()
	if letters := app.Status().DeadLetters; letters != 1 {
		t.Errorf("the status counts %d dead letters", letters)
	}

	parts := f.read("app-dead-letters")
	var text []byte
	for i, part := range parts {
		if lastHeader(part, "__weir.errors.part") != fmt.Sprint(i+1, "/", len(parts)) || lastHeader(part, "__streams.errors.offset") != "0" {
			t.Fatalf("part %d has the headers %q", i+1, part.Headers)
		}
		text = append(text, part.Value...)
	}
	var whole kgo.Record
	f.check(json.Unmarshal(text, &whole))
	if !slices.Equal(whole.Key, bad.Key) || !slices.Equal(whole.Value, bad.Value) || lastHeader(&whole, "own") != lastHeader(bad, "own") ||
		lastHeader(&whole, "__streams.errors.message") != "not this one" {
		t.Error("the parts do not make up the letter")
	}
}

// dated reads "in" with each value as its record's time, in milliseconds.
func (f *fixture) dated(b *topology.Builder) topology.Stream[string, string] {
	return kstream.From(b, topology.NewTopic(f.Prefix+"in", serde.String(), serde.String(), topology.TimeFrom(func(r topology.Record[string, string]) (time.Time, error) {
		millis, err := strconv.ParseInt(r.Value, 10, 64)
		return time.UnixMilli(millis), err
	})))
}

func datedAt(at time.Time) string { return fmt.Sprint("k=", at.UnixMilli()) }

func (f *fixture) copyDated(b *topology.Builder) { kstream.To(f.dated(b), f.topic("out")) }

func (f *fixture) countDated(b *topology.Builder) {
	byKey := kstream.GroupBy(f.dated(b), "by-key", serde.String(), func(k, _ string) (string, bool) { return k, true })
	writeText(f, kstream.Count(byKey, "counts"), "out")
}

const anHourAhead = "message.timestamp.after.max.ms=3600000"

func TestKafkaATimeThatAnOutputRefusesIsADeadLetter(t *testing.T) {
	now := time.Now()
	good, ahead, far := datedAt(now), datedAt(now.Add(2*time.Hour)), datedAt(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
	old := datedAt(now.Add(-2 * time.Hour))
	t.Run("a stream", func(t *testing.T) {
		f := setup(t, 1)
		f.CreateTopic(t, "out", 1, anHourAhead, "message.timestamp.before.max.ms=3600000")
		f.config.OnFailure.UserError = streams.DeadLetter
		f.send("in", ahead, far, old, good)
		app := f.start(f.copyDated)
		app.reaches("out", map[string]string{"k": good[2:]})
		app.stop()
		f.wantHistory("out", good)
		f.wantHistory("app-dead-letters", ahead+" "+far+" "+old)
	})
	t.Run("a routed stream", func(t *testing.T) {
		f := setup(t, 1)
		f.CreateTopic(t, "out", 1, anHourAhead)
		f.config.OnFailure.UserError = streams.DeadLetter
		f.send("in", ahead, good)
		app := f.start(func(b *topology.Builder) {
			kstream.Route(f.dated(b), func(topology.Record[string, string]) (topology.Topic[string, string], error) {
				return f.topic("out"), nil
			})
		})
		app.reaches("out", map[string]string{"k": good[2:]})
		app.stop()
		f.wantHistory("app-dead-letters", ahead)
	})
	t.Run("an aggregate, which would keep the time", func(t *testing.T) {
		f := setup(t, 1)
		f.CreateTopic(t, "out", 1, anHourAhead, "cleanup.policy=compact")
		f.config.OnFailure.UserError = streams.DeadLetter
		f.send("in", good, ahead, far, good)
		app := f.start(f.countDated)
		app.reaches("out", map[string]string{"k": "2"})
		app.stop()
		f.wantHistory("app-dead-letters", ahead+" "+far)
	})
}

func TestKafkaTheAdviceAboutARefusedTimeWorks(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		name, setting string
		at            time.Time
		follow        func(*fixture)
		count         string
	}{
		{"ahead", "message.timestamp.after.max.ms", now.Add(2 * time.Hour), func(f *fixture) { f.set("out", "message.timestamp.after.max.ms", "86400000") }, "2"},
		{"behind", "message.timestamp.before.max.ms", now.Add(-2 * time.Hour), func(f *fixture) { f.set("out", "message.timestamp.before.max.ms", "86400000") }, "2"},
		{"policy", "message.timestamp.after.max.ms", now.Add(2 * time.Hour), func(f *fixture) { f.config.OnFailure.UserError = streams.Skip }, "1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := setup(t, 1)
			f.CreateTopic(t, "out", 1, c.setting+"=3600000", "cleanup.policy=compact")
			f.send("in", datedAt(c.at))
			_ = f.start(f.countDated).fails(c.setting+" is 3600000", "raise that", "OnFailure.UserError")

			c.follow(f)
			f.send("in", datedAt(now))
			app := f.start(f.countDated)
			app.reaches("out", map[string]string{"k": c.count})
			app.stop()
		})
	}
}

func TestKafkaANullKeyThatACompactedOutputRefusesIsADeadLetter(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "out", 1, "cleanup.policy=compact")
	f.CreateTopic(t, "app-dead-letters", 1, "cleanup.policy=compact")
	copying := func(b *topology.Builder) { kstream.To(kstream.From(b, f.topic("in")), f.topic("out")) }
	f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Value: []byte("keyless")}})
	f.send("in", "k=v")
	_ = f.start(copying).fails("offset 0", "is compacted", "OnFailure.UserError")

	f.config.OnFailure.UserError = streams.DeadLetter
	_ = f.start(copying).fails("dead letter cannot be written", "set its cleanup.policy to delete")

	f.set("app-dead-letters", "cleanup.policy", "delete")
	app := f.start(copying)
	app.reaches("out", map[string]string{"k": "v"})
	app.stop()
	f.wantHistory("app-dead-letters", "=keyless")
}

// sendStamped writes a record whose timestamp the client itself could not.
func (f *fixture) sendStamped(topic string, at time.Time) {
	record := kmsg.Record{Key: []byte("k"), Value: []byte("v")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, FirstTimestamp: at.UnixMilli(), MaxTimestamp: at.UnixMilli(), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	const lengthEnd, checksumEnd = 12, 21
	encoded := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(encoded)-lengthEnd), int32(crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))

	details, err := f.Admin.ListTopics(f.t.Context(), f.Prefix+topic)
	f.check(err)
	detail := details[f.Prefix+topic]
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.Topics = -1, []kmsg.ProduceRequestTopic{{
		Topic: detail.Topic, TopicID: detail.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}},
	}}
	client, err := kgo.NewClient(kgo.SeedBrokers(f.Brokers...))
	f.check(err)
	defer client.Close()
	response, err := request.RequestWith(f.t.Context(), client.Broker(int(detail.Partitions[0].Leader)))
	f.check(err)
	f.check(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func TestKafkaATimestampAfter2262IsReadAsItWasWritten(t *testing.T) {
	f := setup(t, 1)
	f.set("in", "message.timestamp.after.max.ms", "9223372036854775807")
	f.send("in", "first=v")
	f.sendStamped("in", time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
	app := f.start(func(b *topology.Builder) {
		kstream.To(kstream.Transform(kstream.From(b, f.topic("in")), func(r topology.Record[string, string]) ([]topology.Record[string, string], error) {
			return []topology.Record[string, string]{{Key: r.Key, Value: r.Time.UTC().Format(time.DateOnly), NullValue: r.Key != "k", Time: time.Now()}}, nil
		}), f.topic("out"))
	})
	app.reaches("out", map[string]string{"k": "9999-12-31"})
	app.stop()
}
