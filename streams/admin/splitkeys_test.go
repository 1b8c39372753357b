package admin_test

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/admin"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

// place writes 120 keys in a format that takes their numbers, as if the topic had some count of partitions.
func (s *site) place(topic string, by task.Partitioner, partitions int32, format string) {
	s.t.Helper()
	var records []*kgo.Record
	for i := range 120 {
		key := fmt.Appendf(nil, format, i)
		records = append(records, &kgo.Record{Topic: s.Prefix + topic, Partition: by.Place(key, partitions), Key: key, Value: fmt.Appendf(nil, "g%d", i%3)})
	}
	s.write(records...)
}

func (s *site) write(records ...*kgo.Record) {
	s.t.Helper()
	must(s.t, s.newClient().ProduceSync(s.t.Context(), records...).FirstErr())
}

// streamsApp leaves the traces of a Kafka Streams app that reads "in" and has a store.
func (s *site) streamsApp() {
	s.topic("in", 7)
	s.topic("ks-rows-changelog", 7, "cleanup.policy=compact")
	s.commit("ks", "in", 0)
}

func splitBy(by task.Partitioner, partitions int32, before, after string, words ...string) func(*site) {
	return func(s *site) {
		s.streamsApp()
		s.place("in", task.Murmur2, 7, before)
		s.wantAudit("ks", defaults)
		s.place("in", by, partitions, after)
		report := s.wantAudit("ks", defaults, "at-risk split-keys in")
		wantWords(s.t, report.Findings[0].Problem, words...)
		if assumed := strings.Join(report.Assumed, " "); strings.Contains(assumed, "The rest of") {
			s.t.Errorf("it did not read all: %s", assumed)
		}
	}
}

func TestSplitKeys(t *testing.T) { splitKeys.run(t, kafkatest.Fake) }

var splitKeys = scenarios{
	"AddedPartitions":    splitBy(task.Murmur2, 4, "key-%d", "key-%d", "from 4 partitions to 7", `"key-`),
	"AnotherPartitioner": splitBy(task.CRC32, 7, "key-%d", "key-%d", "Murmur2 (Java) and CRC32 (librdkafka)"),
	"AProducersOwnWay":   splitBy(task.Partitioner{Place: func(key []byte, n int32) int32 { return int32(key[len(key)-1]) % n }}, 7, "key-%d", "key-%d", "a way of its own"),
	"AnotherSchemaID":    splitBy(task.Murmur2, 7, "\x00\x00\x00\x00\x07key-%d", "\x00\x00\x00\x00\x08key-%d", "schema ids 7,8", `\x00`),
	"AnotherFieldOrder":  splitBy(task.Murmur2, 7, `{"row":%d,"no":1}`, `{"no":1,"row":%d}`, "another order"),
	"OtherWhitespace":    splitBy(task.Murmur2, 7, `{"id":%d}`, `{ "id": %d }`, "other whitespace"),

	"KeysThatOnlyLookAlikeAreNotSplit": func(s *site) {
		s.streamsApp()
		s.place("in", task.Murmur2, 7, `{"id":9007199254740%03d}`)
		s.place("in", task.Murmur2, 7, `{"no":9007199254740%03d}`)
		for i := range uint64(120) { // longs that differ only where a schema id would be
			key := binary.BigEndian.AppendUint64(nil, (1+i%3)<<24|i/3)
			s.write(&kgo.Record{Topic: s.Prefix + "in", Partition: task.Murmur2.Place(key, 7), Key: key, Value: key})
		}
		s.wantAudit("ks", defaults)
	},

	"KeysThatWillSplitAtTheirNextRecord": func(s *site) {
		s.streamsApp()
		s.place("in", task.Murmur2, 4, "key-%d")
		wantWords(s.t, s.wantAudit("ks", defaults, "at-risk split-keys in"), "placed when it had 4")
	},

	"AnAppWithNoStateGetsANoteAndAGokaGroupDoesNot": func(s *site) {
		s.topic("in", 7)
		s.topic("goka-table", 7, "cleanup.policy=compact")
		for _, topic := range []string{"in", "goka-table"} {
			s.place(topic, task.FNV1a, 4, "key-%d")
			s.place(topic, task.FNV1a, 7, "key-%d")
		}
		s.commit("reader", "in", 0)
		s.commit("goka", "in", 0)
		s.wantAudit("reader", defaults, "note split-keys in")
		s.wantAudit("goka", admin.AuditOptions{Joins: [][]string{}}, "at-risk split-keys in", "at-risk split-keys goka-table")
	},

	"AWeirAppsInputCountsOnlyIfItsKeysDo": func(s *site) {
		s.topic("lines", 7)
		s.place("lines", task.Murmur2, 7, "key-%d")
		s.counter("shop", "40")()
		stop := s.start("copy", func(b *topology.Builder) {
			kstream.To(kstream.Map(kstream.From(b, s.text("lines")), func(_, _ string) (string, string, error) { return "k", "v", nil }), s.text("copied"))
		})
		s.reaches("copied", map[string]string{"k": "v"})
		stop()
		s.place("lines", task.Murmur2, 4, "key-%d")
		s.wantAudit("copy", defaults)
		wantWords(s.t, s.wantAudit("shop", defaults, "note split-keys lines"), "from 4 partitions to 7", "reroutes")

		s.editManifest("shop", asFirstFormat)
		wantWords(s.t, s.wantAudit("shop", defaults, "at-risk split-keys lines"), "Upgrade weir", "(--generation) at 2")
		s.start("shop", s.counts("shop"), generation(2))
		s.serves(2)
		s.reaches("shop.counts", map[string]string{"g0": "40", "g1": "40", "g2": "40"})
		s.wantAudit("shop", defaults)
	},

	"AnOutputsKeyIsSplitUntilItsOldRowHasATombstone": func(s *site) {
		s.topic("shop.counts", 7, "cleanup.policy=compact")
		s.counter("shop", "40")()
		key, topic := []byte("g1"), s.Prefix+"shop.counts"
		home, elsewhere := task.Murmur2.Place(key, 7), int32(0)
		for elsewhere == home || elsewhere == task.CRC32.Place(key, 7) || elsewhere == task.FNV1a.Place(key, 7) {
			elsewhere++
		}
		s.write(&kgo.Record{Topic: topic, Partition: elsewhere, Key: key, Value: []byte("39")})
		wantWords(s.t, s.wantAudit("shop", defaults, "at-risk split-keys shop.counts"), `"g1"`, "its consumers", "--generation")
		s.write(&kgo.Record{Topic: topic, Partition: home, Key: key})
		s.wantAudit("shop", defaults, "at-risk split-keys shop.counts")
		s.write(&kgo.Record{Topic: topic, Partition: home, Key: key, Value: []byte("40")}, &kgo.Record{Topic: topic, Partition: elsewhere, Key: key})
		s.wantAudit("shop", defaults)
	},

	"BothEndsOfALargeTopicAreReadAndItSaysSo": func(s *site) {
		s.topic("in", 2)
		s.topic("ks-rows-changelog", 2, "cleanup.policy=compact")
		s.commit("ks", "in", 0)
		s.write(&kgo.Record{Topic: s.Prefix + "in", Partition: 0, Key: []byte("moved"), Value: []byte("old")})
		var filler []*kgo.Record
		for i := range int32(160) {
			value := make([]byte, 100<<10)
			_, _ = rand.Read(value)
			filler = append(filler, &kgo.Record{Topic: s.Prefix + "in", Partition: i % 2, Value: value})
		}
		s.write(append(filler, &kgo.Record{Topic: s.Prefix + "in", Partition: 1, Key: []byte("moved"), Value: []byte("new")})...)
		report := s.wantAudit("ks", admin.AuditOptions{SampleBytes: 8 << 20}, "at-risk split-keys in")
		wantWords(s.t, report, "at least 1 key", "of its 162 offsets were read")
	},
}
