//go:build integration && unix

package clickhouse_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// compared waits until the sinks have ended a round that began after the call, with no alarm, and stops them.
func compared(sinks ...*running) []*running {
	type round struct{ Due, End int64 }
	rounds := func(s *scene) map[int32]round {
		all := map[int32]round{}
		for partition, commit := range s.committed() {
			var m struct {
				Table string
				Round round
			}
			if json.Unmarshal([]byte(commit.Metadata), &m) == nil && m.Table != "" {
				all[partition] = m.Round
			}
		}
		return all
	}
	var before []map[int32]round
	var logged []int
	for _, sink := range sinks {
		before, logged = append(before, rounds(sink.scene)), append(logged, len(sink.log.String()))
	}
	for i, sink := range sinks {
		sink.until("it has compared its table", func() bool {
			for partition, r := range rounds(sink.scene) {
				if r.End != 0 || r.Due <= before[i][partition].Due {
					return false
				}
			}
			return true
		})
		sink.stop()
		if log := sink.log.String()[logged[i]:]; strings.Contains(log, "differs from topic") {
			sink.scene.t.Errorf("the comparison has raised an alarm:\n%s", log)
		}
	}
	return sinks
}

func TestKafkaComparisonRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1, writer)
	s.config.DeadLetterTopic = s.kafka.CreateTopic(t, "dead", 1)
	const unlucky = ", CONSTRAINT lucky CHECK id != 13 AND ifNull(v, '') != 'bad')"
	s.db.Exec(
		"CREATE TABLE refusing "+strings.Replace(valued, ") ENGINE", ", _deleted UInt8"+unlucky+" ENGINE", 1)+remembers, "CREATE TABLE refusing_blind AS refusing",
		"CREATE TABLE refusing_mirror "+strings.Replace(mirrored, ") ENGINE", unlucky+" ENGINE", 1)+remembers,
		"CREATE TABLE expired (id Int64, v Nullable(String) TTL toDateTime(id + 1), day Date MATERIALIZED toDate(id + 1)) ENGINE = MergeTree ORDER BY id TTL day DELETE WHERE id < 5"+remembers,
		"CREATE TABLE cleared (id Int64, v Nullable(String) TTL at + if(id < 5, -86400, 86400) SETTINGS (min_compress_block_size = 1024), at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY id"+remembers,
		"CREATE TABLE cleaned "+mirrored+remembers+", allow_experimental_replacing_merge_with_cleanup = 1")
	scenes := []*scene{
		s.fork("refusing", clickhouse.Append), s.fork("refusing_blind", clickhouse.Append), s.fork("refusing_mirror", clickhouse.Mirror),
		s.fork("expired", clickhouse.Append), s.fork("cleaned", clickhouse.Mirror), s.fork("retained", clickhouse.Mirror), s.fork("skipped", clickhouse.Append),
		s.fork("cleared", clickhouse.Append),
	}
	scenes[1].options.DSN = s.db.DSNOf("writer")
	var sinks []*running
	for _, each := range scenes {
		each.produceValued(0, 20)
		key, row := each.encoder("id", long), each.encoder("id", long, "v", nullable(`"string"`))
		each.produce(key(7), row(7, "bad"), key(8), []byte("not Avro"), key(9), nil)
		if each.options.Table == "skipped" {
			each.commit(10, "")
		}
		sinks = append(sinks, each.start())
	}

	// Columns are retyped by hand, one of them after its field was dropped.
	for _, mode := range []clickhouse.Mode{clickhouse.Append, clickhouse.Mirror} {
		each := s.fork("retyped_"+string(mode), mode)
		key := each.encoder("id", long)
		all := each.encoder("id", long, "n", long, "b", `"boolean"`, "f", `"float"`, "at", logical("long", "timestamp-micros"), "gone", long)
		fewer := each.encoder("id", long, "n", long, "b", `"boolean"`, "f", `"float"`, "at", logical("long", "timestamp-micros"))
		at := time.UnixMilli(1_700_000_000_500)
		each.produce(key(1), all(1, 10, true, float32(0.1), at, 5), key(2), fewer(2, 0, false, float32(0), at), key(3), nil)
		sinks = append(sinks, each.start())
	}
	for _, sink := range sinks {
		sink.catchUp()
	}
	for _, table := range []string{"retyped_append", "retyped_mirror"} {
		s.db.Exec("ALTER TABLE "+table+" MODIFY COLUMN b Int32, MODIFY COLUMN f Float64",
			"ALTER TABLE "+table+" MODIFY COLUMN n String, MODIFY COLUMN b String, MODIFY COLUMN f String, MODIFY COLUMN at String, MODIFY COLUMN gone Nullable(String)")
	}
	s.db.Exec("OPTIMIZE TABLE expired FINAL", "OPTIMIZE TABLE cleared FINAL", "OPTIMIZE TABLE cleaned FINAL CLEANUP")
	s.want("SELECT countIf(v IS NULL AND _deleted = 0) FROM cleared", "5")
	s.want("SELECT count(), count(v) FROM expired", "17\t0")
	first := kadm.Offsets{}
	first.Add(kadm.Offset{Topic: scenes[5].options.Topic, At: 10})
	if _, err := s.kafka.Admin.DeleteRecords(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	for _, sink := range compared(sinks...) {
		if strings.Contains(sink.log.String(), "differs from topic") {
			t.Errorf("%s has raised an alarm", sink.scene.options.Table)
		}
	}
	s.want("SELECT count() FROM skipped", "12")
	sinks[len(scenes)].scene.compare()
}

// To an audit, a retype whose mutation shows late is a mutation with no change of the definition.
func TestKafkaMutationThatChangesNoRowDoesNotStopATableWithoutOffsets(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1, writer)
	s.db.Exec("CREATE TABLE t " + valued + remembers)
	s.options.DSN = s.db.DSNOf("writer")
	s.produceValued(0, 10)
	s.start().catchUp().audited().stop()
	s.db.Exec("ALTER TABLE t UPDATE v = v WHERE 1 SETTINGS mutations_sync = 1")
	sink := s.start()
	s.produceValued(10, 20)
	compared(sink.catchUp())
}

func TestKafkaMirrorWithVersionsInPlaceOfOffsetsIsCompared(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	s.options.Mode = clickhouse.Mirror
	s.db.Exec("CREATE TABLE t " + mirrored + remembers)
	key, row := s.encoder("id", long), s.encoder("id", long, "v", nullable(`"string"`))
	s.produceTo(0, time.Now().Add(-time.Minute), key(0), row(0, "moved"))
	s.produceTo(1, time.Time{}, key(0), row(0, "0"))
	s.produceTo(1, time.Time{}, key(1), row(1, "1"))
	compared(s.start().catchUp().showsValued(2))
	s.want("SELECT min(_offset) > 1e18 FROM t", "1")

	s.db.Exec("INSERT INTO t (id, v, _partition, _offset) SETTINGS insert_allow_materialized_columns = 1 SELECT arrayJoin([1, 77]), 'x', 1, max(_offset) + 1 FROM t",
		"ALTER TABLE t COMMENT COLUMN v 'changed'")
	s.db.Exec(s.start().fails("after a replay").advice())
	s.start().showsValued(2)
}

func TestKafkaComparisonGoesOnFromWhereItWasAndThroughAllChunks(t *testing.T) {
	t.Parallel()
	const records = 100_100
	s := newScene(t, 1)
	s.produceValued(0, records)
	s.start().catchUp().stop()
	s.db.Exec("ALTER TABLE t UPDATE v = 'x' WHERE id IN (5, 100050) SETTINGS mutations_sync = 1")
	s.commit(records, fmt.Sprintf(`{"weirClickHouse":2,"epoch":1000,"table":%q,"round":{"next":10,"end":%d}}`,
		s.db.Texts("SELECT uuid FROM system.tables WHERE name = 't'")[0], records))
	s.start().fails("have been changed", "first at offset 100050")
}

func TestKafkaTombstoneThatTheTopicNeverHadIsFoundInALaterChunk(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.next("t", "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0")
	s.options.Mode = clickhouse.Mirror
	s.db.Exec("CREATE TABLE t " + mirrored + remembers)
	key, row := s.encoder("id", long), s.encoder("id", long, "v", nullable(text))
	for id := range 10 { // they fill a chunk
		s.produce(key(id), row(id, strings.Repeat("x", 900_000)))
	}
	s.produce(key(10), row(10, ""), key(11), row(11, ""))
	s.await("offset 11 is compacted", func() bool {
		s.produce(key(11), row(11, ""))
		return !slices.ContainsFunc(s.read(s.options.Topic), func(r *kgo.Record) bool { return r.Offset == 11 })
	})

	// A true tombstone comes before a transaction's marker.
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers...), kgo.TransactionalID(s.config.AppID))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	tombstone := &kgo.Record{Topic: s.options.Topic, Key: key(10)} // of a small record, so compaction leaves the chunks as they are
	if err := errors.Join(producer.BeginTransaction(), producer.ProduceSync(t.Context(), tombstone).FirstErr(), producer.EndTransaction(t.Context(), kgo.TryCommit)); err != nil {
		t.Fatal(err)
	}
	marker := tombstone.Offset + 1
	s.await("the marker is written", func() bool {
		ends, err := s.kafka.Admin.ListEndOffsets(t.Context(), s.options.Topic)
		return err == nil && ends[s.options.Topic][0].Offset > marker
	})
	s.produce(key(11), row(11, ""))
	compared(s.start().catchUp())
	for _, offset := range []int64{11, marker} {
		s.db.Exec(fmt.Sprintf("INSERT INTO t (id, _partition, _offset, _deleted) SETTINGS insert_allow_materialized_columns = 1 VALUES (0, 0, %d, 1)", offset),
			fmt.Sprintf("ALTER TABLE t COMMENT COLUMN v '%d'", offset))
		s.db.Exec(s.start().fails("after a replay").advice())
		compared(s.start().shows("SELECT count(), min(id) FROM t FINAL", "11\t0").catchUp())
	}
}

func TestKafkaRowThatIsLostAmongManyDeadLettersIsWrittenAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.config.DeadLetterTopic = s.kafka.CreateTopic(t, "dead", 1)
	s.db.Exec("CREATE TABLE t " + strings.Replace(valued, ") ENGINE", ", CONSTRAINT lucky CHECK id >= 0) ENGINE", 1) + expiring + remembers)
	key, row := s.encoder("id", long), s.encoder("id", long, "v", nullable(text))
	all := [][]byte{key(-1), row(-1, nil)}
	for id := range 40 {
		all = append(all, key(id), row(id, fmt.Sprint(id)), key(id), []byte("not Avro"))
	}
	s.produce(all...)
	compared(s.start().catchUp())
	for _, id := range []int{3, 1} { // the first refill sends letters again
		s.db.Exec(fmt.Sprint("DELETE FROM t WHERE id = ", id), fmt.Sprintf("ALTER TABLE t COMMENT COLUMN v '%d'", id))
		compared(s.start().showsValued(40).catchUp())
	}
}

func TestKafkaDifferenceThatAReplayDoesNotCureStopsTheSinkAmidMutations(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.options.Mode = clickhouse.Mirror
	s.db.Exec("CREATE TABLE t " + mirrored + remembers)
	s.produceValued(0, 10)
	s.start().catchUp().stop()
	s.db.Exec("INSERT INTO t (id, v, _partition, _offset) SETTINGS insert_allow_materialized_columns = 1 VALUES (77, 'x', 0, 5)", "ALTER TABLE t ADD COLUMN note UInt32")
	sink := s.start()
	s.await("the sink has ended", func() bool {
		s.db.Exec("ALTER TABLE t UPDATE note = note + 1 WHERE 1 SETTINGS mutations_sync = 1")
		return sink.ended()
	})
	if replays := strings.Count(sink.fails("after a replay").log.String(), "as the topic does"); replays != 1 {
		t.Errorf("it was replayed %d times", replays)
	}
	s.db.Exec(sink.advice())
	s.start().showsValued(10)
}

func TestKafkaTableThatDiffersDuringAnAlterIsNotFollowing(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.options.Mode = clickhouse.Mirror
	s.produceValued(0, 10)
	sink := s.start().catchUp()
	s.db.Exec("SYSTEM STOP CLEANUP t", "ALTER TABLE t RENAME COLUMN v TO other") // the server then goes on calling it active
	s.produceValued(10, 11)
	sink.until("it says that the table differs", func() bool {
		table := sink.Status().Tables[0]
		return table.State == connect.Loading && strings.Contains(table.Error, "it differs")
	})
	sink.cleanUp()
	sink.shows("SELECT countIf(v = toString(id)) FROM t FINAL", "11")
	sink.until("it is following again", func() bool { return sink.Status().Tables[0].State == connect.Following })
}
