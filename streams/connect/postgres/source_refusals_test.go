//go:build integration

package postgres

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// applyFix runs the statement that an error names, which ends at the end or at some words.
func (r *sourceRig) applyFix(message, upTo string) {
	r.t.Helper()
	_, statement, found := strings.Cut(message, " run ")
	if !found {
		r.t.Fatalf("%q names no statement", message)
	}
	statement, _, _ = strings.Cut(statement, upTo)
	r.Exec(statement)
}

func TestKafkaSourceNamesFixesThatWork(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t, "wal_level=replica", "password_encryption=scram-sha-256")
	r.Exec("CREATE ROLE app LOGIN PASSWORD '"+dbtest.Password+"'", "CREATE TYPE pair AS (a int, b int)",
		"CREATE TABLE t (id int PRIMARY KEY, note text)", "CREATE TABLE keyless (id int)", "CREATE VIEW seen AS SELECT 1",
		"CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)", "CREATE TABLE odd (id int PRIMARY KEY, p pair)", "CREATE UNLOGGED TABLE brief (id int PRIMARY KEY)",
		"INSERT INTO t VALUES (1)", "INSERT INTO odd VALUES (1, (2, 3))", "INSERT INTO keyless VALUES (1)", "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
		"ALTER TABLE odd OWNER TO app", "ALTER TABLE keyless OWNER TO app", "ALTER TABLE deferred OWNER TO app")
	options := SourceOptions{
		DSN:    strings.Replace(r.DSN, "//postgres:", "//app:", 1),
		Tables: []string{"t", "keyless", "seen", "deferred", "odd", "brief"},
	}
	wrong := options
	wrong.DSN = strings.Replace(options.DSN, "@", "x@", 1)
	_ = r.start(wrong).fails("check the DSN's user and password")

	r.applyFix(r.start(options).fails("wal_level=replica").Error(), " and restart")
	r.Restart(r.Shutdown)
	r.applyFix(r.start(options).fails("may not replicate").Error(), ", or")
	r.applyFix(r.start(options).fails("may not create a publication").Error(), ", or")

	s := r.start(options)
	for _, why := range []string{"may not read it", "row-level security", "ADD TABLE"} {
		s.parked("t", why)
		r.applyFix(s.table("t").Error, "\n")
	}
	s.delivered("t", 1)
	for table, why := range map[string]string{
		"keyless": "ADD PRIMARY KEY", "deferred": "deferrable", "seen": "it is not a table", "brief": "SET LOGGED",
		"odd": `column "p": its type "pair" has no form in Avro; to deliver it as a string, add "odd.p"`,
	} {
		s.parked(table, why)
	}
	r.Exec("UPDATE keyless SET id = 2") // it would fail if the table had been published
	s.stop()

	options.AsText = []string{"odd.p"}
	r.start(options).delivered("odd", 1)
	r.wantEvents("odd", "map[id:1] map[id:1 p:(2,3)]")
}

func TestKafkaAMisspelledNameIsRefusedBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE users (id int PRIMARY KEY, password_hash text)", "CREATE SCHEMA shop", "CREATE TABLE shop.orders (id int PRIMARY KEY)")
	for want, options := range map[string]SourceOptions{
		`table "usres": the database has no such table; did you mean "users"?`: {Tables: []string{"usres", "shop.orders"}},
		`did you mean "shop.orders"?`:                                          {Tables: []string{"orders"}},
		`no such column; did you mean "password_hash"?`:                        {Tables: []string{"users"}, Exclude: []string{"users.pasword_hash"}},
		`column "id" is in its key, which every record needs`:                  {Tables: []string{"users"}, Exclude: []string{"users.id"}},
	} {
		_ = r.start(options).fails(want)
	}
	_, err := DescribeSource(t.Context(), r.config)
	if made := r.Texts("SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication"); len(made) > 0 || !errors.Is(err, ErrNoSource) {
		t.Errorf("it has made %v, and is described with %v", made, err)
	}

	running := r.follow("users")
	running.delivered("users", 0)
	_ = r.follow("users", "shop.order").fails(`did you mean "shop.orders"?`)
	r.drain(running, "users", "1")
}

func TestKafkaSourceKeepsNoLogForQuietTablesAndRefusesWhatItCannotGoOnFrom(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)", "CREATE TABLE u (id int PRIMARY KEY)", "CREATE DATABASE other")
	first := r.follow("t", "u")
	first.delivered("t", 0)
	first.delivered("u", 0)
	r.Exec("CREATE TABLE busy AS SELECT generate_series(1, 100000)")
	lsn := r.Texts("SELECT pg_current_wal_lsn()")[0]
	first.until("the slot has let go of the log", func() bool {
		r.Exec("CHECKPOINT") // the server logs where decoding may restart only now and then
		return r.Texts("SELECT restart_lsn >= '" + lsn + "' FROM pg_replication_slots")[0] == "t"
	})
	if _, err := DropSource(t.Context(), DropOptions{DSN: r.DSN, AppID: r.config.AppID}); err == nil || !strings.Contains(err.Error(), "stop the source first") {
		t.Errorf("dropping a running source gives %v", err)
	}

	s := r.follow("t", "u")
	if err := first.fails("one source at a time"); !errors.Is(err, streams.ErrFenced) {
		t.Errorf("%v is not ErrFenced", err)
	}
	r.drain(s, "t", "1")
	s.stop()

	for want, options := range map[string]SourceOptions{
		"add it to SourceOptions.Retired": {Tables: []string{"t"}},
		"has run in mode stream":          {Tables: []string{"t", "u"}, Mode: Poll},
		"another database":                {Tables: []string{"t", "u"}, DSN: strings.Replace(r.DSN, "/postgres?", "/other?", 1)},
	} {
		if err := r.start(options).fails(want); !errors.Is(err, streams.ErrIncompatible) {
			t.Errorf("%v is not ErrIncompatible", err)
		}
	}
	s = r.start(SourceOptions{Tables: []string{"t"}, Retired: []string{"u"}})
	r.drain(s, "t", "2")
	s.stop()
	s = r.follow("t", "u")
	r.Exec("INSERT INTO u VALUES (1)")
	s.delivered("u", 1) // its topic was still empty
	s.stop()

	kafkatest.Eventually(t, "the slot is free", func() bool { return r.Texts("SELECT active FROM pg_replication_slots")[0] == "f" })
	dropped, err := DropSource(t.Context(), DropOptions{DSN: r.DSN, AppID: r.config.AppID})
	if left := r.Texts("SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication"); err != nil || len(dropped) != 2 || len(left) > 0 {
		t.Errorf("it has dropped %v and left %v: %v", dropped, left, err)
	}
	r.config.AppID += "-2"
	r.follow("t").parked("t", "has records that this source has no account of")
}
