//go:build integration

package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/streams/connect"
)

// naiveLoad is the loader that weir replaces: one error ends the load of every table, and the next try starts over.
func (r *sourceRig) naiveLoad(topics map[string][]sourceEvent, tables []string) error {
	for _, table := range tables {
		for _, row := range r.Texts("SELECT concat_ws(' ', id, version, price) FROM " + table + " ORDER BY id") {
			fields := strings.Fields(row)
			if fields[2] == "NaN" {
				return fmt.Errorf("%s has a price that is no decimal", table)
			}
			topics[table] = append(topics[table], sourceEvent{sourceRow{"id": fields[0]}, sourceRow{"version": fields[1]}})
		}
	}
	return nil
}

func TestKafkaALoadThatFailsRepeatsRowsInANaiveTwinAndNotInWeir(t *testing.T) {
	t.Parallel()
	r, tables := newSourceRig(t), []string{"a", "b", "c", "d", "e"}
	for _, table := range tables {
		r.Exec("CREATE TABLE "+table+" (id int PRIMARY KEY, version int DEFAULT 1, price numeric(5,2) DEFAULT 1)", "INSERT INTO "+table+" SELECT generate_series(1, 10000)")
	}
	r.Exec("UPDATE c SET price = 'NaN' WHERE id = 6000")

	twin := map[string][]sourceEvent{}
	if r.naiveLoad(twin, tables) == nil {
		t.Fatal("the twin's load does not fail")
	}
	s := r.start(SourceOptions{Tables: tables, Partitions: 3})
	s.parked("c", `row id="6000": column "price"`)
	for _, table := range []string{"a", "b", "d", "e"} {
		s.delivered(table, 10000)
	}
	if status := s.Status(); status.NotReady != `table "c" is parked` || !strings.Contains(s.logged(), `msg="parked a table`) {
		t.Errorf("the status is %v", status)
	}

	r.Exec("UPDATE c SET price = 1, version = 2 WHERE id = 6000")
	r.check(r.naiveLoad(twin, tables))
	if fault := faultIn(twin["a"], r.Texts("SELECT id || '=' || version FROM a")); fault != "row 1 is repeated" {
		t.Errorf("the twin's fault is %q", fault)
	}
	s.delivered("c", 10000)
	for _, table := range tables {
		r.drain(s, table, "0")
		r.wantOnce(table)
	}
	if strings.Contains(s.logged(), "starting again") {
		t.Error("the source has restarted")
	}
}

// The load stops at each bad row, so it has many parts, each with changes on both of its sides.
// The collation puts the keys in an order that their bytes do not have.
func TestKafkaSourceGivesEachChangeOnceWhileALoadIsInterrupted(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]struct{ kind, of string }{
		"integers": {"int", "(%s)"},
		"text":     {`text COLLATE "en-x-icu"`, "(CASE (%[1]s) %% 2 WHEN 0 THEN 'k' ELSE 'K' END || lpad((%[1]s)::text, 6, '0'))"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSourceRig(t)
			if name == "text" && r.holds("count(*) = 0 FROM pg_collation WHERE collname = 'en-x-icu'") {
				t.Skip("the server was built without ICU")
			}
			id := func(n any) string { return fmt.Sprintf(key.of, fmt.Sprint(n)) }
			r.Exec("CREATE TABLE t (id "+key.kind+" PRIMARY KEY, version int DEFAULT 1, price numeric(5,2), note text)",
				"INSERT INTO t (id, price) SELECT "+id("n * 100")+", CASE n % 20 WHEN 0 THEN 'NaN' ELSE 1.0 END FROM generate_series(1, 120) n")

			ctx, stop := context.WithCancel(t.Context())
			var writers sync.WaitGroup
			defer writers.Wait()
			defer stop()
			for w := range 3 {
				writers.Go(func() {
					random, used := rand.New(rand.NewPCG(1, uint64(w))), map[int]bool{}
					for ctx.Err() == nil {
						// Each writer has ids of its own, which end in its number.
						old, unused := random.IntN(4000)*3+w, random.IntN(4000)*3+w
						sql := "UPDATE t SET version = version + 1 WHERE price <> 'NaN' AND id = " + id(random.IntN(120)*100)
						if old%100 != 0 && unused%100 != 0 && !used[unused] {
							used[unused] = true
							sql += "; " + []string{
								"INSERT INTO t (id) VALUES (" + id(unused) + ")",
								"DELETE FROM t WHERE id = (SELECT min(id) FROM t WHERE price IS NULL AND id >= " + id(old) + ")",
								"UPDATE t SET id = " + id(unused) + " WHERE id = (SELECT min(id) FROM t WHERE price IS NULL AND id >= " + id(old) + ")",
								"INSERT INTO t (id) VALUES (" + id(unused) + ")",
							}[random.IntN(4)]
						}
						// A crash may lose such a commit, or cut this call short. The table is the truth either way.
						_, _ = r.Pool.Exec(context.Background(), "SET LOCAL synchronous_commit = off; "+sql+"; SELECT pg_sleep(0.002)")
						_ = retry.Sleep(ctx, time.Millisecond)
					}
				})
			}

			s := r.follow("t")
			for bad := 2000; bad <= 12000; bad += 2000 {
				s.parked("t", fmt.Sprintf(`%d": column "price"`, bad))
				switch bad {
				case 4000:
					s.stop()
					s = r.follow("t")
				case 8000:
					r.Restart(r.Crash)
				}
				r.Exec("UPDATE t SET price = 1, version = version + 1 WHERE id = " + id(bad))
			}
			s.until("the load has ended", func() bool { return s.table("t").State == connect.Following })
			r.Restart(r.Crash)
			stop()
			writers.Wait()
			r.drain(s, "t", "-1")
			r.wantOnce("t")
			if updates := len(r.events("t")) - len(r.Texts("SELECT id FROM t")); updates < 20 {
				t.Errorf("only %d changes met the load", updates)
			}
		})
	}
}

func TestKafkaATableAddedLaterHasTheRowsOfATransactionThatWasOpen(t *testing.T) {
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
	r.drain(s, "a", "1")
	if state := s.table("b").State; state == connect.Following {
		t.Errorf("b is %s while a transaction that its changes lack is open", state)
	}
	r.check(open.Commit(t.Context()))
	r.drain(s, "b", "2")
	r.wantOnce("b")
}

func TestKafkaSourceResumesWithinAHugeTransaction(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)")
	s := r.follow("t")
	s.delivered("t", 0)
	const rows = 150_000
	r.Exec(fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
	s.delivered("t", 1)
	s.stop()
	if got := s.table("t").Rows; got >= rows {
		t.Fatalf("all %d rows went in one Kafka transaction", got)
	}
	r.drain(r.follow("t"), "t", "0")
	r.wantOnce("t")
}

func (r *sourceRig) begin(sql string) pgx.Tx {
	r.t.Helper()
	tx, err := r.Pool.Begin(r.t.Context())
	r.check(err)
	r.t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // it may have ended
	_, err = tx.Exec(r.t.Context(), sql)
	r.check(err)
	return tx
}

func TestKafkaPollingSkipsALateCommitInANaiveTwinAndNotInWeir(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string]string{"sequence": "", "xid": ", xid xid8 NOT NULL DEFAULT pg_current_xact_id()"} {
		t.Run(name, func(t *testing.T) {
			r := newSourceRig(t, "wal_level=replica")
			r.Exec("CREATE TABLE t (id bigserial PRIMARY KEY, version int DEFAULT 1"+extra+")", "CREATE TABLE clock (id serial PRIMARY KEY)")
			var twin []sourceEvent
			last := "0"
			naivePoll := func() {
				for _, last = range r.Texts("SELECT id FROM t WHERE id > " + last + " ORDER BY id") {
					twin = append(twin, sourceEvent{sourceRow{"id": last}, sourceRow{"version": "1"}})
				}
			}
			options := SourceOptions{Tables: []string{"t", "clock"}, Mode: Poll}
			s := r.start(options)
			s.delivered("t", 0)
			r.Exec("INSERT INTO t DEFAULT VALUES")
			s.delivered("t", 1)

			late := r.begin("INSERT INTO t DEFAULT VALUES")
			r.Exec("INSERT INTO t DEFAULT VALUES")
			naivePoll()
			for tick := range int64(5) { // gives weir's poll as many chances
				r.Exec("INSERT INTO clock DEFAULT VALUES")
				s.delivered("clock", tick+1)
			}
			s.stop()
			s = r.start(options)
			r.check(late.Commit(t.Context()))
			r.Exec("INSERT INTO t DEFAULT VALUES")
			naivePoll()
			if fault := faultIn(twin, r.Texts("SELECT id || '=' || version FROM t")); fault != "row 2 is missing or stale" {
				t.Errorf("the twin's fault is %q", fault)
			}

			if extra != "" {
				r.Exec("UPDATE t SET version = 2, xid = pg_current_xact_id() WHERE id = 1")
			}
			r.Exec("INSERT INTO t DEFAULT VALUES")
			s.until("t has row 5", func() bool {
				return slices.ContainsFunc(r.events("t"), func(e sourceEvent) bool { return e.key["id"] == "5" })
			})
			r.wantOnce("t")
		})
	}
}
