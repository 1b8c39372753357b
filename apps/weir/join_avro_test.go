package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

const ordersWithLines = `
parent: ~orders
to: ~out
children:
  - {topic: ~lines, on: order_id, as: lines}
`

func TestJoinMatchesARecordKeyToAPlainLongAndKeepsValuesExact(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	orderKey := s.schema("orders-key", avroRecord("Key", `id "int"`))
	order := s.schema("orders-value", avroRecord("Value", `id "int"`, `placed {"type": "long", "logicalType": "timestamp-micros"}`))
	lineKey := s.schema("lines-key", `"long"`)
	line := s.schema("lines-value", avroRecord("Value", `order_id ["null", "long"]`, `serial "long"`,
		`price {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2}`))
	const price = `"\u0012\u0034\u0056\u0078\u009A\u00BC\u00DE\u00F1\u0023\u0045"`
	seven, eight := orderKey(`{"id": 7}`), orderKey(`{"id": 8}`)
	s.put("orders", seven, order(`{"id": 7, "placed": 1700000000123456}`))
	s.put("orders", eight, order(`{"id": 8, "placed": -1}`))
	first := line(`{"order_id": {"long": 7}, "serial": 9223372036854775807, "price": ` + price + `}`)
	s.put("lines", lineKey("10"), first)
	s.put("lines", lineKey("9"), line(`{"order_id": {"long": 7}, "serial": 9007199254740993, "price": "a"}`))
	s.put("lines", lineKey("11"), line(`{"order_id": null, "serial": 0, "price": "a"}`))

	p := weir(t, on(s.Cluster, "join", "--state-dir", s.stateDir,
		"--parent", s.Prefix+"orders", "--child", s.Prefix+"lines", "--on", "order_id", "--as", "lines", "--to", s.Prefix+"out")...)

	s.await(p, map[string]string{
		string(seven): `{"id": 7, "placed": 1700000000123456, "lines": [{"order_id": 7, "serial": 9007199254740993, "price": "a"},
			{"order_id": 7, "serial": 9223372036854775807, "price": ` + price + `}]}`,
		string(eight): `{"id": 8, "placed": -1, "lines": []}`,
	})
	if !bytes.Contains(s.families()[string(seven)], first[5:]) {
		t.Error("a child's bytes have changed")
	}
	schema, err := s.registry.SchemaByVersion(t.Context(), s.Prefix+"out-value", -1)
	s.check(err)
	if !strings.Contains(schema.Schema.Schema, "timestamp-micros") || !strings.Contains(schema.Schema.Schema, `"precision":38`) {
		t.Errorf("the output's schema has lost a logical type: %s", schema.Schema.Schema)
	}

	s.put("orders", seven, nil)
	s.await(p, map[string]string{string(eight): `{"id": 8, "placed": -1, "lines": []}`})
	p.stop()
}

func TestJoinFollowsItsInputsSchemasWhileItRuns(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	order := s.schema("orders-value", avroRecord("Order", `id "int"`))
	line := s.schema("lines-value", avroRecord("Line", `order_id "int"`, `count "int"`, `note "string"`))
	s.put("orders", []byte("1"), order(`{"id": 1}`))
	s.put("lines", []byte("a"), line(`{"order_id": 1, "count": 2, "note": "old"}`))
	p := s.join(ordersWithLines)
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"order_id": 1, "count": 2, "note": "old"}]}`})

	// One field is renamed, one widened, one dropped, and two are added.
	line = s.schema("lines-value", avroRecord("Line", `unit "string", "default": "kg"`, `order "int", "aliases": ["order_id"]`, `count "long"`, `tax "int"`))
	s.put("lines", []byte("b"), line(`{"unit": "l", "order": 1, "count": 5000000000, "tax": 19}`))
	lines := `"lines": [{"unit": "kg", "order": 1, "count": 2, "tax": null, "note": "old"}, {"unit": "l", "order": 1, "count": 5000000000, "tax": 19, "note": null}]`
	s.await(p, map[string]string{"1": `{"id": 1, ` + lines + `}`})

	p.stop()
	p = s.join(ordersWithLines)
	s.put("orders", []byte("1"), s.schema("orders-value", avroRecord("Order", `id "int"`, `paid "boolean", "default": false`))(`{"id": 1, "paid": true}`))
	s.await(p, map[string]string{"1": `{"id": 1, "paid": true, ` + lines + `}`})
}

func TestJoinDoesNotMisreadADecimalOfAnotherScale(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.put("orders", []byte("1"), s.schema("orders-value", avroRecord("Order", `id "int"`))(`{"id": 1}`))
	for scale := range 2 {
		price := fmt.Sprintf(`price {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": %d}`, scale+2)
		s.put("lines", fmt.Append(nil, scale), s.schema("lines-value", avroRecord("Line", `order_id "int"`, price))(`{"order_id": 1, "price": "a"}`))
	}

	s.awaitTyped(s.join(ordersWithLines), "{id:int=1 lines:[{order_id:int=1 price:decimal(9,3)=0.970} {order_id:int=1 price:decimal(9,3)=0.097}]}")
	weir(t, s.args("verify", ordersWithLines)...).wantExit(0, "RIGHT")
}

// The workload's parents declare their list of children, and its checker reads the output with their schemas.
func TestJoinFillsAFieldThatTheParentHas(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	job, err := workload.New(t.Context(), workload.Config{Brokers: c.Brokers, RegistryURL: c.RegistryURL, Prefix: c.Prefix, Spec: workload.Typical(2000)})
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	if err := job.LoadAll(t.Context()); err != nil {
		t.Fatal(err)
	}

	var p *process
	for _, kind := range []string{"a", "b", "c"} {
		p = weir(t, on(c, "join", "--state-dir", t.TempDir(), "--parent", c.Prefix+"parents-"+kind, "--child", c.Prefix+"children",
			"--on", "parentId", "--as", "children", "--to", c.Prefix+"families-"+kind)...)
	}

	p.until("every family is right", func() bool {
		report, err := job.Peek(t.Context())
		return err == nil && report.OK() && report.Children > 0
	})
}

func TestJoinUnwrapsDebeziumsAvroAndKeepsAnUnchangedColumn(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	envelope := func(topic string, fields ...string) func(op, after string) []byte {
		write := s.schema(topic+"-value", avroRecord("Envelope", `before ["null", `+avroRecord("Value", fields...)+`]`, `after ["null", "Value"]`,
			"source "+avroRecord("Source"), `op "string"`))
		return func(op, after string) []byte {
			if after != "null" {
				after = `{"Value": ` + after + `}`
			}
			return write(fmt.Sprintf(`{"before": null, "after": %s, "source": {}, "op": %q}`, after, op))
		}
	}
	order, line := envelope("orders", `id "int"`), envelope("lines", `order_id "int"`, `text ["null", "string"]`, `image "bytes"`)
	s.put("orders", []byte("1"), order("r", `{"id": 1}`))
	s.put("orders", []byte("2"), order("c", `{"id": 2}`))
	s.put("lines", []byte("a"), line("c", `{"order_id": 1, "text": {"string": "long"}, "image": "large"}`))
	const unchanged = `"text": {"string": "__debezium_unavailable_value"}, "image": "__debezium_unavailable_value"`
	s.put("lines", []byte("a"), line("u", `{"order_id": 2, `+unchanged+`}`))
	s.put("lines", []byte("b"), line("c", `{"order_id": 1, "text": null, "image": ""}`))
	s.put("lines", []byte("b"), line("d", "null"))
	p := s.join(ordersWithLines)
	s.await(p, map[string]string{"1": `{"id": 1, "lines": []}`, "2": `{"id": 2, "lines": [{"order_id": 2, "text": "long", "image": "large"}]}`})

	p.kill()
	line = envelope("lines", `count "int", "default": 0`, `order_id "int"`, `text ["null", "string"]`, `image ["null", "bytes"]`)
	s.put("lines", []byte("a"), line("u", `{"count": 3, "order_id": 1, `+strings.Replace(unchanged, `"image": `, `"image": {"bytes": `, 1)+`}}`))
	s.put("orders", []byte("2"), order("d", "null"))
	s.put("orders", []byte("2"), nil)
	s.await(s.join(ordersWithLines), map[string]string{"1": `{"id": 1, "lines": [{"count": 3, "order_id": 1, "text": "long", "image": "large"}]}`})
}

func TestJoinNestsATopicInItself(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "staff")
	person := s.schema("staff-value", avroRecord("Person", `name "string"`, `boss ["null", "string"]`))
	s.put("staff", []byte("ann"), person(`{"name": "Ann", "boss": null}`))
	s.put("staff", []byte("bo"), person(`{"name": "Bo", "boss": {"string": "ann"}}`))

	p := s.join(`
parent: ~staff
to: ~out
children: {topic: ~staff, on: boss, as: reports, fields: name}
lookups: {topic: ~staff, on: boss, as: boss}`)

	s.await(p, map[string]string{
		"ann": `{"name": "Ann", "boss": null, "reports": [{"name": "Bo"}]}`,
		"bo":  `{"name": "Bo", "boss": {"name": "Ann", "boss": null}, "reports": []}`,
	})
}

func TestJoinTakesAFlattenedDeleteForOne(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.putText("orders", "1", `{"__deleted": "false"}`, "2", `{"__deleted": "false"}`, "2", `{"__deleted": "true"}`)
	line := s.schema("lines-value", avroRecord("Line", `order_id "int"`, `__deleted ["null", "string"]`))
	s.put("lines", []byte("a"), line(`{"order_id": 1, "__deleted": null}`))
	s.put("lines", []byte("b"), line(`{"order_id": 1, "__deleted": {"string": "true"}}`))

	s.await(s.join(ordersWithLines), map[string]string{"1": `{"__deleted": "false", "lines": [{"order_id": 1, "__deleted": null}]}`})
	weir(t, s.args("verify", ordersWithLines)...).wantExit(0, "RIGHT")
	s.join(ordersWithLines+"topics: {~lines: {debezium: false}}", "--dry-run").wantExit(0, `"__deleted": "true"`)
}
