//go:build integration

package postgres

import (
	"testing"
)

func TestKafkaSourceParksATableWhoseUpdateMayHaveChangedItsKeyUnseen(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL UNIQUE)", "INSERT INTO t VALUES (1, 1)")
	s := r.follow("t")
	s.delivered("t", 1)
	r.Exec("ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key; UPDATE t SET id = 2")
	s.until("the update is met", func() bool { return s.table("t").Rows > 1 || s.table("t").Error != "" })
	r.wantEvents("t", "map[id:1] map[code:1 id:1]")
	s.parked("t", "replica identity")
	r.applyFix(s.table("t").Error, "\n")
	r.wantEqual(s, "t")
}

func TestKafkaSourceParksATableWithAnUnloggedPartition(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)", "CREATE UNLOGGED TABLE rest PARTITION OF t DEFAULT", "INSERT INTO t VALUES (1)")
	s := r.follow("t")
	s.until("t is loaded or parked", func() bool { return s.table("t").Rows > 0 || s.table("t").Error != "" })
	r.applyFix(s.table("t").Error, "\n")
	s.delivered("t", 1)
	r.drain(s, "t", "2")
}

func TestKafkaPollingParksATableWhoseCursorIsAheadOfItsWriters(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t, "wal_level=replica")
	r.Exec("CREATE TABLE restored (id int PRIMARY KEY, xid xid8 NOT NULL DEFAULT pg_current_xact_id())", "INSERT INTO restored VALUES (1, '900000000')",
		"CREATE TABLE jumped (id serial PRIMARY KEY, version int DEFAULT 1)", "INSERT INTO jumped VALUES (DEFAULT), (1000)",
		"CREATE TABLE reset (id serial PRIMARY KEY)", "INSERT INTO reset VALUES (DEFAULT), (DEFAULT)")
	s := r.start(SourceOptions{Tables: []string{"restored", "jumped", "reset"}, Mode: Poll})
	s.delivered("reset", 2)
	r.Exec("TRUNCATE reset RESTART IDENTITY; INSERT INTO reset VALUES (DEFAULT)")
	r.wantEqual(s, "reset")
	for table, why := range map[string]string{"restored": "another server", "jumped": "above its sequence"} {
		s.parked(table, why)
		r.applyFix(s.table(table).Error, "\n")
	}
	s.delivered("restored", 1)
	r.Exec("INSERT INTO jumped VALUES (DEFAULT)")
	s.delivered("jumped", 3)
	r.wantOnce("jumped")
}
