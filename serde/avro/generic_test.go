package avro

import (
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/weirstreams/weir/serde/internal/serdetest"
)

var everyType = []string{
	`{"name":"null","type":"null"}`,
	`{"name":"boolean","type":"boolean"}`,
	`{"name":"float","type":"float"}`,
	`{"name":"double","type":"double"}`,
	`{"name":"bytes","type":"bytes"}`,
	`{"name":"fixed","type":{"type":"fixed","name":"Pair","size":2}}`,
	`{"name":"enum","type":{"type":"enum","name":"Suit","symbols":["HEARTS","CLUBS"]}}`,
	`{"name":"number","type":["int","long"]}`,
	`{"name":"text","type":["string","Suit"]}`,
	`{"name":"map","type":{"type":"map","values":{"type":"array","items":["null","string"]}}}`,
	`{"name":"time","type":["null",{"type":"long","logicalType":"timestamp-micros"}]}`,
	`{"name":"date","type":{"type":"int","logicalType":"date"}}`,
	`{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}`,
	`{"name":"next","type":["null","All"]}`,
}

func everyValue(next any) record {
	return record{
		"null": nil, "boolean": true, "float": float32(1.5), "double": -2.5,
		"bytes": []byte("abc"), "fixed": []byte("xy"), "enum": "CLUBS",
		"number": goavro.Union("long", int64(1)),
		"text":   goavro.Union("test.Suit", "HEARTS"),
		"map":    record{"string": []any{nil, goavro.Union("string", "s")}},
		"time":   goavro.Union("long.timestamp-micros", time.UnixMicro(1_700_000_000_000_001).UTC()),
		"date":   time.Date(2020, 2, 29, 0, 0, 0, 0, time.UTC),
		"price":  big.NewRat(-1999, 100),
		"next":   next,
	}
}

func TestGenericRecordsAreGoavrosWithOrWithoutResolution(t *testing.T) {
	f := serdetest.NewRegistry(t)
	schema := recordSchema("test.All", everyType...)
	s := serdetest.Values(Generic(f.Client, Schema(schema)), "t")
	want := everyValue(goavro.Union("test.All", everyValue(nil)))

	own := serdetest.Encode(t, s, want)
	serdetest.Equal[any](t, consume(f, own), want)

	wider := recordSchema("test.All", slices.Concat([]string{`{"name":"extra","type":"int","default":1}`}, everyType)...)
	for _, src := range [][]byte{own, f.Produce(wider, want)} {
		got := serdetest.Decode(t, s, src)
		clear(src) // The value must share no memory with src.
		serdetest.Equal(t, got, want)
	}
}

func TestGenericRecordThatLacksAFieldIsRefused(t *testing.T) {
	s := serdetest.Values(Generic(serdetest.NewRegistry(t).Client, childFile), "t")
	serdetest.Permanent(t, serdetest.ErrOf(s.Append(nil, record{"childId": "a"})), "otherValue")
}

func TestGenericNeedsARecordSchemaThatGoavroAccepts(t *testing.T) {
	r := serdetest.NewRegistry(t).Client
	refusesEveryUse(t, Generic(r), "avro.SchemaFile")
	refusesEveryUse(t, Generic(r, Schema(`"string"`)), "record schema", "avro.Of")

	const decimal = `{"type":"bytes","logicalType":"decimal","precision":4}`
	twoDecimals := recordSchema("R", `{"name":"a","type":`+decimal+`}`, `{"name":"b","type":`+decimal+`}`)
	refusesEveryUse(t, Generic(r, Schema(twoDecimals)), "goavro", "scale")
}
