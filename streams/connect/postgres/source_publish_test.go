//go:build integration

package postgres

import (
	"strings"
	"testing"
)

func (r *sourceRig) holds(condition string) bool { return r.Texts("SELECT " + condition)[0] == "t" }

// Some releases decode that transaction's next write by the catalog that it began with, and keep the verdict.
func TestKafkaATableAddedBesideAnOpenWriterHasItsLaterChanges(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE a (id int PRIMARY KEY, version int DEFAULT 1)", "CREATE TABLE b (LIKE a INCLUDING ALL)")
	s := r.follow("a")
	s.delivered("a", 0)
	s.stop()

	open := r.begin("INSERT INTO b VALUES (1)")
	s = r.follow("a", "b")
	s.until("b is published or waits for its lock", func() bool {
		return r.holds("count(*) = 2 FROM pg_publication_tables") || strings.Contains(s.table("b").Error, "holds a lock")
	})
	_, err := open.Exec(t.Context(), "INSERT INTO b VALUES (2)")
	r.check(err)
	r.check(open.Commit(t.Context()))
	s.delivered("b", 2)
	r.Exec("INSERT INTO b VALUES (3)")
	r.drain(s, "a", "1")
	if got := len(r.events("b")); got != 3 {
		t.Errorf("b has %d rows of 3", got)
	}
}

func TestKafkaSourceDoesNotWaitForAutovacuum(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t, "autovacuum_naptime=1", "autovacuum_vacuum_cost_delay=100", "autovacuum_vacuum_cost_limit=1")
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, note text) WITH (fillfactor = 10)", "INSERT INTO t SELECT generate_series(1, 50000)", "CREATE TABLE calm (id int PRIMARY KEY)")
	s := r.follow("calm")
	s.delivered("calm", 0)
	s.until("autovacuum is at work on t", func() bool {
		return r.holds("count(*) > 0 FROM pg_locks WHERE relation = 't'::regclass AND mode = 'ShareUpdateExclusiveLock'")
	})
	s.stop()
	s = r.follow("calm", "t")
	// A busy server may need a second try, so the proof is that autovacuum gave way.
	s.until("t is being loaded", func() bool { return s.table("t").Rows > 0 })
	if !strings.Contains(r.Log(), "canceling autovacuum task") {
		t.Error("the source waited until autovacuum had finished")
	}
}

func TestKafkaGeneratedColumnsAreLeftOutUnlessTheServerSendsThem(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		r.Exec("CREATE TABLE stored (id int PRIMARY KEY, note text, size int GENERATED ALWAYS AS (length(note)) STORED)", "INSERT INTO stored VALUES (1, 'a')")
		s := r.follow("stored")
		s.delivered("stored", 1)
		r.Exec("UPDATE stored SET note = 'bc'")
		s.delivered("stored", 2)
		if r.is18() {
			r.wantEvents("stored", "map[id:1] map[id:1 note:a size:1]", "map[id:1] map[id:1 note:bc size:2]")
			return
		}
		r.wantEvents("stored", "map[id:1] map[id:1 note:a]", "map[id:1] map[id:1 note:bc]")
		if !strings.Contains(s.logged(), "generated columns are left out") {
			t.Error("the log does not tell of the generated column")
		}
	})
}
