package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weirstreams/weir/apps/weir/internal/nest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func smallShop(t *testing.T) *joinSite {
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines", "products", "keyless", "regional")
	s.put("orders", []byte("1"), s.schema("orders-value", avroRecord("Order", `id "int"`))(`{"id": 1}`))
	line := s.schema("lines-value", avroRecord("Line", `order_id "int"`, `product "string"`))
	s.put("lines", []byte("a"), line(`{"order_id": 1, "product": "tea"}`))
	s.put("lines", []byte("b"), line(`{"order_id": 1, "product": "tea"}`))
	s.put("lines", []byte("b"), line(`{"order_id": 2, "product": "tea"}`))
	s.put("products", []byte("tea"), s.schema("products-value", avroRecord("Product", `name "string"`))(`{"name": "Tea"}`))
	s.put("keyless", nil, []byte(`{}`))
	s.putText("regional", `{"region": "eu", "no": 1}`, `{"region": "eu", "no": 1}`)
	return s
}

func (s *joinSite) wantNothingWritten() {
	s.t.Helper()
	topics, err := s.Admin.ListTopics(s.t.Context())
	s.check(err)
	subjects, err := s.registry.Subjects(s.t.Context())
	s.check(err)
	if len(topics) != 5 || len(subjects) != 3 {
		s.t.Errorf("there are the topics %v and the subjects %v", topics.Names(), subjects)
	}
}

func TestDryRunShowsThePlanTheSchemaAndFamiliesAndWritesNothing(t *testing.T) {
	t.Parallel()
	s := smallShop(t)
	yaml := strings.Replace(ordersWithLines, "as: lines", "as: lines, lookups: {topic: ~products, on: product, as: product}", 1)

	s.join(yaml, "--dry-run").wantExit(0, "lines: the rows of "+s.Prefix+"lines (avro) whose order_id is the key", `"type": "array"`, `"name": "Tea"`)

	var preview nest.Preview
	s.check(json.Unmarshal([]byte(s.join(yaml, "--dry-run", "--json").wantExit(0).stdout.String()), &preview))
	const want = `{"id": 1, "lines": [{"order_id": 1, "product": {"name": "Tea"}}]}`
	if len(preview.Steps) != 3 || len(preview.Families) != 1 || !s.sameJSON(preview.Families[0].Value, []byte(want)) {
		t.Errorf("got %d steps and the families %s, want 3 and %s", len(preview.Steps), preview.Families, want)
	}
	s.wantNothingWritten()
}

func TestMistakeIsNamedWithItsLineBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	s := smallShop(t)
	const regional = "parent: ~regional\nto: ~out\nchildren: {topic: ~regional, as: peers, on: "
	for yaml, want := range map[string]string{
		strings.Replace(ordersWithLines, "~lines", "~lnies", 1):                    `join.yaml:5: there is no topic "~lnies"; did you mean "~lines"?`,
		strings.Replace(ordersWithLines, "order_id", "orderid", 1):                 `join.yaml:5: topic "~lines" has no field "orderid"; did you mean "order_id"?`,
		strings.Replace(ordersWithLines, "order_id", "$key.id", 1):                 "are single values",
		strings.Replace(ordersWithLines, "as: lines", "as: id", 1):                 `have a field "id" of type int, which would be lost`,
		strings.Replace(ordersWithLines, "as: lines", "as: my-lines", 1):           "Avro does not allow",
		strings.Replace(ordersWithLines, "as:", "order_by: produtc, as:", 1):       `did you mean "product"?`,
		strings.Replace(ordersWithLines, "as:", "where: 'prodct != null', as:", 1): `did you mean "product"?`,
		strings.Replace(ordersWithLines, "as:", "where: 'product > 1', as:", 1):    `join.yaml:5: the filter cannot compare product`,
		strings.Replace(ordersWithLines, "~lines", "~keyless", 1):                  "have no keys",
		ordersWithLines + "fields: [di]":                                           `join.yaml:6: topic "~orders" has no field "di"`,
		regional + "[regoin, no]}":                                                 `did you mean "region"?`,
		regional + "no}":                                                           "has 1 parts, and the keys of topic \"~regional\" have 2: region, no",
		regional + "[no, region]}":                                                 "write region, no",
	} {
		s.join(yaml).wantExit(2, strings.ReplaceAll(want, "~", s.Prefix))
	}
	s.join(ordersWithLines+"feilds: id").wantExit(2, "join.yaml:6", `did you mean "fields"?`)
	s.wantNothingWritten()
}

func TestForeignKeyThatCannotMatchIsRefusedOrWarnedOf(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines", "out")
	s.putText("orders", `{"tenant_id": "eu", "id": 7}`, `{}`)
	s.putText("lines", `{"id": 7, "tenant_id": "eu"}`, `{"order": {"id": 7, "tenant_id": "eu"}, "orderId": 7, "tenantId": "eu", "a": 7, "b": "eu"}`)
	joinOn := func(paths string) string { return strings.Replace(ordersWithLines, "order_id", paths, 1) }

	for paths, want := range map[string]string{
		"[order.id, order.tenant_id]": "write order.tenant_id, order.id",
		"[orderId, tenantId]":         "write tenantId, orderId",
		"$key":                        "write $key.tenant_id, $key.id",
		"orderId":                     "have 2: tenant_id, id",
	} {
		s.join(joinOn(paths)).wantExit(2, want)
		weir(t, s.args("verify", joinOn(paths))...).wantExit(2, want)
	}
	s.join(joinOn("[a, b]"), "--dry-run").wantExit(0, "numbers where the other has text", `"lines": []`)
	for _, paths := range []string{"order", "[b, a]", "[tenantId, orderId]", "[$key.tenant_id, order.id]"} {
		if log := s.join(joinOn(paths), "--dry-run").wantExit(0, `"a": 7`).stderr.String(); log != "" {
			t.Errorf("on %s it logs %s", paths, log)
		}
	}
}

func TestJoinWarnsOfAFieldThatOldRowsLackAndStopsIfNewOnesDo(t *testing.T) {
	t.Parallel()
	s := smallShop(t)
	s.join(ordersWithLines+"lookups: {topic: ~regional, on: [id, $key], as: r, where: shipped}", "--dry-run").wantExit(0, "first rows has a field", "field=shipped")

	p := s.join(ordersWithLines)
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"order_id": 1, "product": "tea"}]}`})
	s.put("lines", []byte("c"), s.schema("lines-value", avroRecord("Line", `order "int", "aliases": ["order_id"]`))(`{"order": 1}`))
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"order": 1, "product": "tea"}, {"order": 1, "product": null}]}`})
	const warning = "it needs an alias"
	if strings.Contains(p.output(), warning) {
		t.Errorf("it warns of a field that has an alias:\n%s", p.output())
	}
	s.put("lines", []byte("d"), s.schema("lines-value", avroRecord("Line", `parent "int"`))(`{"parent": 1}`))
	p.wantExit(1, "have no field order_id", "give the join its new name")
	weir(t, s.args("verify", ordersWithLines)...).wantExit(1, "have no field order_id")

	p = s.join(strings.Replace(ordersWithLines, "order_id", "parent", 1))
	s.await(p, map[string]string{"1": `{"id": 1, "lines": [{"parent": 1, "order": null, "product": null}]}`})
	if !strings.Contains(p.output(), warning) || !strings.Contains(p.output(), "field=parent") {
		t.Errorf("it does not warn of the rows that are in no family now:\n%s", p.output())
	}
}

func TestJoinWarnsOfAnOutputThatHoldsSomethingElse(t *testing.T) {
	t.Parallel()
	s := smallShop(t)
	const warning = "not this join's families"
	s.join(strings.Replace(ordersWithLines, "~out", "~products", 1), "--dry-run").wantExit(1, warning, "It would not start", "--existing-rows: take-over")

	s.await(s.join(ordersWithLines), map[string]string{"1": `{"id": 1, "lines": [{"order_id": 1, "product": "tea"}]}`})
	if log := s.join(ordersWithLines, "--dry-run").wantExit(0).output(); strings.Contains(log, warning) {
		t.Errorf("it warns of its own output:\n%s", log)
	}
}
