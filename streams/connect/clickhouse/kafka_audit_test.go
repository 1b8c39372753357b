//go:build integration && unix

package clickhouse_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// writer may not change a table, so one without offsets stays so.
var writer = dbtest.ClickHouseUser{Name: "writer", Grants: []string{"GRANT SELECT, INSERT, CREATE TABLE ON test.*", "GRANT TABLE ENGINE ON ReplacingMergeTree"}}

const plainTable = " (id Int64) ENGINE = MergeTree ORDER BY id"

// fork returns a scene with a topic, a table and a sink of its own.
func (s *scene) fork(table string, mode clickhouse.Mode) *scene {
	s.t.Helper()
	s.next(table)
	s.options.Mode = mode
	forked := *s
	s.schemas += 100
	return &forked
}

func (r *running) losesData(words ...string) {
	r.scene.t.Helper()
	if err := r.fails(words...).err; !errors.Is(err, streams.ErrDataLoss) {
		r.scene.t.Errorf("the error is not ErrDataLoss: %v", err)
	}
	if state := r.Status().Tables[0].State; state != connect.Parked {
		r.scene.t.Errorf("the table is %s", state)
	}
}

// audited waits until the progress of each partition has the table's newest part.
func (r *running) audited() *running {
	s := r.scene
	s.t.Helper()
	r.until("it has audited its table", func() bool {
		newest := s.db.Texts("SELECT max(toInt64(splitByChar('_', _part)[3])) FROM " + s.options.Table)[0]
		for _, commit := range s.committed() {
			var m struct {
				Newest json.Number
				Replay string
			}
			if json.Unmarshal([]byte(commit.Metadata), &m) != nil || m.Newest.String() != newest || m.Replay != "" {
				return false
			}
		}
		return true
	})
	return r
}

func TestKafkaServerThatComesBackWithLessGetsEachRowOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2, writer)
	const ownMirror = " (id Int64, _offset Int64, _deleted UInt8) ENGINE = ReplacingMergeTree(_offset, _deleted) ORDER BY id" + remembers
	s.db.Exec("CREATE TABLE own"+plainTable+remembers, "CREATE TABLE blind AS own", "CREATE TABLE own_mirror"+ownMirror,
		"CREATE TABLE expiring (id Int64, at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY id TTL at + INTERVAL 1 DAY"+remembers,
		"CREATE MATERIALIZED VIEW copy ENGINE = MergeTree ORDER BY id AS SELECT id FROM own")
	healing := []*scene{
		s.fork("log", clickhouse.Append), s.fork("mirror", clickhouse.Mirror), s.fork("own", clickhouse.Append),
		s.fork("own_mirror", clickhouse.Mirror), s.fork("expiring", clickhouse.Append),
	}
	blind, retained := s.fork("blind", clickhouse.Append), s.fork("retained", clickhouse.Append)
	blind.options.DSN = s.db.DSNOf("writer")
	all := append(slices.Clip(healing), blind, retained)
	var sinks []*running
	produce := func(from, to int) {
		for _, each := range all {
			each.produceIDs(from, to)
		}
		for _, sink := range sinks {
			sink.catchUp()
		}
	}
	for _, each := range all {
		sinks = append(sinks, each.start())
	}
	produce(0, 100)
	restore := s.db.Backup()
	produce(100, 200)
	s.await("a restart can be told from rounding", func() bool { return s.db.Texts("SELECT uptime() > 3")[0] == "1" })
	produce(200, 300)
	sinks[len(healing)].audited()
	ends, err := s.kafka.Admin.ListEndOffsets(t.Context(), retained.options.Topic)
	if err == nil {
		_, err = s.kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
	}
	if err != nil {
		t.Fatal(err)
	}

	restore()
	for i, each := range healing {
		each.produceIDs(300, 400)
		sinks[i].showsIDs(400).catchUp().showsIDs(400)
	}
	s.want("SELECT count(), uniqExact(id) FROM copy", "400\t400")
	sinks[len(healing)].losesData("does not show which offsets it has", "weir reset")
	sinks[len(healing)+1].losesData("the topic no longer has them all")
	blind.options.DSN = s.db.DSN
	blind.resetOwn()
	blind.start().showsIDs(300)
}

func TestKafkaRowsThatAreRemovedByHandComeBack(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	var sinks []*running
	var statements []string
	for _, mode := range []clickhouse.Mode{clickhouse.Append, clickhouse.Mirror} {
		for _, statement := range []string{"TRUNCATE TABLE %s", "DELETE FROM %s WHERE id = 7", "ALTER TABLE %s DELETE WHERE id < 50 SETTINGS mutations_sync = 1"} {
			each := s.fork(fmt.Sprint(mode, len(sinks)), mode)
			each.produceIDs(0, 100)
			sinks, statements = append(sinks, each.start()), append(statements, fmt.Sprintf(statement, each.options.Table))
		}
	}
	for _, busy := range []bool{false, true} {
		for i, sink := range sinks {
			sink.catchUp().audited()
			s.db.Exec(statements[i])
			if busy {
				sink.scene.produceIDs(100, 110)
			}
		}
		for _, sink := range sinks {
			sink.showsIDs(map[bool]int{false: 100, true: 110}[busy])
			sink.until("it is following again", func() bool { return sink.Status().Tables[0].State == connect.Following })
		}
	}

	// A view would get the rows twice.
	sink := sinks[0].catchUp().audited()
	s.db.Exec("CREATE MATERIALIZED VIEW copy ENGINE = MergeTree ORDER BY id POPULATE AS SELECT id FROM append0", "TRUNCATE TABLE append0")
	sink.fails("`copy` would get the rows", "first empty the table that the view writes")
	s.db.Exec("TRUNCATE TABLE copy")
	sink.scene.start().showsIDs(110).shows("SELECT count() FROM copy", "110")
}

func TestKafkaMirrorThatDoesNotSyncIsReplayedAfterARestart(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1, writer)
	s.options.Mode, s.options.DSN = clickhouse.Mirror, s.db.DSNOf("writer")
	s.db.Exec("CREATE TABLE t (id Int64, _partition Int32, _offset Int64, _deleted UInt8) ENGINE = ReplacingMergeTree(_offset, _deleted) ORDER BY id"+remembers, "SYSTEM STOP MERGES t")
	sink := s.start()
	for i := range 3 {
		s.produceIDs(10*i, 10*i+10)
		sink.catchUp()
	}
	sink.audited().stop()
	s.await("a restart can be told from rounding", func() bool { return s.db.Texts("SELECT uptime() > 3")[0] == "1" })
	// A power cut may take any part that is not yet on the disk.
	s.db.Exec("ALTER TABLE t DROP PART '" + s.db.Texts("SELECT _part FROM t WHERE id = 15")[0] + "'")
	s.db.Restart()
	s.start().showsIDs(30)
}

func TestKafkaCommitsThatAreTakenBackDoubleNoRow(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.produceIDs(0, 10)
	sink := s.start().catchUp()
	old := s.committed()[0]
	s.produceIDs(10, 20)
	sink.catchUp().stop()
	for i, back := range []kadm.Offset{old.Offset, {At: 3}} {
		s.commit(back.At, back.Metadata)
		s.produceIDs(20+10*i, 30+10*i)
		s.start().catchUp().stop()
		s.wantIDs(30 + 10*i)
	}
}

func TestKafkaRowPolicyIsNotTakenForALoss(t *testing.T) {
	t.Parallel()
	blinkered := writer
	blinkered.RowFilters = map[string]string{"t": "id < 5"}
	s := newScene(t, 1, blinkered)
	s.db.Exec("CREATE TABLE t (id Int64, _partition Int32, _offset Int64) ENGINE = MergeTree ORDER BY id" + remembers)
	s.options.DSN = s.db.DSNOf("writer")
	s.produceIDs(0, 10)
	s.start().fails("a row policy hides them")
	s.wantIDs(10)
}

func TestKafkaLostAnswerDoublesNoRowInTheTableOrItsViews(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1, writer)
	const insert, briefly = "INSERT INTO `", " SETTINGS non_replicated_deduplication_window = 2"
	for i, c := range []struct {
		name, user, view string
		forgets          bool
		stop             string
	}{
		{"a view", "admin", " ", false, ""},
		{"a view that remembers", "admin", remembers, false, ""},
		{"a forgotten token", "admin", "", true, ""},
		{"a view that remembers, and a forgotten token", "admin", remembers, true, ""},
		{"no offsets", "writer", "", false, ""},
		{"no offsets, and a view that remembers", "writer", remembers, false, ""},
		{"no offsets, and a view", "writer", " ", false, "a materialized view would take it twice"},
		{"no offsets, and a forgotten token", "writer", "", true, "may have forgotten its token"},
	} {
		t.Log(c.name)
		table := fmt.Sprint("t", i)
		s.next(table)
		s.db.Exec("CREATE TABLE " + table + plainTable + briefly)
		if c.view != "" {
			s.db.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW %s_view ENGINE = MergeTree ORDER BY id %s AS SELECT id FROM %[1]s", table, c.view))
		}
		s.options.DSN = s.db.DSNOf(c.user)
		s.produceIDs(0, 100)
		s.strand(insert, s.own).arrive()
		for n := 1; c.forgets && n <= 3; n++ {
			s.db.Exec(fmt.Sprintf("INSERT INTO %s VALUES (-%d)", table, n))
		}
		s.produceIDs(100, 200)
		if c.stop != "" {
			s.start().fails(c.stop, "from offset 0 up to 100")
			s.commit(100, "")
		}
		s.start().catchUp().stop()
		s.want("SELECT count(), uniqExact(id) FROM "+table+" WHERE id >= 0", "200\t200")
		if c.view != "" {
			s.want("SELECT count(), uniqExact(id) FROM "+table+"_view WHERE id >= 0", "200\t200")
		}
	}

	// A view that has failed gets the rows once it is fixed, although the table may have them.
	s.next("viewed")
	s.db.Exec("CREATE TABLE viewed"+plainTable+remembers, "CREATE TABLE target (id Int64, CONSTRAINT lucky CHECK id != 13) ENGINE = MergeTree ORDER BY id",
		"CREATE MATERIALIZED VIEW view TO target AS SELECT id FROM viewed")
	s.produceIDs(0, 100)
	s.start().fails("lucky")
	s.db.Exec("ALTER TABLE target DROP CONSTRAINT lucky")
	s.start().catchUp().stop()
	s.wantIDs(100)
	s.want("SELECT count() FROM target", "100")

	// A constraint is added between the insert and its repeat.
	s.next("constrained")
	s.config.DeadLetterTopic = s.kafka.Prefix + "dead"
	s.produceIDs(0, 100)
	s.strand(insert, s.own).arrive()
	s.db.Exec("ALTER TABLE constrained ADD CONSTRAINT lucky CHECK id != 13")
	s.start().catchUp().stop()
	s.wantIDs(100)
}
