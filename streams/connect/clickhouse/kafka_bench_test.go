//go:build integration && unix

package clickhouse_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// An order is a row of the benchmark.
type order struct {
	id, customer, placed int64
	status, note         string
	total                float64
}

func orderNumbered(i int) order {
	return order{
		id: int64(i), customer: int64(i) * 7919 % 100_003, placed: 1_700_000_000e6 + int64(i)*1013, total: float64(i%50_000) / 100,
		status: []string{"open", "paid", "shipped"}[i%3], note: fmt.Sprintf("leave it at door %d, and ring %x times", i%997, i*2654435761),
	}
}

// BenchmarkSinkAgainstInsertLoop writes b.N rows, so run it with -benchtime 2000000x.
// The sink's time is from its start until it has committed a backlog in four partitions.
// The loop has the same rows in memory, and sends them to a table of the same shape as
// RowBinary, 50,000 to an insert.
func BenchmarkSinkAgainstInsertLoop(b *testing.B) {
	const batch = 50_000
	clickhouse.CompareAsUsual(b)
	s := newScene(b, 4)
	key := s.encoder("id", `"long"`)
	value := s.encoder("id", `"long"`, "customer", nullable(`"long"`), "placed", nullable(logical("long", "timestamp-micros")),
		"status", nullable(`"string"`), "note", nullable(`"string"`), "total", nullable(`"double"`))
	var pending [][]byte
	for i := range b.N {
		o := orderNumbered(i)
		pending = append(pending, key(o.id), value(o.id, o.customer, o.placed, o.status, o.note, o.total))
		if len(pending) == 2*batch || i == b.N-1 {
			s.produce(pending...)
			pending = nil
		}
	}

	b.ResetTimer()
	sink := s.start()
	sink.until("all is written", func() bool { return sink.Status().Tables[0].Rows == int64(b.N) })
	b.StopTimer()
	sink.stop()
	s.wantIDs(b.N)

	orders := make([]order, b.N)
	for i := range orders {
		orders[i] = orderNumbered(i)
	}
	// Merges of the sink's parts would slow the loop.
	s.db.Exec("CREATE TABLE plain AS t", "DROP TABLE t SYNC")
	insert := stray{scene: s, query: "database=test&async_insert=0&query=" + url.QueryEscape("INSERT INTO plain FORMAT RowBinary")}
	began := time.Now()
	var body []byte
	for i, o := range orders {
		body = o.appendRowBinary(body, began)
		if (i+1)%batch == 0 || i == b.N-1 {
			if answer := strings.TrimSpace(insert.send(insert.query, bytes.NewReader(body))); answer != "" {
				b.Fatal(answer)
			}
			body = body[:0]
		}
	}
	loop := time.Since(began)
	s.options.Table = "plain"
	s.wantIDs(b.N)

	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sink-rows/s")
	b.ReportMetric(float64(b.N)/loop.Seconds(), "loop-rows/s")
	b.ReportMetric(loop.Seconds()/b.Elapsed().Seconds(), "sink/loop")
}

func (o order) appendRowBinary(dst []byte, now time.Time) []byte {
	const notNull = 0
	le := binary.LittleEndian
	dst = le.AppendUint64(dst, uint64(o.id))
	dst = le.AppendUint64(append(dst, notNull), uint64(o.customer))
	dst = le.AppendUint64(append(dst, notNull), uint64(o.placed))
	for _, text := range []string{o.status, o.note} {
		dst = append(binary.AppendUvarint(append(dst, notNull), uint64(len(text))), text...)
	}
	dst = le.AppendUint64(append(dst, notNull), math.Float64bits(o.total))
	// The sink's own columns.
	dst = le.AppendUint64(le.AppendUint32(dst, 0), uint64(o.id))
	return append(le.AppendUint64(dst, uint64(now.UnixMilli())), 0)
}
