//go:build integration

package postgres

import (
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/connect"
)

const benchRows = 1_000_000

func newLinesRig(b *testing.B) *sourceRig {
	r := newSourceRig(b)
	r.Exec(`CREATE TABLE lines (id bigint PRIMARY KEY, order_id bigint, product uuid, quantity int, price numeric(12,2), placed timestamptz, shipped boolean, note text)`,
		fmt.Sprintf(`INSERT INTO lines SELECT n, n / 10, md5((n %% 5000)::text)::uuid, n %% 9, n %% 100000 / 100.0, now() + n * interval '1.001 s', n %% 2 = 0, md5(n::text)
			FROM generate_series(1, %d) n`, benchRows), "VACUUM ANALYZE lines", "CHECKPOINT")
	return r
}

// timeLines runs a source until it follows the table, having sent some records and done some reloads.
func (r *sourceRig) timeLines(records int64, reloads int) time.Duration {
	began := time.Now()
	s := r.follow("lines")
	for (s.table("lines").State != connect.Following || s.reloads("lines") < reloads) && !s.ended() {
		time.Sleep(2 * time.Millisecond)
	}
	took := time.Since(began)
	s.stop()
	if got := s.table("lines").Rows; got != records {
		r.t.Fatalf("it has delivered %d records, want %d", got, records)
	}
	return took
}

func (r *sourceRig) dropSource() {
	kafkatest.Eventually(r.t, "the slot is dropped", func() bool {
		_, err := DropSource(r.t.Context(), DropOptions{DSN: r.DSN, AppID: r.config.AppID})
		return err == nil
	})
}

// BenchmarkReloadAgainstLoad loads a million order lines, and then reloads them: as they are, after
// a statement that changes one in a hundred, and after one that changes all. Each is timed from Run to its last commit.
func BenchmarkReloadAgainstLoad(b *testing.B) {
	r := newLinesRig(b)
	var loading, unchanged, few, all time.Duration
	prefix, turns := r.kafka.Prefix, 0
	defer func() { r.kafka.Prefix = prefix }()
	for b.Loop() {
		turns++
		r.kafka.Prefix = fmt.Sprint(prefix, turns, "-")
		r.config.AppID = r.kafka.Prefix + "source"
		loading += r.timeLines(benchRows, 0)
		r.check(ReloadTables(b.Context(), r.config, "lines"))
		unchanged += r.timeLines(0, 1)

		// The slot goes, or the time would be that of decoding the rewrite's log.
		r.Exec("ALTER TABLE lines ALTER quantity TYPE int USING quantity + (id % 100 = 0)::int", "VACUUM ANALYZE lines", "CHECKPOINT")
		r.dropSource()
		few += r.timeLines(benchRows/100, 1)
		r.Exec("ALTER TABLE lines RENAME note TO remark")
		all += r.timeLines(benchRows, 1)
		r.dropSource()
		r.Exec("ALTER TABLE lines RENAME remark TO note")
	}
	b.ReportMetric(float64(benchRows*turns)/loading.Seconds(), "load-rows/s")
	for name, took := range map[string]time.Duration{"unchanged": unchanged, "few": few, "all": all} {
		b.ReportMetric(loading.Seconds()/took.Seconds(), name+"-ratio")
	}
}

// BenchmarkLoadAgainstCopy loads a million order lines, in turn with a COPY TO of them that is thrown away.
// A load is timed from Run to its last commit, so it includes making the slot and the topics.
func BenchmarkLoadAgainstCopy(b *testing.B) {
	r := newLinesRig(b)
	conn, err := r.Pool.Acquire(b.Context())
	r.check(err)
	defer conn.Release()

	var copying, loading time.Duration
	var memory runtime.MemStats
	prefix, turns := r.kafka.Prefix, 0
	defer func() { r.kafka.Prefix = prefix }()
	for b.Loop() {
		began := time.Now()
		_, err := conn.Conn().PgConn().CopyTo(b.Context(), io.Discard, "COPY lines TO STDOUT")
		r.check(err)
		copying += time.Since(began)

		turns++
		r.kafka.Prefix = fmt.Sprint(prefix, turns, "-")
		r.config.AppID = r.kafka.Prefix + "source"
		loading += r.timeLines(benchRows, 0)
		runtime.ReadMemStats(&memory)
		r.dropSource()
	}
	b.StopTimer()
	if got := len(r.records("lines")); got != benchRows {
		b.Fatalf("the topic has %d records", got)
	}
	b.ReportMetric(float64(benchRows*turns)/loading.Seconds(), "load-rows/s")
	b.ReportMetric(float64(benchRows*turns)/copying.Seconds(), "copy-rows/s")
	b.ReportMetric(copying.Seconds()/loading.Seconds(), "ratio")
	b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB")
}
