package main

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestJoinFindsAForeignKeyWhereverItIs(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines", "notes", "refunds")
	const eu, us = `{"region": "eu", "no": 7}`, `{"region": "us", "no": 7}`
	s.putText("orders", eu, `{"total": 0.10000000000000000001}`, us, `{"total": 18446744073709551617}`)
	s.putText("lines", "a", `{"of": {"region": "eu"}, "no": "7"}`, "b", `{"of": {"region": "eu"}, "no": null}`, "c", `{"of": null, "no": 7}`)
	s.putText("notes", `{"n": 1, "order": {"region": "us", "no": 7}}`, `"fragile"`)
	s.putText("refunds", "r", `{"order": {"region": "us", "no": 7.0}}`)

	p := s.join(`
parent: ~orders
to: ~out
children:
  - {topic: ~lines, on: [of.region, no], as: lines}
  - {topic: ~notes, on: $key.order, as: notes}
  - {topic: ~refunds, on: order, as: refunds}`)

	s.await(p, map[string]string{
		eu: `{"total": 0.10000000000000000001, "lines": [{"of": {"region": "eu"}, "no": "7"}], "notes": [], "refunds": []}`,
		us: `{"total": 18446744073709551617, "lines": [], "notes": ["fragile"], "refunds": [{"order": {"region": "us", "no": 7.0}}]}`,
	})
}

func TestJoinFiltersSortsAndChoosesFields(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.putText("orders", "1", `{"id": 1, "open": true, "lines": "stale", "secret": 1}`, "2", `{"id": 2, "open": false}`)
	s.putText("lines",
		"10", `{"order_id": 1, "name": "b", "price": 9}`, "9", `{"order_id": 1, "name": "a", "price": 9.0}`,
		"11", `{"order_id": 1, "name": "c", "price": 10}`, "12", `{"order_id": 1, "name": "free", "price": 0}`)
	p := s.join(`
parent: ~orders
to: ~out
where: open
fields: [id, lines]
children: {topic: ~lines, on: order_id, as: lines, where: price > 0, order_by: -price, fields: name}`)
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"name": "c"}, {"name": "a"}, {"name": "b"}]}`})

	s.putText("lines", "11", `{"order_id": 1, "name": "c", "price": 0}`)
	s.putText("orders", "2", `{"id": 2, "open": true}`)
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"name": "a"}, {"name": "b"}]}`, "2": `{"id": 2, "lines": []}`})
}

func TestJoinUnwrapsDebeziumsJSONWithOrWithoutConnectsSchemas(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	connect := func(payload string) string { return `{"schema":{"type":"struct"},"payload":` + payload + `}` }
	event := func(op, after string) string {
		return `{"before":null,"after":` + after + `,"source":{},"op":"` + op + `"}`
	}
	s.putText("orders", connect(`{"id":1}`), connect(event("r", `{"id":1}`)), connect(`{"id":2}`), connect(event("r", `{"id":2}`)),
		connect(`{"id":2}`), connect(event("d", "null")), connect(`{"id":2}`), connect("null"))
	s.putText("lines",
		`{"id":1}`, event("c", `{"order_id":2,"text":"long","tags":["a"]}`),
		`{"id":1}`, event("u", `{"order_id":1,"text":"__debezium_unavailable_value","tags":["__debezium_unavailable_value"]}`),
		`{"id":2}`, event("u", `{"order_id":1,"text":"__debezium_unavailable_value"}`))

	p := s.join(ordersWithLines)

	s.await(p, map[string]string{connect(`{"id":1}`): `{"id": 1, "lines": [
		{"order_id": 1, "text": "long", "tags": ["a"]}, {"order_id": 1, "text": "__debezium_unavailable_value"}]}`})
	p.until("a warning names the row that had no earlier value", func() bool {
		log := p.output()
		return strings.Contains(log, "keeps Debezium's placeholder") && strings.Contains(log, "field=text key=2")
	})
}

func TestJoinWritesJSONIfAnyInputIs(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	key := binary.BigEndian.AppendUint64(nil, 7)
	s.put("orders", key, s.schema("orders-value", avroRecord("Order", `at {"type": "long", "logicalType": "timestamp-millis"}`,
		`total {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}`))(`{"at": 1700000000120, "total": "d"}`))
	s.putText("lines", "a", `{"order_id": 7}`)

	s.join(ordersWithLines).wantExit(1, "join.yaml:2", "is not Avro, JSON or text", "key_format")

	p := s.join(ordersWithLines + "topics: {~orders: {key_format: long}}")
	s.await(p, map[string]string{string(key): `{"at": "2023-11-14T22:13:20.12Z", "total": 1.00, "lines": [{"order_id": 7}]}`})
}

func TestJoinWaitsForAnEmptyTopicToShowItsFormat(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.putText("orders", "1", `{}`)
	p := s.join(ordersWithLines)
	p.until("it says why it waits", func() bool { return strings.Contains(p.output(), "has no record yet") })
	p.stop()

	p = s.join(ordersWithLines + "topics: {~lines: {format: json}}")
	s.await(p, map[string]string{"1": `{"lines": []}`})
	p.until("it says that it has caught up", func() bool { return strings.Contains(p.output(), "caught up") })
	p.stop()

	s.putText("lines", "a", `{"order_id": 1}`)
	s.await(s.join(ordersWithLines), map[string]string{"1": `{"lines": [{"order_id": 1}]}`})
}

func TestJoinStopsAtABadRecordOrSkipsItByChoice(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.putText("orders", "1", `{}`)
	s.putText("lines", "a", `{"order_id": 1}`, "b", `{"order_id": `, "c", `{"order_id": [1]}`)

	s.join(ordersWithLines, "--on-error", "skip", "--app-id", s.Prefix+"first").wantExit(1, s.Prefix+"lines", "offset", "neither Avro in Schema Registry framing nor JSON")
	s.join(ordersWithLines, "--on-undecodable", "skip", "--existing-rows", "take-over").wantExit(1, "the foreign key [order_id] cannot be used")

	s.join(ordersWithLines, "--dry-run", "--on-error", "skip").wantExit(1, "neither Avro")
	s.join(ordersWithLines, "--dry-run", "--on-undecodable", "skip").wantExit(1, "cannot be used")
	s.join(ordersWithLines, "--dry-run", "--on-undecodable", "skip", "--on-error", "dead-letter").wantExit(0, `"order_id": 1`, "skipped: 2.")

	s.await(s.join(ordersWithLines, "--on-undecodable", "skip", "--on-error", "skip"), map[string]string{"1": `{"lines": [{"order_id": 1}]}`})
}

func TestJoinAndProduceLookPastLeadingTombstonesForTheFormat(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders")
	lines := s.CreateTopic(t, "lines", 1)
	s.putText("orders", "1", `{}`)
	var tombstones []*kgo.Record
	for id := range 300 {
		tombstones = append(tombstones, &kgo.Record{Topic: lines, Key: fmt.Append(nil, id)})
	}
	produceRaw(t, s.Cluster, tombstones...)
	s.putText("lines", "1", `{"order_id": 1}`)

	produceLines(t, s.Cluster, `{"id": 2, "order_id": 1}`, lines, "--key", "id").wantExit(0, "as JSON")
	s.await(s.join(ordersWithLines), map[string]string{"1": `{"lines": [{"order_id": 1}, {"id": 2, "order_id": 1}]}`})
}
