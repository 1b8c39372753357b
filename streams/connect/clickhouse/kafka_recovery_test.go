//go:build integration && unix

package clickhouse_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

func TestKafkaInstancesComeAndGoAndTheServerCrashes(t *testing.T) {
	t.Parallel()
	s := newScene(t, 4)
	n := 0
	more := func() { s.produceIDs(n, n+5000); n += 5000 }
	more()
	first, second := s.start(), s.start() // both find the table missing
	for _, sink := range []*running{first, second} {
		sink.until("each instance has written", func() bool { more(); return sink.Status().Tables[0].Rows > 0 })
	}

	more()
	if err := s.db.Crash(); err != nil {
		t.Fatal(err)
	}
	more()
	first.waitsFor("ClickHouse is unavailable")
	third := s.start()
	third.waitsFor("ClickHouse is unavailable")
	if err := s.db.Start(); err != nil {
		t.Fatal(err)
	}
	third.until("the new instance has written", func() bool { more(); return third.Status().Tables[0].Rows > 0 })
	first.stop()
	more()
	second.stop()
	third.catchUp().until("it is ready, with no lag", func() bool { return third.Status().NotReady == "" && third.Status().Tables[0].Lag == 0 })
	s.wantIDs(n)

	// It notices with nothing to write, too.
	if err := s.db.Crash(); err != nil {
		t.Fatal(err)
	}
	third.waitsFor("ClickHouse is unavailable")
}

func TestKafkaSinksOfTwoDatabasesDoNotShareThePartitions(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	first := s.start()
	first.until("it is ready", func() bool { return first.Status().NotReady == "" })
	s.db.Exec("CREATE DATABASE test2")
	s.options.DSN += "2"
	s.start().fails("another database or table", "choose a new AppID")
	s.produceIDs(0, 100)
	first.catchUp()
	s.wantIDs(100)
}

func TestKafkaInterruptedInsertIsRepeatedOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	const insert = "INSERT INTO `"

	// The server remembers the token across a crash.
	s.db.Exec("CREATE TABLE t (id Int64) ENGINE = MergeTree PARTITION BY id % 3 ORDER BY id" + remembers)
	s.produceIDs(0, 100)
	s.strand(insert, s.own).arrive()
	s.wantIDs(100)
	s.db.Restart()
	s.produceIDs(100, 200)
	s.start().catchUp().stop()
	s.wantIDs(200)

	// It has the token and lacks rows, as after a crash between the two.
	s.next("torn")
	s.produceIDs(0, 100)
	s.strand(insert, s.own).arrive()
	s.db.Exec("ALTER TABLE torn DELETE WHERE id % 2 = 0 SETTINGS mutations_sync = 1")
	s.start().catchUp().stop()
	s.wantIDs(100)

	// The range has been compacted since, its last record included.
	s.next("compacted", "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0")
	s.produceIDs(0, 100)
	s.strand(insert, s.own).arrive()
	s.produceIDs(50, 100)
	n := 100
	kafkatest.Eventually(t, "the topic is compacted", func() bool {
		s.produceIDs(n, n+1)
		n++
		return len(s.read(s.options.Topic)) == n
	})
	s.start().catchUp()
	s.want("SELECT count(), uniqExact(_offset) FROM compacted", fmt.Sprintf("%d\t%[1]d", n+50))
}

func TestKafkaLateWideningDropsNoField(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.produce(nil, s.encoder("a", record("r", "x", `"int"`))(of(1)), nil, s.encoder("a", record("r", "x", `"int"`, "y", `"int"`))(of(1, 2)))
	late := s.strand("ALTER TABLE", s.own)
	s.produce(nil, s.encoder("a", record("r", "x", `"int"`, "y", `"int"`, "z", `"int"`))(of(1, 2, 3)))
	s.start().catchUp()
	late.arrive()
	s.want("SELECT a FROM t ORDER BY _offset", "(1,NULL,NULL)", "(1,2,NULL)", "(1,2,3)")
}

func (s *scene) commit(offset int64, metadata string) {
	s.t.Helper()
	offsets := kadm.Offsets{}
	offsets.Add(kadm.Offset{Topic: s.options.Topic, At: offset, LeaderEpoch: -1, Metadata: metadata})
	if err := s.kafka.Admin.CommitAllOffsets(s.t.Context(), s.config.AppID, offsets); err != nil {
		s.t.Fatal(err)
	}
}

func TestKafkaProgressThatCannotBeTrustedStopsTheSink(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	lost := func(r *running, words string) {
		t.Helper()
		if err := r.fails(words).err; !errors.Is(err, streams.ErrDataLoss) {
			t.Errorf("the error is not ErrDataLoss: %v", err)
		}
	}
	s.produceIDs(0, 10)
	s.start().catchUp().stop()
	commits, err := s.kafka.Admin.FetchOffsets(t.Context(), s.config.AppID)
	if err != nil {
		t.Fatal(err)
	}
	old := commits[s.options.Topic][0]
	s.produceIDs(10, 20)
	s.start().catchUp().stop()

	s.commit(old.At, old.Metadata)
	stale := s.start()
	stale.waitsFor("is stale")
	stale.stop()
	s.commit(20, strings.Replace(old.Metadata, `"weirClickHouse":2`, `"weirClickHouse":3`, 1))
	s.start().fails("format 3", "upgrade weir")
	s.commit(20, "a member's id")
	s.start().fails("not a ClickHouse sink's")
	s.kafka.DeleteGroup(t, s.config.AppID)
	lost(s.start(), "has expired or was deleted")

	// What the message advises works.
	s.commit(20, "")
	s.produceIDs(20, 30)
	sink := s.start().catchUp()
	s.wantIDs(30)

	s.db.Exec("CREATE TABLE other AS t", "EXCHANGE TABLES t AND other")
	s.produceIDs(30, 40)
	lost(sink, "was dropped, replaced or has another name")
	s.db.Exec("EXCHANGE TABLES t AND other")
	s.start().catchUp().stop()
	s.wantIDs(40)

	appending := *s
	s.config.AppID, s.options.Table, s.options.Mode = s.kafka.Prefix+"mirror", "mirror", clickhouse.Mirror
	s.start().catchUp().stop()
	s.kafka.DeleteTopic(t, s.options.Topic)
	s.kafka.CreateTopic(t, s.options.Topic, 1)
	lost(appending.start(), "was replaced")
	s.config.AppID += "-anew"
	lost(s.start(), "would outrank")

	s.db.Exec("INSERT INTO weir_fences (format, table_id) SELECT 3, toString(uuid) FROM system.tables WHERE name = 'mirror'")
	s.start().fails("format 3", "upgrade weir")
}
