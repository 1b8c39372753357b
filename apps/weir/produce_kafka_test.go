//go:build integration

package main

import (
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestKafkaProduceWritesAvroThatAnotherDecoderReads(t *testing.T) {
	const schema = `{"type":"record","name":"Order","fields":[
		{"name":"id","type":"long"},
		{"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":20,"scale":2}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"note","type":["null","string"]},
		{"name":"blobs","type":{"type":"array","items":"bytes"}}]}`
	const row = `{"id":9007199254740993,"total":-1234567890123456.78,"at":"2024-02-29T12:00:00.000001Z","note":"é","blobs":["AP8="]}`
	c := kafkatest.Real(t)
	topic := c.Prefix + "orders"
	produceLines(t, c, row, topic, "--key", "id", "--create", "--schema", kafkatest.WriteFile(t, "order.avsc", schema)).wantExit(0, "Created")

	decode := func(schema string, raw []byte) any {
		codec, err := goavro.NewCodec(schema)
		if err != nil {
			t.Fatal(err)
		}
		native, rest, err := codec.NativeFromBinary(raw[5:])
		if err != nil || len(rest) > 0 || raw[0] != 0 {
			t.Fatalf("%x: %v, with %d bytes left", raw, err, len(rest))
		}
		return native
	}
	written := producedRecords(t, c, topic, 1)[0]
	want := map[string]any{
		"id": int64(9007199254740993), "total": big.NewRat(-123456789012345678, 100), "at": time.Date(2024, 2, 29, 12, 0, 0, 1000, time.UTC),
		"note": map[string]any{"string": "é"}, "blobs": []any{[]byte{0, 0xff}},
	}
	if key, value := decode(`"long"`, written.Key), decode(schema, written.Value); key != want["id"] || !reflect.DeepEqual(value, want) {
		t.Errorf("goavro reads %v = %v, want %v", key, value, want)
	}

	produceLines(t, c, row, topic, "--key", "id", "--delete").wantExit(0)
	consumeWants(t, c, topic, `{"key":9007199254740993,"value":`+row+"}\n"+`{"key":9007199254740993,"value":null}`)
}
