//go:build integration

package postgres

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/streams/connect"
)

func (s *sourceRun) caughtUp(table string) {
	s.t.Helper()
	s.until(table+" has no lag", func() bool {
		status := s.table(table)
		return status.State == connect.Following && status.Lag == 0 && status.LagSeconds == 0
	})
}

func TestKafkaASourcesLagShowsItsBacklogAndAParkedTables(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, price numeric(5,2))", "CREATE TABLE calm (id int PRIMARY KEY)")
	s := r.follow("t", "calm")
	s.caughtUp("t")
	const rows = 100_000
	r.Exec(fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
	s.until("it has a megabyte of lag within the transaction", func() bool {
		status := s.table("t")
		if status.Rows == rows {
			t.Fatal("it has shown no lag")
		}
		return status.Rows > 0 && status.Lag > 1<<20
	})
	s.delivered("t", rows)
	s.caughtUp("t")

	r.Exec("INSERT INTO t VALUES (0, 'NaN')")
	s.until("the parked table is two seconds behind", func() bool { return s.table("t").LagSeconds >= 2 && s.table("t").Lag > 0 })
	s.caughtUp("calm")
	r.check(r.Crash())
	s.until("all are behind a server that is down", func() bool { return s.table("calm").LagSeconds >= 1 && s.table("calm").State != connect.Following })
}

func TestKafkaAPolledTablesLagShowsWhileATransactionHoldsItUp(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t, "wal_level=replica")
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, xid xid8 NOT NULL DEFAULT pg_current_xact_id())")
	s := r.start(SourceOptions{Tables: []string{"t"}, Mode: Poll})
	s.caughtUp("t")
	open := r.begin("SELECT pg_current_xact_id()")
	r.Exec("INSERT INTO t VALUES (1)")
	s.until("it is two seconds behind", func() bool { return s.table("t").LagSeconds >= 2 })
	r.check(open.Commit(t.Context()))
	s.delivered("t", 1)
	s.caughtUp("t")
}
