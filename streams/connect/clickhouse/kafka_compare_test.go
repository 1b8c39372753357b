//go:build integration && unix

package clickhouse_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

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
		"CREATE TABLE cleaned "+mirrored+remembers+", allow_experimental_replacing_merge_with_cleanup = 1")
	scenes := []*scene{
		s.fork("refusing", clickhouse.Append), s.fork("refusing_blind", clickhouse.Append), s.fork("refusing_mirror", clickhouse.Mirror),
		s.fork("expired", clickhouse.Append), s.fork("cleaned", clickhouse.Mirror), s.fork("retained", clickhouse.Mirror), s.fork("skipped", clickhouse.Append),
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
	s.db.Exec("OPTIMIZE TABLE expired FINAL", "OPTIMIZE TABLE cleaned FINAL CLEANUP")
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

func TestKafkaColumnThatOlderRecordsLackIsCompared(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	older, newer := s.encoder("id", long), s.encoder("id", long, "n", long+orElse("7"))
	s.produce(older(1), older(1), older(2), newer(2, 8))
	s.start().catchUp().audited().stop()
	s.db.Exec("ALTER TABLE t UPDATE n = 9 WHERE id = 2 SETTINGS mutations_sync = 1")
	s.start().fails("have been changed", "first at offset 1")
}
