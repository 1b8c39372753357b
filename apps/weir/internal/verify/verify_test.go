package verify

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

func lines(more string) string {
	return "{parent: orders, to: out, children: [{topic: lines, on: o, as: lines, " + more + "}]}"
}

func oneOrder(t *testing.T, rows ...string) *scene {
	s := newScene(t, "orders", "lines", "out")
	s.put("orders", `1={"id":1}`)
	s.put("lines", rows...)
	return s
}

func (s *scene) family(items string) { s.put("out", `1={"id":1,"lines":`+items+`}`) }

func TestEachFaultIsFoundAtItsDepth(t *testing.T) {
	const shop = `
parent: customers
to: out
children:
  - topic: orders
    on: c
    as: orders
    children:
      - {topic: lines, on: o, as: lines, order_by: [-n], lookups: [{topic: products, on: p, as: product}]}
`
	s := newScene(t, "customers", "orders", "lines", "products", "out")
	s.put("customers", `1={"name":"old"}`, `2={"name":"bo"}`, `3={"name":"gone"}`, `1={"name":"al"}`, `3=`)
	s.put("orders", `10={"id":10,"c":2}`, `10={"id":10,"c":1}`, `11={"id":11,"c":3}`, `12={"id":12,"c":null}`)
	s.put("lines", `20={"id":20,"o":10,"n":1,"p":7}`, `21={"id":21,"o":10,"n":2,"p":8}`, `22={"id":22,"o":10}`, `22=`)
	s.put("products", `7={"price":1.50}`)
	const (
		a      = `{"id":21,"o":10,"n":2,"p":8,"product":null}`
		b      = `{"product":{"price":15e-1},"p":7,"n":1,"o":10,"id":20}`
		right  = `1={"name":"al","orders":[{"id":10,"c":1,"lines":[` + a + `,` + b + `]}]}`
		orphan = "orphan customers.orders 11 of 3"
		line   = " customers.orders.lines"
	)
	s.put("out", right, `2={"name":"bo","orders":[]}`)
	r := s.want(shop, Right, orphan)
	s.shows(fmt.Sprint(r.Nests[0].Expected, r.Nests[1].NullKeys, r.Nests[2].Expected, r.Nests[3].Dangling, r.Nests[2].IdentityFields), "2 1 2 1 [id]")

	for _, fault := range [][]string{
		{`"al"`, `"old"`, "stale customers 1"},
		{`"c":1`, `"c":2`, "stale customers.orders 10 of 1"},
		{a + ",", "", "missing" + line + " 21 of 10"},
		{a, a + `,{"id":22,"o":10}`, "stray" + line + " 22 of 10"},
		{`"n":1`, `"n":5`, "stale" + line + " 20 of 10"},
		{`"n":1,`, ``, "stale" + line + " 20 of 10"},
		{a, `{"id":21,"n":0},` + a, "doubled" + line + " 21 of 10"},
		{a + "," + b, b + "," + a, "out_of_order" + line + " 21 of 10"},
		{`15e-1`, `1.5000000000000000001`, "stale" + line + ".product 7 of 20"},
		{`{"price":15e-1}`, `null`, "missing" + line + ".product 7 of 20"},
		{`"product":null`, `"product":{"price":3}`, "stray" + line + ".product of 21"},
		{
			right, `1=`, "missing customers 1", "missing customers.orders 10 of 1",
			"missing" + line + " 20 of 10", "missing" + line + " 21 of 10", "missing" + line + ".product 7 of 20",
		},
	} {
		s.put("out", strings.Replace(right, fault[0], fault[1], 1))
		s.want(shop, Wrong, append(fault[2:], orphan)...)
	}
	s.put("out", right, `0={}`, `3={"name":"gone","orders":[{"id":11,"c":3}]}`)
	r = s.want(shop, Wrong, orphan, "stray customers 0", "stray customers 3", "stray customers.orders 11 of 3")
	s.shows(fmt.Sprint(r.Nests[0].Stray, len(r.Nests[0].Examples)), "2 1")
}

func TestNumbersBeyondFloat64AreComparedExactly(t *testing.T) {
	s := oneOrder(t, `5={"id":5,"o":1,"a":{"n":[9007199254740993]}}`)
	s.family(`[{"id":5,"o":1,"a":{"n":[9007199254740992]}}]`)
	r := s.want(lines(""), Wrong, "stale orders.lines 5 of 1")
	s.shows(r.Nests[1].Examples[0].Detail, "a.n[0] is 9007199254740992, and should be 9007199254740993")
}

func TestIdentityIsTheIdOrElseInferredOrElseTheWholeValue(t *testing.T) {
	// The first row alone would suggest that n is the key.
	s := oneOrder(t, `5={"sku":"a","o":1,"n":5}`, `6={"sku":"b","o":1,"n":2}`, `7={"sku":"b","o":1,"n":2}`)
	const a, b = `{"sku":"a","o":1,"n":5}`, `{"sku":"b","o":1,"n":2}`
	s.family(`[` + b + `,` + a + `,` + b + `]`)
	s.shows(s.want(lines(""), Right).Nests[1].Identity, ByValue)
	s.family(`[` + b + `,` + a + `,` + b + `,` + a + `]`)
	s.want(lines(""), Wrong, "doubled orders.lines 5 of 1")
	s.family(`[{"sku":"a","o":1,"n":4},` + b + `]`)
	s.want(lines(""), Wrong, "missing orders.lines 5 of 1", "stray orders.lines of 1", "missing orders.lines 7 of 1")
	s.shows(s.want(lines("id: sku"), Wrong, "stale orders.lines 5 of 1", "missing orders.lines 7 of 1").Nests[1].Identity, ByID)
}

func TestCompositeKeyIsInferredFromAFieldAndTheParentsKey(t *testing.T) {
	s := oneOrder(t, `{"o":1,"no":1}={"no":1,"n":3}`, `{"o":1,"no":2}={"no":2,"n":4}`)
	s.family(`[{"no":2,"n":0},{"no":3,"n":1}]`)
	s.want(strings.Replace(lines(""), "on: o", "on: $key.o", 1), Wrong,
		"missing orders.lines (1, 1) of 1", "stale orders.lines (1, 2) of 1", "stray orders.lines (1, 3) of 1")
}

func TestOutputMayBeAMapWithOtherFields(t *testing.T) {
	s := oneOrder(t, `5={"id":5,"o":1,"n":1,"note":"old"}`, `5={"id":5,"o":1,"n":1}`, `6={"id":6,"o":1,"n":2}`)
	s.family(`{"a":{"id":6,"n":2,"total":9},"b":{"id":5,"n":1,"total":8}}`)
	r := s.want(lines("order_by: n"), Right)
	s.shows(fmt.Sprint(r.Nests[1].OnlyInInput, r.Nests[1].OnlyInOutput), "[note o] [total]")
	s.want(lines("fields: [id, n, o]"), Wrong, "stale orders.lines 5 of 1", "stale orders.lines 6 of 1")
	s.family(`{"a":{"id":6,"n":2},"b":{"id":5,"n":1,"note":"old"}}`)
	s.want(lines(""), Wrong, "stale orders.lines 5 of 1")
}

func TestFiltersAndFieldsNarrowWhatIsExpected(t *testing.T) {
	const join = "{parent: orders, to: out, where: id < 2, children: [{topic: lines, on: o, as: lines, where: n > 0, fields: [id]}]}"
	s := oneOrder(t, `5={"id":5,"o":1,"n":1}`, `6={"id":6,"o":1,"n":0}`, `7={"id":7,"o":2,"n":1}`)
	s.put("orders", `2={"id":2}`)
	s.family(`[{"id":5}]`)
	r := s.want(join, Right)
	s.shows(fmt.Sprint(r.Nests[0].Filtered, r.Nests[1].Filtered, r.Nests[1].UnderFiltered), "1 1 1")
	s.family(`[{"id":5,"n":1},{"id":6}]`)
	s.want(join, Wrong, "stale orders.lines 5 of 1", "stray orders.lines 6 of 1")
}

func TestAvroIsComparedAcrossVersions(t *testing.T) {
	const (
		keys = `{"name":"id","type":"int"},{"name":"o","type":"long"},`
		v1   = keys + `{"name":"qty","type":"int"},{"name":"w","type":"float"},{"name":"at","type":"long"}`
		v2   = keys + `{"name":"n","aliases":["qty"],"type":"long"},{"name":"w","type":"double"},
			{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"unit","type":"string","default":"kg"}`
		out = `{"name":"id","type":"int"},{"name":"lines","type":{"type":"map","values":{"type":"record","name":"Line","fields":[` + v2 + `]}}}`

		second = `{"id":6,"o":1,"n":4,"w":2,"at":2000,"unit":"lb"}`
		right  = `1={"id":1,"lines":{"5":{"id":5,"o":1,"n":3,"w":0.10000000149011612,"at":1000,"unit":"kg"},"6":` + second + `}}`
	)
	s := oneOrder(t)
	s.putAvro("lines", v1, `5={"id":5,"o":1,"qty":3,"w":0.1,"at":1000}`)
	s.putAvro("lines", v2, `6=`+second)
	s.putAvro("out", out, right)
	r := s.want(lines(""), Right)
	s.shows(fmt.Sprint(r.Nests[1].OnlyInInput, r.Nests[1].OnlyInOutput), "[] []")
	for old, stale := range map[string]string{`"n":3`: `"n":2`, `"kg"`: `"g"`, "1000,": "1001,", "0.10000000149011612": "0.2"} {
		s.putAvro("out", out, strings.Replace(right, old, stale, 1))
		s.want(lines(""), Wrong, "stale orders.lines 5 of 1")
	}
	s.family(`[{"id":5,"o":1,"qty":3,"w":0.1,"at":1000},{"id":6,"o":1,"n":4,"w":2,"at":"1970-01-01T00:00:02Z","unit":"lb"}]`)
	s.want(lines(""), Right)
}

func TestDebeziumDeletesAndPlaceholders(t *testing.T) {
	event := func(key, op, after string) string {
		return key + `={"source":{},"op":"` + op + `","after":` + after + `}`
	}
	const unchanged = `{"id":5,"o":1,"n":2,"text":"__debezium_unavailable_value"}`
	s := oneOrder(t, event("5", "c", `{"id":5,"o":1,"n":1,"text":"long"}`), event("5", "u", unchanged), event("5", "u", unchanged),
		event("6", "c", `{"id":6,"o":1}`), event("6", "d", "null"))
	s.family(`[{"id":5,"o":1,"n":2,"text":"long"}]`)
	s.want(lines(""), Right)
	s.family(`[` + unchanged + `,{"id":6,"o":1}]`)
	s.want(lines(""), Wrong, "stale orders.lines 5 of 1", "stray orders.lines 6 of 1")
}

func TestKeyInTwoPartitions(t *testing.T) {
	s := oneOrder(t, `5={"id":5,"o":1,"n":2}`)
	s.send(&kgo.Record{Topic: "lines", Partition: 1, Key: []byte("5"), Value: []byte(`{"id":5,"o":1,"n":1}`), Timestamp: time.Now().Add(-time.Hour)})
	s.send(&kgo.Record{Topic: "lines", Value: []byte(`{"id":6,"o":1}`)})
	s.family(`[{"id":5,"o":1,"n":2}]`)
	s.shows(fmt.Sprint(s.want(lines(""), Right, "split_key lines 5").Topics[1].Keyless), "1")
	s.send(&kgo.Record{Topic: "out", Partition: 1, Key: []byte("1"), Value: []byte(`{"id":1,"lines":[]}`), Timestamp: time.Now().Add(-time.Hour)})
	s.want(lines(""), Wrong, "split_key lines 5", "doubled orders 1")
}

func TestUnreadableRecordsNeverPass(t *testing.T) {
	const line = `{"id":5,"o":1}`
	s := oneOrder(t, `5=`+line, `5={oops`)
	s.family(`[` + line + `]`)
	s.want(lines(""), Unsure, "unreadable lines 5")
	s.put("lines", `5=`+line)
	s.shows(fmt.Sprint(s.want(lines(""), Right).Topics[1].Superseded), "1")
	s.put("out", `1={oops`)
	s.want(lines(""), Wrong, "unreadable out 1")
}

func TestDifferencesInMovingTopicsAreInconclusive(t *testing.T) {
	s := oneOrder(t, `5={"id":5,"o":1}`)
	s.family(`[]`)
	s.each = func(Finding) error { s.family(`[{"id":5,"o":1}]`); return nil }
	r := s.want(lines(""), Unsure, "missing orders.lines 5 of 1")
	s.shows(fmt.Sprint(r.Topics[1].Moved, r.Topics[2].Moved), "false true")
}

func TestOnlyCommittedRecordsCount(t *testing.T) {
	s := oneOrder(t, `5={"id":5,"o":1}`)
	s.family(`[]`)
	program, err := kgo.NewClient(kgo.SeedBrokers(s.brokers...), kgo.TransactionalID("program"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	defer program.Close()
	must(t, program.BeginTransaction())
	must(t, program.ProduceSync(t.Context(), &kgo.Record{Topic: "out", Key: []byte("1"), Value: []byte(`{"id":1,"lines":[{"id":5,"o":1}]}`)}).FirstErr())
	s.want(lines(""), Unsure, "missing orders.lines 5 of 1")
	must(t, program.EndTransaction(t.Context(), kgo.TryAbort))
	s.want(lines(""), Wrong, "missing orders.lines 5 of 1")
}

func TestMisspelledNamesAreRefusedRatherThanCountedAsLoss(t *testing.T) {
	s := oneOrder(t, `5={"id":5,"o":1,"count":1}`)
	s.family(`[{"id":5}]`)
	for join, want := range map[string]string{
		strings.Replace(lines(""), "as: lines", "as: line", 1):       `nothing in topic "out" has the field "line"; did you mean "lines"?`,
		strings.Replace(lines(""), "topic: lines", "topic: line", 1): `no topic "line"; did you mean "lines"?`,
		lines("order_by: cuont"):                                     `did you mean "count"?`,
		lines("id: count"):                                           "cannot be their id",
	} {
		if _, _, err := s.run(join); !errors.As(err, new(spec.MistakeError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", join, err, want)
		}
	}
}
