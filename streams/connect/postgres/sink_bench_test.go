//go:build integration

package postgres_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/testing/dbtest"
)

var (
	sinkBenchRows  = flag.Int("sink-rows", 1_000_000, "how many rows BenchmarkSinkAgainstInsertLoop writes each way")
	sinkBenchMoved = flag.Bool("sink-keys-move", false, "have that benchmark's sink order each key's records by time")
	sinkBenchTwice = flag.Bool("sink-updates", false, "have that benchmark's sink update each row once, after it has inserted all")
)

// The loop has its rows in memory, and commits a prepared INSERT of 1,000 at a time. The
// sink's time runs from its start, so it includes joining the group, fetching and decoding.
func BenchmarkSinkAgainstInsertLoop(b *testing.B) {
	const width, batch = 6, 1000
	db := dbtest.NewPostgres(b)
	r := newSinkRig(b, db, "by_sink", 4)
	key := r.schema("id long")
	value := r.schema("id long", `customer ["null","int"]`, `note ["null","string"]`, `total ["null","double"]`,
		`paid ["null","boolean"]`, `placed ["null",{"type":"long","logicalType":"timestamp-micros"}]`)
	var (
		arguments []any
		records   [][]byte
	)
	if *sinkBenchMoved {
		records = append(records, r.schema("id int")(-1), nil)
	}
	for id := range *sinkBenchRows {
		placed := time.Unix(1_700_000_000+int64(id), 123_456_000)
		row := []any{id, id % 9973, fmt.Sprint("deliver to the side door of house ", id), float64(id) / 4, id%2 == 0}
		arguments = append(append(arguments, row...), placed)
		records = append(records, key(id), value(append(row, placed.UnixMicro())...))
	}
	if *sinkBenchTwice {
		records = append(records, records...)
	}
	r.send(records...)
	statements := map[int]string{}
	for chunk := range slices.Chunk(arguments, width*batch) {
		if statements[len(chunk)] == "" {
			var tuples []string
			for n := 0; n < len(chunk); n += width {
				tuples = append(tuples, fmt.Sprintf("($%d,$%d,$%d,$%d,$%d,$%d)", n+1, n+2, n+3, n+4, n+5, n+6))
			}
			statements[len(chunk)] = "INSERT INTO by_loop VALUES " + strings.Join(tuples, ",")
		}
	}
	conn, err := pgx.Connect(b.Context(), db.DSN)
	r.check(err)
	defer conn.Close(b.Context())

	var sinkTime, loopTime time.Duration
	for b.Loop() {
		db.Exec("DROP TABLE IF EXISTS by_sink, by_loop, weir_sink_progress", "CHECKPOINT")
		began := time.Now()
		s := r.start()
		for ticks := time.Tick(5 * time.Millisecond); s.Status().Tables[0].Rows < int64(len(records)/2); <-ticks {
			if s.ended() {
				b.Fatal(s.err)
			}
		}
		sinkTime += time.Since(began)
		s.stop()

		db.Exec("CREATE TABLE by_loop (LIKE by_sink INCLUDING ALL)", "CHECKPOINT")
		began = time.Now()
		for chunk := range slices.Chunk(arguments, width*batch) {
			_, err := conn.Exec(b.Context(), statements[len(chunk)], chunk...)
			r.check(err)
		}
		loopTime += time.Since(began)
		r.want("SELECT count(*)::text FROM by_sink s JOIN by_loop l USING (id) WHERE s::text = l::text", fmt.Sprint(*sinkBenchRows))
	}
	total := float64(b.N * *sinkBenchRows)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total/sinkTime.Seconds(), "sink-rows/s")
	b.ReportMetric(total/loopTime.Seconds(), "loop-rows/s")
	b.ReportMetric(loopTime.Seconds()/sinkTime.Seconds(), "sink/loop")
}
