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

// BenchmarkLoadAgainstCopy loads a million order lines, in turn with a COPY TO of them that is thrown away.
// A load is timed from Run to its last commit, so it includes making the slot and the topics.
func BenchmarkLoadAgainstCopy(b *testing.B) {
	const rows = 1_000_000
	r := newSourceRig(b)
	r.Exec(`CREATE TABLE lines (id bigint PRIMARY KEY, order_id bigint, product uuid, quantity int, price numeric(12,2), placed timestamptz, shipped boolean, note text)`,
		fmt.Sprintf(`INSERT INTO lines SELECT n, n / 10, md5((n %% 5000)::text)::uuid, n %% 9, n %% 100000 / 100.0, now() + n * interval '1.001 s', n %% 2 = 0, md5(n::text)
			FROM generate_series(1, %d) n`, rows), "VACUUM ANALYZE lines", "CHECKPOINT")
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
		r.config.AppID, began = r.kafka.Prefix+"source", time.Now()
		s := r.follow("lines")
		for s.table("lines").State != connect.Following && !s.ended() {
			time.Sleep(2 * time.Millisecond)
		}
		loading += time.Since(began)
		s.stop()
		runtime.ReadMemStats(&memory)
		if got := s.table("lines").Rows; got != rows {
			b.Fatalf("it has delivered %d rows", got)
		}
		kafkatest.Eventually(b, "the slot is dropped", func() bool {
			_, err := DropSource(b.Context(), DropOptions{DSN: r.DSN, AppID: r.config.AppID})
			return err == nil
		})
	}
	b.StopTimer()
	if got := len(r.records("lines")); got != rows {
		b.Fatalf("the topic has %d records", got)
	}
	b.ReportMetric(float64(rows*turns)/loading.Seconds(), "load-rows/s")
	b.ReportMetric(float64(rows*turns)/copying.Seconds(), "copy-rows/s")
	b.ReportMetric(copying.Seconds()/loading.Seconds(), "ratio")
	b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB")
}
