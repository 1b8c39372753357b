//go:build integration && unix

package clickhouse_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

const (
	valued    = "(id Int64, v Nullable(String), at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY id"
	mirrored  = "(id Int64, v Nullable(String), _timestamp DateTime64(3), _offset Int64, _deleted UInt8) ENGINE = ReplacingMergeTree(_offset, _deleted) ORDER BY id"
	expiring  = " PARTITION BY intDiv(id, 10) TTL at + INTERVAL 1 DAY DELETE WHERE id >= 0"
	clearing  = "(id Int64, v Nullable(String) TTL at + INTERVAL 1 DAY, at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY id"
	patchable = "ALTER TABLE %[1]s MODIFY SETTING enable_block_number_column = 1, enable_block_offset_column = 1"
)

// produceValued writes rows whose v is their id as text.
func (s *scene) produceValued(from, to int) {
	s.t.Helper()
	key, row := s.encoder("id", `"long"`), s.encoder("id", `"long"`, "v", nullable(`"string"`))
	var all [][]byte
	for id := from; id < to; id++ {
		all = append(all, key(id), row(id, fmt.Sprint(id)))
	}
	s.produce(all...)
}

func (r *running) showsValued(n int) *running {
	r.scene.t.Helper()
	from := r.scene.options.Table
	if r.scene.options.Mode == clickhouse.Mirror {
		from += " FINAL"
	}
	return r.shows("SELECT count(), uniqExactIf(id, v = toString(id)) FROM "+from+" WHERE id >= 0", fmt.Sprintf("%d\t%[1]d", n))
}

// cleanUp has the server notice that a table's mutations are over. It may call them active for
// minutes otherwise, and no difference counts while the definition seems to be changing.
func (r *running) cleanUp() {
	r.scene.t.Helper()
	name := "`" + r.scene.options.Table + "`"
	r.scene.await("no change of the definition is active", func() bool {
		r.scene.db.Exec("SYSTEM STOP CLEANUP "+name, "SYSTEM START CLEANUP "+name)
		return r.scene.db.Texts("SELECT active_on_fly_alter_mutations + active_on_fly_metadata_mutations FROM system.tables WHERE name = '" + r.scene.options.Table + "'")[0] == "0"
	})
}

// A tampering is what someone does to a table with the ids below 30, in three parts.
type tampering struct {
	name       string
	mode       clickhouse.Mode
	table      string // the definition of one of the user's own
	blind      bool   // the sink may not add its offsets
	away       bool   // the sink is stopped meanwhile
	statements []string
	stop       string // what the sink stops with, or "" if it makes the table equal
}

func TestKafkaTableThatIsChangedByHandEqualsItsTopicAgainOrStopsTheSink(t *testing.T) {
	t.Parallel()
	const (
		update   = "ALTER TABLE %[1]s UPDATE v = 'x' WHERE id = 15 SETTINGS mutations_sync = 1"
		patch    = "UPDATE %[1]s SET v = 'x' WHERE id = 15"
		dropPart = "ALTER TABLE %[1]s DROP PART '%[2]s'"
		merge    = "OPTIMIZE TABLE %[1]s FINAL"
		ahead    = "INSERT INTO %[1]s (id, _partition, _offset) SETTINGS insert_allow_materialized_columns = 1 VALUES (77, 0, 35)"
		remove   = "DELETE FROM %[1]s WHERE id = 15"
		alter    = "ALTER TABLE %[1]s COMMENT COLUMN v 'hides a mutation from an audit'"
		forge    = "INSERT INTO %[1]s (id, v, _partition, _offset) SETTINGS insert_allow_materialized_columns = 1 VALUES "
		insert   = "INSERT INTO %[1]s (id, v) VALUES (77, 'x')"

		changed, foreign, blind = "have been changed", "another program has inserted", "does not show which offsets it has"
		outranked               = "after a replay"
		log, mirror             = clickhouse.Append, clickhouse.Mirror
	)
	cases := []tampering{
		{name: "updated", mode: log, statements: []string{update}, stop: changed},
		{name: "patched", mode: log, statements: []string{patchable, patch}, stop: changed},
		{name: "column_dropped", mode: log, statements: []string{"ALTER TABLE %[1]s DROP COLUMN v"}, stop: changed},
		{name: "inserted", mode: log, statements: []string{insert}, stop: foreign},
		{name: "doubled", mode: log, statements: []string{"INSERT INTO %[1]s SELECT * FROM %[1]s WHERE id = 15"}, stop: foreign},
		{name: "mirror_patched", mode: mirror, statements: []string{patchable, patch}},
		{name: "mirror_column_dropped", mode: mirror, statements: []string{"ALTER TABLE %[1]s DROP COLUMN v"}},
		{name: "mirror_part", mode: mirror, statements: []string{dropPart}},
		{name: "mirror_part_merged", mode: mirror, away: true, statements: []string{dropPart, merge}},
		{name: "mirror_inserted", mode: mirror, statements: []string{insert}, stop: foreign},
		{name: "mirror_expiring", mode: mirror, table: mirrored + " TTL _timestamp + INTERVAL 1 DAY", statements: []string{dropPart}},
		{name: "mirror_shadowed", mode: mirror, table: mirrored, statements: []string{"INSERT INTO %[1]s (id, v, _offset) VALUES (15, 'x', 20)"}, stop: foreign},
		{name: "own_ahead", mode: log, table: valued, statements: []string{ahead}, stop: foreign},
		{name: "expiring_dropped", mode: log, table: valued + expiring, statements: []string{"ALTER TABLE %[1]s DROP PARTITION 1"}},
		{name: "expiring_deleted", mode: log, table: valued + expiring, statements: []string{"DELETE FROM %[1]s WHERE id = 15"}},
		{name: "blind_updated", mode: log, table: valued, blind: true, statements: []string{update}, stop: blind},
		{name: "blind_part_merged", mode: log, table: valued, blind: true, away: true, statements: []string{dropPart, merge}, stop: blind},

		// Only the comparison finds these.
		{name: "hidden_update", mode: log, away: true, statements: []string{update, alter}, stop: changed},
		{name: "hidden_mirror_update", mode: mirror, away: true, statements: []string{update, alter}},
		{name: "hidden_blind_update", mode: log, table: valued, blind: true, away: true, statements: []string{update, alter}, stop: blind},
		{name: "hidden_expiring_delete", mode: log, table: valued + expiring, away: true, statements: []string{remove, alter}},
		{name: "hidden_mirror_delete", mode: mirror, table: mirrored + " TTL _timestamp + INTERVAL 1 DAY", away: true, statements: []string{remove, alter}},
		{name: "column_expiring", mode: log, table: clearing, statements: []string{update}, stop: changed},
		{name: "mirror_column_expiring", mode: mirror, table: strings.Replace(mirrored, "(String)", "(String) TTL toDateTime(_timestamp) + INTERVAL 1 DAY", 1), statements: []string{update}},
		{name: "forged", mode: log, table: valued, statements: []string{forge + "(77, 'x', 0, 15)"}, stop: foreign},
		{name: "forged_partition", mode: log, statements: []string{"INSERT INTO %[1]s (id, _partition, _offset) VALUES (77, 9, 5)"}, stop: foreign},
		{name: "forged_key", mode: mirror, table: mirrored, away: true, statements: []string{forge + "(77, 'x', 0, 15)", alter}, stop: outranked},
		{name: "forged_shadow", mode: mirror, table: mirrored, away: true, statements: []string{forge + "(15, 'x', 0, 20)", alter}, stop: outranked},
	}
	s := newScene(t, 1, writer)
	var sinks []*running
	for _, c := range cases {
		each := s.fork(c.name, c.mode)
		if c.table != "" {
			s.db.Exec("CREATE TABLE " + c.name + " " + c.table + remembers)
		}
		if c.blind {
			each.options.DSN = s.db.DSNOf("writer")
		}
		sinks = append(sinks, each.start())
	}
	for from := 0; from < 30; from += 10 {
		for _, sink := range sinks {
			sink.scene.produceValued(from, from+10)
		}
		for _, sink := range sinks {
			s.db.Exec("SYSTEM STOP MERGES " + sink.catchUp().scene.options.Table)
		}
	}
	for i, c := range cases {
		sinks[i].audited()
		part := s.db.Texts("SELECT _part FROM " + c.name + " WHERE id = 15")[0]
		if c.away {
			sinks[i].stop()
		}
		for _, statement := range c.statements {
			if statement != dropPart && statement != patchable && statement != patch {
				s.db.Exec("SYSTEM START MERGES " + c.name)
			}
			s.db.Exec(fmt.Sprintf(statement, c.name, part))
			if statement == patchable { // a change of the definition may bring a mutation of its own
				sinks[i].stop()
				sinks[i] = sinks[i].scene.start()
				sinks[i].until("it is following", func() bool { return sinks[i].Status().Tables[0].State == connect.Following })
			}
		}
		if c.away {
			sinks[i] = sinks[i].scene.start()
		}
	}
	for i, c := range cases {
		t.Log(c.name)
		sink := sinks[i]
		sink.cleanUp()
		if c.stop == "" {
			continue
		}
		if state := sink.fails(c.stop).Status().Tables[0].State; state != connect.Parked {
			t.Errorf("%s is %s", c.name, state)
		}
		if c.stop == foreign {
			s.want("SELECT count() FROM "+c.name, "31")
		}
		s.db.Exec("SYSTEM START MERGES " + c.name)
		if c.blind {
			sink.scene.options.DSN = s.db.DSN
			sink.scene.resetOwn()
		} else {
			s.db.Exec(sink.advice())
		}
		sinks[i] = sink.scene.start()
	}
	for _, sink := range sinks {
		sink.showsValued(30).scene.produceValued(30, 40)
	}
	for _, sink := range sinks {
		sink.showsValued(40).until("it is following again", func() bool { return sink.Status().Tables[0].State == connect.Following })
	}
}

func TestKafkaAMutationOfAMirrorsOtherColumnsCausesNoReplay(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1).fork("annotated", clickhouse.Mirror)
	s.db.Exec("CREATE TABLE annotated "+mirrored+remembers, "ALTER TABLE annotated ADD COLUMN note String, ADD COLUMN spare UInt8, ADD INDEX i v TYPE bloom_filter")
	s.produceValued(0, 10)
	sink := s.start().catchUp()
	for _, statement := range []string{"UPDATE note = 'checked' WHERE 1", "MATERIALIZE INDEX i", "DROP COLUMN spare"} {
		sink.audited()
		s.db.Exec("ALTER TABLE annotated " + statement + " SETTINGS mutations_sync = 1")
	}
	sink.audited()
	if log := compared(sink)[0].log.String(); strings.Contains(log, "writing rows again") {
		t.Errorf("it was replayed:\n%s", log)
	}
	s.want("SELECT countIf(note = 'checked') FROM annotated FINAL", "10")
}

func TestKafkaOrdinaryWorkOnATableRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2, writer)
	s.db.Exec("CREATE TABLE own "+valued+remembers, "CREATE TABLE blind AS own", "CREATE TABLE own_mirror "+mirrored+remembers,
		"CREATE TABLE expiring "+valued+" TTL if(id < 5, toDateTime(1), at + INTERVAL 1 DAY)"+remembers)
	scenes := []*scene{
		s.fork("log", clickhouse.Append), s.fork("mirror", clickhouse.Mirror), s.fork("own", clickhouse.Append), s.fork("blind", clickhouse.Append),
		s.fork("expiring", clickhouse.Append), s.fork("shared", clickhouse.Append), s.fork("shared", clickhouse.Append), s.fork("own_mirror", clickhouse.Mirror),
	}
	scenes[3].options.DSN = s.db.DSNOf("writer")
	var sinks []*running
	for _, each := range scenes {
		sinks = append(sinks, each.start())
	}
	round := func(produce func(*scene), statements ...string) {
		for _, each := range scenes {
			produce(each)
		}
		for _, sink := range sinks {
			sink.catchUp()
		}
		for _, sink := range sinks {
			sink.audited()
		}
		for _, each := range scenes {
			for _, statement := range statements {
				s.db.Exec(fmt.Sprintf(statement, each.options.Table))
			}
		}
	}
	// Each round writes the same keys, so that a merge removes rows of the mirror.
	again := func(each *scene) { each.produceValued(0, 20) }
	round(again)
	s.db.Exec("INSERT INTO own (id) VALUES (-1)", "INSERT INTO blind (id) VALUES (-1)", "INSERT INTO own_mirror (id) VALUES (-1)")
	sinks[len(sinks)-1].audited()
	round(again, "OPTIMIZE TABLE %s FINAL")
	s.db.Restart()
	round(func(each *scene) {
		key, row := each.encoder("id", `"long"`), each.encoder("id", `"long"`, "w", nullable(`"string"`)+was("v"))
		if each.options.Table == "blind" {
			again(each)
		} else {
			each.produce(key(7), row(7, "7"))
		}
	}, "OPTIMIZE TABLE %s FINAL")
	round(again)
	for _, sink := range compared(sinks...) {
		if strings.Contains(sink.log.String(), "writing rows again") {
			t.Errorf("%s was refilled", sink.scene.options.Table)
		}
	}
	s.want("SELECT (SELECT count() FROM own), (SELECT count() FROM shared), (SELECT count() FROM mirror FINAL)", "62\t122\t20")
}

// compare has the sink of one partition compare each row with its record, as it does with rows that its progress does not account for.
func (s *scene) compare() {
	s.t.Helper()
	before := s.db.Texts("SELECT count() FROM " + s.options.Table)
	s.commit(0, `{"weirClickHouse":2,"epoch":1000}`)
	compared(s.start().catchUp())
	s.want("SELECT count() FROM "+s.options.Table, before...)
}
