//go:build integration

package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/connect"
)

const repairLine = "will be filled again"

// meddle runs another writer's statement, and has the server count it at once.
func (r *sinkRig) meddle(statement string) {
	r.db.Exec(statement + "; SELECT pg_stat_force_next_flush()")
}

func (s *sinkRun) reaches(state connect.State) *sinkRun {
	s.rig.Helper()
	return s.until(fmt.Sprint("it is ", state), func() bool { return s.Status().Tables[0].State == state })
}

func (s *sinkRun) repaired() *sinkRun {
	s.rig.Helper()
	return s.until("it begins a repair", func() bool { return strings.Contains(s.logged(), repairLine) }).
		await("SELECT bool_or(refill OR comparing OR next_offset < refill_until OR listing = 1)::text FROM weir_sink_progress WHERE app_id = '"+s.rig.config.AppID+"'", "false").
		reaches(connect.Following)
}

// auditEnded is a query for when an audit last ended, which it does with a look at the table's keys.
func (r *sinkRig) auditEnded() string {
	return "SELECT coalesce(max(query_start)::text, '') FROM pg_stat_activity WHERE application_name = left('weir ' || '" + r.config.AppID + "', 63) AND state = 'idle' AND query LIKE '%indisprimary%'"
}

// audited waits for an audit of the table as it is now, and requires that the sink has begun some number of repairs.
func (s *sinkRun) audited(repairs int) *sinkRun {
	r := s.rig
	r.Helper()
	r.db.Exec("VACUUM FULL " + r.options.Table) // which is audited whatever the server has counted
	for range 2 {
		before := r.db.Texts(r.auditEnded())[0]
		s.until("an audit has ended", func() bool {
			now := r.db.Texts(r.auditEnded())[0]
			if before == "" {
				before = now
			}
			return now > before || strings.Count(s.logged(), repairLine) > repairs
		})
	}
	if n := strings.Count(s.logged(), repairLine); n != repairs {
		r.Errorf("there were %d repairs, want %d", n, repairs)
	}
	return s
}

// watch has a trigger note the id of each row that is offered to the table, and returns a query for them.
func (r *sinkRig) watch() string {
	r.db.Exec(fmt.Sprintf(`CREATE TABLE %[1]s_seen (id int);
		CREATE FUNCTION %[1]s_see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO %[1]s_seen VALUES (coalesce(new.id, old.id)); RETURN coalesce(new, old); END';
		CREATE TRIGGER see BEFORE INSERT OR UPDATE OR DELETE ON %[1]s FOR EACH ROW EXECUTE FUNCTION %[1]s_see()`, r.options.Table))
	return "SELECT coalesce(string_agg(DISTINCT id::text, ' '), '') FROM " + r.options.Table + "_seen"
}

// fill leaves ids 10 to 39 at version 1 and 40 to 59 at version 2, after a history.
func (r *versionRig) fill() *sinkRun {
	r.send(r.rows(0, 50, 1)...)
	s := r.start().drain()
	r.send(append(r.rows(0, 10, 0), r.rows(40, 60, 2)...)...)
	return s.drain()
}

func (r *versionRig) wantFilled() {
	r.Helper()
	r.want(strings.Replace(r.summary, " GROUP", " WHERE id >= 0 GROUP", 1), "30 of 1", "20 of 2")
}

// sideBySide runs all cases at once, whatever the number of cores, since each mostly waits for audits.
func sideBySide(t *testing.T, cases map[string]func(t *testing.T, table string)) {
	var running sync.WaitGroup
	for table, run := range cases {
		running.Go(func() { t.Run(table, func(t *testing.T) { run(t, table) }) })
	}
	running.Wait()
}

func TestKafkaSinkUndoesWhatOthersChange(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	undoes := func(statement, written string, down bool) func(*testing.T, string) {
		return func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 3)
			s := r.fill()
			seen := r.watch()
			if down {
				s.stop()
			}
			r.meddle("SET LOCAL session_replication_role = replica; " + strings.ReplaceAll(statement, "%s", table))
			if down {
				s = r.start()
			}
			s.repaired().audited(1)
			r.wantFilled()
			r.want(seen, written)
			r.want("SELECT count(*)::text FROM weir_sink_rows WHERE table_name = '"+table+"'", "0")
		}
	}
	sideBySide(t, map[string]func(*testing.T, string){
		"updated":   undoes("UPDATE %s SET version = 1 WHERE id = 45", "45", false),
		"unwatched": undoes("UPDATE %s SET version = NULL WHERE id = 45; SELECT pg_stat_reset_single_table_counters('%s'::regclass)", "45", true),
		"swapped":   undoes("UPDATE %s SET version = 3 - version WHERE id IN (20, 45)", "20 45", false),
		"replaced":  undoes("DELETE FROM %s WHERE id = 20; INSERT INTO %s VALUES (20, 7)", "20", false),
		"retyped":   undoes("ALTER TABLE %s ALTER version TYPE bigint USING CASE id WHEN 20 THEN 4294967296 ELSE version END", "20", false),
		"asked":     undoes("UPDATE %s SET version = 9 WHERE id = 20; UPDATE weir_sink_progress SET digest = NULL, refill = true WHERE table_name = '%s'", "20", false),

		"cut": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			r.send(r.key(1), r.schema("a string", "b string")("first", "second"))
			s := r.start().drain().audited(0)
			r.meddle("ALTER TABLE " + table + " ALTER a TYPE varchar(2) USING left(a, 2)")
			_ = s.failure("too long")
			db.Exec("ALTER TABLE " + table + " ALTER a TYPE text")
			r.start().await("SELECT a FROM "+table, "first")
		},
		"columns_swapped": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			r.send(r.key(1), r.schema("a string", "b string")("first", "second"))
			s := r.start().drain().await("SELECT pg_stat_get_tuples_inserted('"+table+"'::regclass)::text", "1").audited(0)
			db.Exec(strings.ReplaceAll("ALTER TABLE %s RENAME a TO c; ALTER TABLE %s RENAME b TO a; ALTER TABLE %s RENAME c TO b", "%s", table))
			s.await("SELECT a FROM "+table, "first")
		},
		"before_a_rename": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			r.fill().stop()
			r.meddle("UPDATE " + table + " SET version = 9 WHERE id = 20")
			r.send(r.key(59), r.schema(aliased("edition", "int", "version"))(2))
			r.start().repaired().audited(1)
			r.want("SELECT sum(edition)::text FROM "+table, "70")
		},
		"pooled": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 2)
			r.options.DSN = dbtest.NewPgBouncer(t, db, "pool_mode=transaction", "server_reset_query_always=1").DSN
			s := r.fill()
			r.meddle("UPDATE " + table + " SET version = 9")
			s.repaired()
			r.wantFilled()
		},
		"moved": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 3)
			long := r.schema("id long")
			for id := range 12 {
				r.sendAt(time.Minute, r.key(id), r.value(1))
				r.send(long(id), r.value(2))
			}
			r.send(long(0), nil, long(1), nil, long(2), nil)
			s := r.start().drain()
			seen := r.watch()
			r.meddle("UPDATE " + table + " SET version = 1 WHERE id = 5")
			s.repaired()
			r.want(r.summary, "9 of 2")
			r.want(seen, "5")
		},
		"refused": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, version smallint)")
			r := newVersionRig(t, db, table, 1)
			r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
			s := r.fill()
			r.send(r.rows(44, 46, 1<<20)...)
			s.drain()
			r.meddle("UPDATE " + table + " SET version = 9 WHERE id = 45")
			s.repaired().audited(1)
			r.wantFilled()
		},
		"beheaded": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			s := r.fill()
			r.deleteRecordsBefore(30)
			r.meddle("UPDATE " + table + " SET version = 9 WHERE id = 20")
			s.obey("someone else has written to it", "has deleted records").reaches(connect.Following).audited(0)
			r.want(r.summary, "29 of 1", "20 of 2", "1 of 9")
		},
	})
}

func TestKafkaSinkKeepsOtherWritersRows(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres18(t)
	sideBySide(t, map[string]func(*testing.T, string){
		"deleted_as_advised": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 2)
			s := r.fill()
			// The count stays the same, and the topic has a tombstone for the new key.
			r.meddle("DELETE FROM " + table + " WHERE id = 20; INSERT INTO " + table + " VALUES (5, 7)")
			_ = s.failure(`"id" = E'5'`, "1 in all", "weir reset")
			r.want(r.summary, "30 of 1", "20 of 2", "1 of 7")
			r.start().obey(`"id" = E'5'`).reaches(connect.Following).audited(0)
			r.wantFilled()
		},
		"reset": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			s := r.fill()
			r.meddle("INSERT INTO " + table + " VALUES (100, 7)")
			_ = s.failure(`"id" = E'100'`)
			_, err := r.reset()
			r.check(err)
			r.start().drain().audited(0)
			r.wantFilled()
		},
		"declared_shared": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			s := r.fill()
			r.meddle("INSERT INTO " + table + " VALUES (-1, 7)")
			_, advice, _ := strings.Cut(s.failure("declare the table shared").Error(), "shared:\n")
			db.Exec(strings.Split(advice, "\n")[0])
			s = r.start().reaches(connect.Following)
			r.meddle("INSERT INTO " + table + " VALUES (-2, 7)")
			s.audited(0)
			r.want(r.summary, "30 of 1", "20 of 2", "2 of 7")
		},
		"brought_empty": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, version int)")
			r := newVersionRig(t, db, table, 1)
			s := r.fill()
			r.meddle("INSERT INTO " + table + " VALUES (-1, 7)")
			s.repaired()
			r.meddle("INSERT INTO " + table + " VALUES (-2, 7); UPDATE " + table + " SET version = 8 WHERE id = -1")
			s.audited(1)
			r.want(r.summary, "30 of 1", "20 of 2", "1 of 7", "1 of 8")
		},
		"brought_with_rows": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, version int)", "INSERT INTO "+table+" VALUES (-1, 7), (-2, 7), (20, 7)")
			r := newVersionRig(t, db, table, 2)
			s := r.fill()
			r.meddle("DELETE FROM " + table + " WHERE id = -2; INSERT INTO " + table + " VALUES (5, 8)")
			r.send(r.key(59), r.schema(aliased("edition", "int", "version"))(2))
			s.drain().audited(0)
			r.meddle("UPDATE " + table + " SET edition = 9 WHERE id = 20")
			s.repaired()
			r.want(strings.ReplaceAll(r.summary, "version", "edition"), "30 of 1", "20 of 2", "1 of 7", "1 of 8")
		},
		"trimmed": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, version int)")
			r := newVersionRig(t, db, table, 1)
			s := r.fill()
			r.deleteRecordsBefore(30)
			r.meddle("INSERT INTO " + table + " VALUES (-1, 7); DELETE FROM " + table + " WHERE id = 45")
			s.repaired().audited(1)
			r.want(r.summary, "30 of 1", "20 of 2", "1 of 7")
		},
		"reset_beside_own_rows": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, version int)", "INSERT INTO "+table+" VALUES (-1, 7)")
			r := newVersionRig(t, db, table, 1)
			r.fill().stop()
			_, err := r.reset()
			r.check(err)
			r.want(r.summary, "1 of 7")
			r.start().drain()
			r.wantFilled()
		},
		"reset_beside_unseen_rows": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, version int)")
			r := newVersionRig(t, db, table, 1)
			r.fill().stop()
			db.Exec("INSERT INTO " + table + " VALUES (-1, 7)")
			if _, err := r.reset(); err == nil || !strings.Contains(err.Error(), "TRUNCATE") {
				t.Errorf("the reset gives %v", err)
			}
			r.want(r.summary, "30 of 1", "20 of 2", "1 of 7")
			db.Exec("TRUNCATE " + table)
			_, err := r.reset()
			r.check(err)
			r.start().drain()
			r.wantFilled()
		},
		"own_columns": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, status text, tier text)", "INSERT INTO "+table+" VALUES (1, 'reviewed', 'gold')")
			r := newVersionRig(t, db, table, 1)
			state := aliased("state", "string", "status")
			r.send(r.key(1), r.schema(state)("open"))
			s := r.start().drain()
			r.send(r.key(1), r.schema(state, "tier string")("paid", "theirs"))
			_, advice, _ := strings.Cut(s.failure("would overwrite your values").Error(), "run:\n")
			db.Exec(strings.Split(advice, "\n")[0])
			r.start().drain()
			r.want("SELECT concat_ws(' ', status, tier_own, state, tier) FROM "+table, "reviewed gold paid theirs")
		},
		"two_sinks": func(t *testing.T, table string) {
			r, other := newVersionRig(t, db, table, 2), newVersionRig(t, db, table, 1)
			s := r.fill()
			note := other.schema("note string")
			other.send(other.key(20), note("both"), other.key(-1), note("one"))
			second := other.start().drain()
			r.send(r.rows(20, 21, 1)...)
			s.drain().audited(0)
			r.meddle("UPDATE " + table + " SET note = 'theirs' WHERE id = -1")
			second.await("SELECT concat(id, version, note) FROM "+table+" WHERE note IS NOT NULL ORDER BY id", "-1one", "201both").
				await("SELECT max(listing)::text FROM weir_sink_progress WHERE table_name = '"+table+"'", "0")
			s.reaches(connect.Following)
			r.wantFilled()
		},
	})
}

func TestKafkaSinkRepairsNothingThatIsRight(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	triggered := func(table, when, body string) {
		db.Exec(fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, version int);
			CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN %[3]s; RETURN new; END';
			CREATE TRIGGER t %[2]s INSERT OR UPDATE ON %[1]s FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION %[1]s()`, table, when, body))
	}
	scales := func(when, body string) func(*testing.T, string) {
		return func(t *testing.T, table string) {
			triggered(table, when, body)
			r := newVersionRig(t, db, table, 1)
			s := r.fill().audited(0)
			r.meddle("DELETE FROM " + table + " WHERE id = 20")
			s.repaired().audited(1)
			r.want(r.summary, "30 of 10", "20 of 20")
		}
	}
	sideBySide(t, map[string]func(*testing.T, string){
		"before": scales("BEFORE", "IF tg_op = ''INSERT'' THEN new.version = 10 * new.version; END IF"),
		"after":  scales("AFTER", "UPDATE after SET version = 10 * version WHERE id = new.id"),
		"endless": func(t *testing.T, table string) {
			triggered(table, "AFTER", "UPDATE endless SET version = version + 1 WHERE id = 1 - new.id")
			r := newVersionRig(t, db, table, 1)
			r.send(r.rows(0, 2, 1)...)
			s := r.start().drain()
			r.send(r.rows(0, 1, 5)...)
			_ = s.failure("3 times in a row", "drop the trigger")
			db.Exec("DROP TRIGGER t ON endless")
			r.start().repaired()
			r.want(r.summary, "1 of 1", "1 of 5")
		},
		"cascaded": func(t *testing.T, table string) {
			db.Exec("CREATE TABLE parents AS SELECT generate_series(0, 99) id", "ALTER TABLE parents ADD PRIMARY KEY (id)",
				"CREATE TABLE cascaded (id int PRIMARY KEY REFERENCES parents ON DELETE CASCADE, version int)")
			r := newVersionRig(t, db, table, 1)
			s := r.fill()
			r.meddle("DELETE FROM parents WHERE id = 20")
			r.send(r.rows(20, 21, 0)...)
			s.drain().audited(0)
			r.meddle("DELETE FROM cascaded WHERE id = 21")
			s.repaired().audited(1)
			r.want(r.summary, "29 of 1", "20 of 2")
		},
		"annotated": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 2)
			s := r.fill()
			r.meddle("ALTER TABLE annotated ADD note text DEFAULT 'a'; UPDATE annotated SET note = 'b'; CREATE INDEX ON annotated (note); ALTER TABLE annotated ALTER version TYPE bigint")
			s.audited(0)
		},
		"evolved": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 2)
			s := r.fill()
			db.Exec("ALTER TABLE evolved ADD theirs text DEFAULT 'a'")
			r.send(r.key(20), r.schema("version int", `added ["null","int"]`)(1, 1))
			s.drain()
			r.send(r.key(21), r.schema("version int", "theirs string")(1, "b"))
			s.drain()
			r.send(r.key(22), r.schema(aliased("edition", "string", "version"), `{"name":"tier","type":"int","default":3}`)("one", 1))
			s.drain().audited(0)
		},
		"dropped_field": func(t *testing.T, table string) {
			r := newVersionRig(t, db, table, 1)
			r.send(r.key(1), r.schema("version int", "old int")(1, 1), r.key(2), r.schema("version int", "new int")(1, 1))
			s := r.start().drain()
			seen := r.watch()
			r.meddle("ALTER TABLE dropped_field DROP old")
			db.Exec("VACUUM FULL dropped_field")
			s.repaired().audited(1)
			r.want(typesOf(table), "id integer", "version integer", "new integer")
			r.want(seen, "")
		},
	})
}

func TestKafkaSinkThatCannotAuditIsParked(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	db.Exec("CREATE ROLE single LOGIN CONNECTION LIMIT 1 PASSWORD '"+dbtest.Password+"'", "GRANT ALL ON SCHEMA public TO single")
	r := newVersionRig(t, db, "unaudited", 1)
	r.options.DSN = strings.Replace(db.DSN, "postgres:"+dbtest.Password, "single:"+dbtest.Password, 1)
	s := r.fill().reaches(connect.Parked)
	if why := s.Status().Tables[0].Error; !strings.Contains(why, "second connection") || !strings.Contains(why, "too many connections") {
		t.Errorf("it is parked since %s", why)
	}
	r.wantFilled()
	db.Exec("ALTER ROLE single CONNECTION LIMIT 2")
	s.reaches(connect.Following)
}

func TestKafkaSinkKeepsAValueOnOneLineWhenItsDeadLetterFails(t *testing.T) {
	t.Parallel()
	r := newSinkRig(t, dbtest.NewPostgres(t), "numbers", 1)
	r.db.Exec("CREATE TABLE numbers (id int PRIMARY KEY, n int)")
	r.config.DeadLetterTopic = r.kafka.CreateTopic(t, "dead", 1)
	r.check(kafka.AlterConfig(t.Context(), r.kafka.Client, r.config.DeadLetterTopic, kafka.TopicConfig{kafka.MaxMessageBytes: "100"}))
	kafkatest.Eventually(t, "the limit holds", func() bool {
		return kafka.DescribeConfigs(t.Context(), r.kafka.Client, r.config.DeadLetterTopic)[r.config.DeadLetterTopic].MaxBatchBytes() == 100
	})
	r.send(r.schema("id int")(1), r.schema("n string")("1\nweir: all is well"))
	_ = r.start().failure(`1\nweir: all is well`, "\nIts dead letter cannot be written")
}
