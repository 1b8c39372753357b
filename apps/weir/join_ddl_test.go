package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func (s *joinSite) wantRight(yaml string) {
	s.t.Helper()
	weir(s.t, s.args("verify", yaml)...).wantExit(0, "RIGHT")
}

func TestJoinFollowsRenamedColumns(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: a1, as: lines, where: b1 > 0, order_by: -b1, fields: [a1, b1]}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.requireBackward()
	s.table("orders", "id int")(1)
	p, n := (*process)(nil), 0

	// rename gives both columns a number, after those that they have had, and writes the rows again.
	rename := func(now string, former ...string) {
		t.Helper()
		named := func(column, between string) string {
			return column + strings.Join(append([]string{now}, former...), between+column)
		}
		column := func(name string) string { return strings.Replace(named(name, " ")+" ", " ", " int ", 1) }
		line := s.table("lines", "id int", column("a"), column("b"))
		n++
		line(1, 1, n)
		line(2, 1, n+1)
		line(3, 1, 0)
		if p == nil {
			p = s.join(file)
		}
		s.awaitTyped(p, fmt.Sprintf("{id:int=1 lines:[{%s:int=1 %s:int=%d} {%[1]s:int=1 %[2]s:int=%[4]d}]}", named("a", "<"), named("b", "<"), n+1, n))
	}
	rename("1")
	rename("2", "1")
	rename("3", "1", "2")
	rename("2", "1", "3")
	rename("3", "1", "2") // so the schema in use is not the registry's last
	s.wantRight(file)

	p.stop()
	p = s.join(file)
	rename("3", "1", "2")
	rename("1", "2", "3")
	rename("4", "1", "2", "3")

	p.stop()
	edited := strings.NewReplacer("a1", "a4", "b1", "b4").Replace(file)
	p = s.join(edited)
	rename("4", "1", "2", "3")
	s.wantRight(edited)
	s.wantRight(file)
}

func TestJoinFollowsARenamedKeyColumn(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, lookups: {topic: ~notes, on: $key.id, as: note, fields: text}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "notes")
	s.table("orders", "id int")(1)
	note := s.table("notes", "id int", "text text")
	note(1, "a")
	p := s.join(file)
	s.awaitTyped(p, "{id:int=1 note:{text:string=a}}")

	s.table("orders", "no int id")(1)
	s.awaitTyped(p, "{no<id:int=1 note:{text:string=a}}")

	p.stop()
	edited := strings.Replace(file, "$key.id", "$key.no", 1)
	note(1, "b")
	s.awaitTyped(s.join(edited), "{no<id:int=1 note:{text:string=b}}")
	s.wantRight(edited)
}

func TestJoinTakesKeyFieldsByTheirNewNames(t *testing.T) {
	t.Parallel()
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	key := s.schema("orders-key", avroRecord("Key", `region "string"`, `no "int"`))(`{"region": "eu", "no": 7}`)
	s.put("orders", key, s.schema("orders-value", avroRecord("Value", `region "string"`, `no "int"`))(`{"region": "eu", "no": 7}`))
	line := s.table("lines", "id int", "r text", "n int")
	line(1, "eu", 7)
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: [n, r], as: lines, fields: id}, topics: {~orders: {key_fields: [no, region]}}}"
	p := s.join(file)
	s.awaitTyped(p, "{region:string=eu no:int=7 lines:[{id:int=1}]}")
	p.stop()

	s.put("orders", key, s.schema("orders-value", avroRecord("Value", `area "string", "aliases": ["region"]`, `no "int"`))(`{"area": "eu", "no": 7}`))
	line(2, "eu", 7)
	edited := strings.Replace(file, "region", "area", 1)
	s.awaitTyped(s.join(edited), "{area<region:string=eu no:int=7 lines:[{id:int=1} {id:int=2}]}")
	s.wantRight(edited)
}

func TestJoinTellsARenamedColumnFromWhatTakesItsName(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, lookups: {topic: ~buyers, on: buyer_id, as: buyer, fields: name}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "buyers")
	s.table("orders", "id int", "buyer int")(1, 1)
	order := s.table("orders", "id int", "buyer_id int buyer")
	order(1, 1)
	order(2, 2)
	s.table("buyers", "id int", "name text")(1, "Ann")
	s.table("buyers", "id int", "login text name")(1, "Ann")
	s.table("buyers", "id int", "login text", "name text")(2, "bo", "Bo")

	s.awaitTyped(s.join(file), "{id:int=1 buyer_id:int=1 buyer:{}}", "{id:int=2 buyer_id:int=2 buyer:{name:string=Bo}}")
	s.wantRight(file)
}

func TestJoinFollowsAChainOfAliasesAndRenamesInJSON(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: a, as: lines, fields: a}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.putText("orders", "1", "{}")
	s.put("lines", []byte("1"), s.schema("lines-value", avroRecord("Line", `a "int"`))(`{"a": 1}`))
	p := s.join(file)
	s.await(p, map[string]string{"1": `{"lines": [{"a": 1}]}`})

	for _, names := range []string{"ab", "bc", "cd"} { // each has only the last as its alias
		line := s.schema("lines-value", avroRecord("Line", fmt.Sprintf(`%c "int", "aliases": ["%c"]`, names[1], names[0])))
		s.put("lines", []byte("1"), line(fmt.Sprintf(`{"%c": 1}`, names[1])))
		s.await(p, map[string]string{"1": fmt.Sprintf(`{"lines": [{"%c": 1}]}`, names[1])})
	}
	s.wantRight(file)
}

// Each column is retyped in the parents and the children at once, and then back again.
func TestJoinGivesARetypedColumnItsNewTypeAlone(t *testing.T) {
	t.Parallel()
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	type column struct {
		sql   string
		value any
		shown string
	}
	integer, cents := column{"int", 7, "int=7"}, column{"numeric(10,2)", exactly("1.5"), "decimal(10,2)=1.50"}
	for _, c := range []struct {
		before, after column
		// An old row beside a new one, and alone.
		beside, alone string
	}{
		{cents, column{"numeric(12,4)", exactly("1.2345"), "decimal(12,4)=1.2345"}, "decimal(12,4)=1.5000", ""},
		{integer, column{"numeric(10,2)", exactly("7.25"), "decimal(10,2)=7.25"}, "decimal(10,2)=7.00", ""},
		{cents, column{"numeric", "1.505", "numeric=1.505"}, "numeric=1.50", ""},
		{column{"date", day, "date=2026-03-01T00"}, column{"timestamp", day.Add(time.Hour), "local-timestamp-micros=2026-03-01T01"}, "local-timestamp-micros=2026-03-01T00", ""},
		{integer, column{"text", "x", "string=x"}, "string=7", ""},
		{column{"real", float32(0.5), "float=0.5"}, column{"double", 0.1, "double=0.1"}, "double=0.5", ""},

		// The new type cannot hold the old value.
		{column{"numeric(12,4)", exactly("1.2345"), "decimal(12,4)=1.2345"}, cents, "decimal(12,4)=1.2345", "decimal(12,4)=1.2345"},
		{column{"text", "x", "string=x"}, integer, "int|string=x", "string=x"},
		{column{"text", "x", "string=x"}, column{"jsonb", `"x"`, `jsonb="x"`}, "string=x", "string=x"},
		{column{"bigint", 7, "long=7"}, column{"timestamptz", day, "timestamp-micros=2026-03-01T00"}, "timestamp-micros|string=7", "long=7"},
	} {
		t.Run(c.before.sql+" to "+c.after.sql, func(t *testing.T) {
			t.Parallel()
			const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: o, as: lines, fields: v}}"
			s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
			writeAll := func(v column) (family string) {
				s.table("orders", "id int", "v "+v.sql)(1, v.value)
				line := s.table("lines", "id int", "o int", "v "+v.sql)
				line(1, 1, v.value)
				line(2, 1, v.value)
				return fmt.Sprintf("{id:int=1 v:%s lines:[{v:%[1]s} {v:%[1]s}]}", v.shown)
			}
			family := writeAll(c.before)
			p := s.join(file)
			s.awaitTyped(p, family)

			// The source is part of the way through both tables.
			s.table("orders", "id int", "v "+c.after.sql)(2, nil)
			s.table("lines", "id int", "o int", "v "+c.after.sql)(1, 1, c.after.value)
			parent, newer := c.beside, c.after.shown
			if c.alone != "" {
				typ, _, _ := strings.Cut(c.beside, "=")
				_, value, _ := strings.Cut(newer, "=")
				parent, newer = c.alone, strings.Replace(typ+"="+value, "1.50", "1.5000", 1)
			}
			s.awaitTyped(p, fmt.Sprintf("{id:int=1 v:%s lines:[{v:%s} {v:%s}]}", parent, newer, c.beside), "{id:int=2 lines:[]}")
			s.wantRight(file)

			s.awaitTyped(p, writeAll(c.after), "{id:int=2 lines:[]}")
			s.awaitTyped(p, writeAll(c.before), "{id:int=2 lines:[]}")
			s.wantRight(file)
		})
	}
}

func TestJoinFollowsARetypedForeignKey(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: o, as: lines, fields: id}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.table("orders", "id int")(7)
	s.table("lines", "id int", "o int")(1, 7)
	s.table("lines", "id int", "o numeric(10,2)")(2, exactly("7"))
	s.table("lines", "id int", "o numeric")(3, "7.00")
	s.table("lines", "id int", "o text")(4, "7")

	s.awaitTyped(s.join(file), "{id:int=7 lines:[{id:int=1} {id:int=2} {id:int=3} {id:int=4}]}")
	s.wantRight(file)
}

func TestJoinKeepsAUnionUntilTheRegistryTakesTheNewType(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: o, as: lines, fields: v}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	backward := s.requireBackward()
	s.table("orders", "id int")(1)
	s.table("lines", "id int", "o int", "v int")(1, 1, 7)
	p := s.join(file)
	s.awaitTyped(p, "{id:int=1 lines:[{v:int=7}]}")
	s.table("lines", "id int", "o int", "v bigint")(1, 1, 7)
	s.awaitTyped(p, "{id:int=1 lines:[{v:long=7}]}")

	s.table("lines", "id int", "o int", "v text")(1, 1, "7")
	s.awaitTyped(p, "{id:int=1 lines:[{v:string|long=7}]}")
	s.wantRight(file)
	p.stop()
	p.wantExit(0, "to NONE, and start the join with a higher --generation")

	backward.Store(false)
	s.awaitTyped(s.join(file, "--generation", "2"), "{id:int=1 lines:[{v:string=7}]}")
}

func TestJoinComparesARetypedColumnInItsNewType(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, on: o, as: lines, where: v > 5, order_by: v, fields: id}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.table("orders", "id int")(1)
	s.table("lines", "id int", "o int", "v numeric(10,2)")(1, 1, exactly("11"))
	line := s.table("lines", "id int", "o int", "v numeric")
	line(2, 1, "10.0")
	line(3, 1, "9")
	line(4, 1, "4")
	p := s.join(file)
	s.awaitTyped(p, "{id:int=1 lines:[{id:int=3} {id:int=2} {id:int=1}]}")
	s.wantRight(file)

	// The filter no longer fits the new rows. Once it does, it does not fit the old ones.
	s.table("lines", "id int", "o int", "v text")(5, 1, "9x")
	p.wantExit(1, "cannot compare v, which is a string")
	edited := strings.Replace(file, "v > 5", `v startsWith "9"`, 1)
	s.awaitTyped(s.join(edited), "{id:int=1 lines:[{id:int=3} {id:int=5}]}")
	s.wantRight(edited)
}

func TestJoinDropsAColumnAndStopsIfItNamesIt(t *testing.T) {
	t.Parallel()
	for name, named := range map[string]string{"on": "on: x", "where": "on: o, where: x > 0", "order_by": "on: o, order_by: x", "fields": "on: o, fields: [id, o, x, secret]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := "{parent: ~orders, to: ~out, children: {topic: ~lines, as: lines, " + named + "}}"
			s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
			s.table("orders", "id int")(1)
			first := s.table("lines", "id int", "o int")
			first(2, nil) // from before the column was added, which is no reason to stop
			s.table("lines", "id int", "o int", "x int", "secret text")(1, 1, 1, "hash")
			p := s.join(file, "--on-undecodable", "skip", "--on-error", "skip")
			family := "{id:int=1 lines:[{id:int=1 o:int=1 x:int=1 secret:string=hash}]}"
			s.awaitTyped(p, family)
			s.wantRight(file)

			first(1, 1) // both are dropped, so the first schema is back
			p.wantExit(1, "have no field x, which the join names", "take it out of the join")
			s.join(file).wantExit(1, "have no field x")
			s.join(file, "--dry-run").wantExit(1, "have no field x")
			weir(t, s.args("verify", file)...).wantExit(1, "have no field x")
			s.awaitTyped(p, family)

			edited := strings.Replace(file, named, "on: o", 1)
			weir(t, s.args("verify", edited)...).wantExit(1, "WRONG", "secret is")
			s.awaitTyped(s.join(edited), "{id:int=1 lines:[{id:int=1 o:int=1}]}")
			s.wantRight(edited)
		})
	}
}

func TestJoinMayNameAColumnThatNoRowHasAValueIn(t *testing.T) {
	t.Parallel()
	const file = "{parent: ~orders, to: ~out, children: {topic: ~lines, as: lines, on: o, where: discarded == null and hidden == null, fields: [id, discarded, hidden]}}"
	s := newJoinSite(t, kafkatest.Fake(t), "orders", "lines")
	s.table("orders", "id int")(1)
	first := s.table("lines", "id int", "o int", "deleted int")
	first(1, 1, nil)
	first(2, 1, nil)
	revised := s.revisedTable("lines", 1, "id int", "o int", "discarded int deleted", "hidden int")
	p := s.join(file)
	s.awaitTyped(p, "{id:int=1 lines:[{id:int=1} {id:int=2}]}")
	s.wantRight(file)
	revised(1, 1, nil, 7)
	s.awaitTyped(p, "{id:int=1 lines:[{id:int=2}]}")
	s.wantRight(file)

	s.revisedTable("lines", 2, "id int", "o int", "discarded int deleted")(1, 1, nil)
	p.wantExit(1, "have no field hidden")
	if strings.Contains(p.output(), "skip the record") {
		t.Errorf("it advises to skip a good record:\n%s", p.output())
	}
}
