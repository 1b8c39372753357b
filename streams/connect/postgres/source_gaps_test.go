//go:build integration

package postgres

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/weirstreams/weir/streams"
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

func TestKafkaATruncatedTableKeepsNoLogAndStaysParked(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE calm (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s := r.follow("t", "calm")
	s.delivered("t", 1)
	r.Exec("TRUNCATE t")
	for _, id := range []string{"2", "3"} {
		s.parked("t", "it was truncated")
		r.Exec("INSERT INTO t VALUES (" + id + ")")
		lsn := r.Texts("SELECT pg_current_wal_lsn()")[0]
		r.drain(s, "calm", id)
		s.until("the slot has moved on", func() bool { return r.holds("confirmed_flush_lsn >= '" + lsn + "' FROM pg_replication_slots") })
		s.stop()
		s = r.follow("t", "calm")
	}
	s.parked("t", "it was truncated")
	r.wantEvents("t", "map[id:1] map[id:1]")
}

// A copy of the disk has the same system identifier, and the slot.
func TestKafkaSourceStopsAtAServerThatHasGoneBackInTime(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)")
	data := r.Texts("SHOW data_directory")[0]
	s := r.follow("t")
	s.delivered("t", 0)
	r.Restart(func() error { return errors.Join(r.Shutdown(), exec.Command("cp", "-a", data, data+".old").Run()) })
	r.Exec("INSERT INTO t SELECT generate_series(1, 10000)")
	s.delivered("t", 10000)
	r.Restart(func() error { return errors.Join(r.Crash(), os.RemoveAll(data), os.Rename(data+".old", data)) })
	if err := s.fails("earlier state"); !errors.Is(err, streams.ErrDataLoss) {
		t.Errorf("%v is not ErrDataLoss", err)
	}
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
	s.parked("reset", "was set back")
	for table, why := range map[string]string{"restored": "another server", "jumped": "above its sequence"} {
		s.parked(table, why)
		r.applyFix(s.table(table).Error, "\n")
	}
	s.delivered("restored", 1)
	r.Exec("INSERT INTO jumped VALUES (DEFAULT)")
	s.delivered("jumped", 3)
	r.wantOnce("jumped")
}
