package clickhouse

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/weirstreams/weir/streams/connect/internal/rows"
)

func TestValueAtTheEdgeOfItsColumnIsExactOrRefused(t *testing.T) {
	var (
		long    = &rows.Type{Kind: rows.Int64}
		day     = &rows.Type{Kind: rows.Date}
		millis  = &rows.Type{Kind: rows.Timestamp, Scale: 3}
		nanos   = &rows.Type{Kind: rows.Timestamp, Scale: 9}
		cents   = &rows.Type{Kind: rows.Decimal, Precision: 10, Scale: 2}
		numeric = &rows.Type{Kind: rows.String, SQL: "numeric"}
	)
	const refused = ""
	for _, c := range []struct {
		column string
		from   *rows.Type
		value  rows.Value
		want   string
	}{
		{"Int8", long, rows.Value{Int: -128}, "80"},
		{"Int8", long, rows.Value{Int: 128}, refused},
		{"UInt64", long, rows.Value{Int: -1}, refused},
		{"Float32", &rows.Type{Kind: rows.Float64}, rows.Value{Float: 0.5}, "0000003f"},
		{"Float32", &rows.Type{Kind: rows.Float64}, rows.Value{Float: 0.1}, refused},
		{"Date", day, rows.Value{Int: -1}, refused},
		{"Date32", day, rows.Value{Int: 120529}, "d1d60100"},
		{"Date32", day, rows.Value{Int: 120530}, refused},
		{"String", day, rows.Value{Int: math.MinInt32}, "09" + hex.EncodeToString([]byte("-infinity"))},
		{"DateTime", millis, rows.Value{Int: -1000}, refused},
		{"DateTime64(6)", millis, rows.Value{Int: -1}, "18fcffffffffffff"},
		{"DateTime64(3)", millis, rows.Value{Int: -2208988800_001}, refused}, // a moment before 1900
		{"DateTime64(9)", millis, rows.Value{Int: 9300000000_000}, refused},  // in 2264, past 64 bits
		{"DateTime64(9)", nanos, rows.Value{Int: math.MaxInt64}, refused},    // infinity
		{"Decimal(2, 2)", cents, rows.Value{Bytes: []byte{0x9d}}, "9dffffff"},
		{"Decimal(2, 2)", cents, rows.Value{Bytes: []byte{100}}, refused},
		{"Decimal(9, 3)", cents, rows.Value{Bytes: []byte{0xff}}, "f6ffffff"},
		{"Decimal(9, 1)", cents, rows.Value{Bytes: []byte{11}}, refused},
		{"Decimal(9, 1)", numeric, rows.Value{Bytes: []byte("NaN")}, refused},
		{"FixedString(2)", &rows.Type{Kind: rows.Bytes}, rows.Value{Bytes: []byte{1}}, refused},
	} {
		v, err := newVector(parseType(c.column))
		if err != nil {
			t.Fatal(err)
		}
		put, err := converter{}.into(v, c.from)
		if err != nil {
			t.Fatal(err)
		}
		got := refused
		if put(&c.value) == nil {
			got = hex.EncodeToString(v.data)
		}
		if got != c.want {
			t.Errorf("the %v %s in a %s is %q, want %q", c.from, c.from.AppendText(nil, &c.value), c.column, got, c.want)
		}
	}
}
