//go:build integration && unix

package clickhouse_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

const (
	long    = `"long"`
	integer = `"int"`
	text    = `"string"`
)

func (s *scene) wantType(column, want string) {
	s.t.Helper()
	s.want(fmt.Sprintf("SELECT type FROM system.columns WHERE table = '%s' AND name = '%s'", s.options.Table, column), want)
}

// owner has the privileges that the manual names.
var owner = dbtest.ClickHouseUser{Name: "owner", Grants: []string{
	"GRANT SELECT, INSERT, CREATE TABLE, ALTER COLUMN, ALTER ADD CONSTRAINT, ALTER SETTINGS, TRUNCATE ON test.*",
	"GRANT TABLE ENGINE ON MergeTree", "GRANT TABLE ENGINE ON ReplacingMergeTree",
}}

func TestKafkaDefaultsShowInEarlierRowsAndAliasesKeepTheValues(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1, owner)
	mapOf := func(values string) string { return `{"type":"map","values":` + values + `}` }
	key := s.encoder("id", long)
	old := s.encoder("name", text,
		"lines", array(record("line", "sku", text, "parts", array(record("part", "n", integer)))),
		"by", mapOf(record("entry", "a", integer)), "customer", nullable(record("customer", "city", text)))
	current := s.encoder("title", text+was("name"), "country", text+orElse(`"it's \\ here"`),
		"items", array(record("line", "unit", text+orElse(`"kg"`), "code", text+was("sku"), "parts", array(record("part", "count", long+was("n")))))+was("lines"),
		"by", mapOf(record("entry", "b", integer+was("a"))), "customer", nullable(record("customer", "town", text+was("city"), "vip", `"boolean"`+orElse("true"))))
	for _, mode := range []clickhouse.Mode{clickhouse.Append, clickhouse.Mirror} {
		for _, oldFirst := range []bool{true, false} {
			s.next(fmt.Sprint(mode, oldFirst))
			s.options.Mode, s.options.DSN = mode, s.db.DSNOf("owner")
			earlier := func(id int) {
				s.produce(key(id), old("o", []any{of("s", []any{of(1)})}, fields{"k": of(2)}, of("Oslo")), key(id+1), old("p", []any{}, fields{}, nil))
			}
			later := func(id int) {
				s.produce(key(id), current("n", "NO", []any{of("g", "c", []any{of(3)})}, fields{"k": of(4)}, of("Rome", false)))
			}
			if oldFirst {
				earlier(1)
				s.start().catchUp().stop()
			}
			later(3)
			s.start().catchUp().stop()
			if !oldFirst {
				earlier(1)
			}
			earlier(4) // to an instance that has not seen the new schema
			s.start().catchUp().stop()

			full, bare := "o\tit's \\ here\t['kg']\t['s']\t[[(1)]]\t2\tOslo\ttrue", "p\tit's \\ here\t[]\t[]\t[]\t0\t\\N\t\\N"
			s.want("SELECT title, country, items.unit, items.code, items.parts, by['k'].b, customer.town, customer.vip FROM "+s.options.Table+" ORDER BY id",
				full, bare, "n\tNO\t['g']\t['c']\t[[(3)]]\t4\tRome\tfalse", full, bare)
			s.want("SELECT arraySort(groupArray(name)) FROM system.columns WHERE name NOT LIKE '\\_%' AND table = '"+s.options.Table+"'", "['by','country','customer','id','items','title']")
			if mode == clickhouse.Append {
				s.compare()
			}
		}
	}
	s.reset()
}

func TestKafkaDefaultOfEachTypeIsTheSameInOldRowsAndInLateOnes(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	cases := []struct {
		field string
		value any
		shown string
	}{
		{`"boolean"` + orElse("true"), false, "true"},
		{long + orElse("-9223372036854775808"), 0, "-9223372036854775808"},
		{`"double"` + orElse("0.1"), 0.0, "0.1"},
		{`"bytes"` + orElse(`"\u00ff'"`), []byte{}, "\xff'"},
		{decimal(9, 2) + orElse(`"\u00ff"`), number("0"), "-0.01"},
		{logical("int", "date") + orElse("-1"), 0, "1969-12-31"},
		{logical("int", "date") + orElse("2147483647"), 0, `\N`}, // no Date32 holds it
		{logical("long", "timestamp-micros") + orElse("-1"), 0, "1969-12-31 23:59:59.999999"},
		{logical("string", "uuid") + orElse(`"00112233-4455-6677-8899-aabbccddeeff"`), "00000000-0000-0000-0000-000000000000", "00112233-4455-6677-8899-aabbccddeeff"},
		{`["string","null"]` + orElse(`"{x:String}"`), nil, "{x:String}"},
		{array(nullable(integer)) + orElse("[null]"), []any{}, "[NULL]"},
		{`{"type":"map","values":"int"}` + orElse(`{"k":1}`), fields{}, "{'k':1}"},
		{record("pair", "a", integer, "b", array(text)) + orElse(`{"f0":1,"f1":[]}`), of(0, []any{}), "(1,[])"},
	}
	schema, values := []string{"id", long}, []any{2}
	for i, c := range cases {
		schema, values = append(schema, fmt.Sprint("c", i), c.field), append(values, c.value)
	}
	old, current := s.encoder("id", long), s.encoder(schema...)
	s.produce(nil, old(1))
	sink := s.start().catchUp()
	s.produce(nil, current(values...), nil, old(3))
	sink.catchUp()
	for i, c := range cases {
		s.want(fmt.Sprintf("SELECT c%d FROM t WHERE id != 2", i), c.shown, c.shown)
	}
	sink.stop()
	s.compare()
}

func TestKafkaColumnsFollowTheirFieldsTypesWhileOldRecordsStillArrive(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	date, numeric := logical("int", "date"), `{"type":"string","sqlType":"numeric"}`
	cases := []struct {
		from, to      string
		old, current  any
		sql           string
		shown, latest string
	}{
		{integer, long, 1, int64(1) << 40, "Int64", "1", "1099511627776"},
		{long, integer, int64(1) << 40, 1, "Int64", "1099511627776", "1"},
		{integer, nullable(integer), 1, nil, "Nullable(Int32)", "1", `\N`},
		{`"float"`, `"double"`, float32(0.5), 0.1, "Float64", "0.5", "0.1"},
		{integer, `"double"`, 1, 0.1, "Float64", "1", "0.1"},
		{integer, decimal(12, 2), 1, number("0.25"), "Decimal(12, 2)", "1", "0.25"},
		{decimal(10, 2), decimal(12, 4), number("1.25"), number("0.0001"), "Decimal(12, 4)", "1.25", "0.0001"},
		{decimal(10, 2), decimal(10, 4), number("99999999.99"), number("0.0001"), "Decimal(12, 4)", "99999999.99", "0.0001"},
		{decimal(10, 2), numeric, number("1.25"), "NaN", "String", "1.25", "NaN"},
		{integer, text, 1, "one", "String", "1", "one"},
		{text, integer, "one", 1, "String", "one", "1"},
		{`"boolean"`, integer, true, 2, "Int32", "1", "2"},
		{date, logical("long", "timestamp-micros"), 1, 1, "DateTime64(6, 'UTC')", "1970-01-02 00:00:00.000000", "1970-01-01 00:00:00.000001"},
		{logical("long", "timestamp-millis"), logical("long", "timestamp-micros"), 1, 1, "DateTime64(6, 'UTC')", "1970-01-01 00:00:00.001000", "1970-01-01 00:00:00.000001"},
		{array(integer), text, []any{1}, "one", "String", "[1]", "one"},
	}
	var from, to []string
	var old, current []any
	for i, c := range cases {
		name := fmt.Sprint("c", i)
		from, to, old, current = append(from, name, c.from), append(to, name, c.to), append(old, c.old), append(current, c.current)
	}
	nested := func(fields []string, values []any) []byte {
		return s.encoder(append(fields, "lines", array(record("line", fields...)))...)(append(values, []any{of(values...)})...)
	}
	key, before, after := s.encoder("id", integer), nested(from, old), nested(to, current)
	s.options.Mode = clickhouse.Mirror
	first, second, id := s.start(), s.start(), 0
	for _, sink := range []*running{first, second} {
		sink.until("each instance has written", func() bool {
			id++
			s.produce(key(id), before)
			return sink.Status().Tables[0].Rows > 0
		})
	}
	for i := range 6 {
		s.produceTo(int32(i%2), time.Time{}, key(-1-i), after)
		s.produceTo(int32(1-i%2), time.Time{}, key(id+1+i), before)
	}
	s.produce(s.encoder("id", long)(int64(-1)<<40), after)
	first.catchUp().stop()
	second.stop()
	for i, c := range cases {
		s.wantType(fmt.Sprint("c", i), c.sql)
		for _, value := range []string{fmt.Sprint("c", i), fmt.Sprintf("lines[1].c%d", i)} {
			s.want("SELECT "+value+" AS v, count() FROM t FINAL GROUP BY v, id < 0 ORDER BY id < 0", fmt.Sprint(c.shown, "\t", id+6), c.latest+"\t7")
		}
	}

	// A type that someone has narrowed stays, for as long as the values fit.
	s.db.Exec("ALTER TABLE t MODIFY COLUMN c11 Bool")
	s.produce(key(0), after)
	s.db.Exec(s.start().fails(`a Bool cannot hold "2"`).advice())

	// A row that the server has converted does not pass for one that someone has changed.
	s.next("log")
	for _, value := range [][]byte{before, after, nested(to[:2], current[:1])} {
		s.produceTo(0, time.Time{}, key(0), value)
		s.produceTo(0, time.Time{}, key(0), nil)
		s.start().catchUp().stop()
	}
	s.compare()
	s.start().catchUp()
}

func TestKafkaUsersOwnColumnIsNotRetypedAndTheAdviceWorks(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.options.Mode = clickhouse.Mirror
	s.db.Exec("CREATE TABLE t (id Int32, n Int32, _offset Int64, _deleted UInt8) ENGINE = ReplacingMergeTree(_offset, _deleted) ORDER BY id" + remembers)
	key, narrow, wide, large := s.encoder("id", long), s.encoder("n", integer, "added", integer), s.encoder("n", long, "added", long), int64(1)<<40
	s.produce(key(1), narrow(1, 1), key(2), wide(2, large))
	s.start().catchUp().stop()
	s.wantType("n", "Int32")
	s.wantType("added", "Nullable(Int64)")

	s.produce(key(3), wide(large, 3))
	s.db.Exec(s.start().fails("MODIFY COLUMN `n` Nullable(Int64)").advice())
	s.produce(key(large), wide(4, 4))
	s.db.Exec(s.start().fails("a key's column cannot change", "weir reset").advice())
	s.reset()
	s.start().catchUp()
	s.want("SELECT id, n, added FROM t FINAL ORDER BY id", "1\t1\t1", "2\t2\t1099511627776", "3\t1099511627776\t3", "1099511627776\t4\t4")
}

func TestKafkaDroppedFieldsValuesLeaveAMirror(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.options.Mode = clickhouse.Mirror
	key := s.encoder("id", long)
	old := s.encoder("secret", text+orElse(`"none"`), "n", integer, "lines", array(record("line", "sku", text, "cost", integer+orElse("7"))))
	current := s.encoder("lines", array(record("line", "sku", text)))
	s.produce(key(1), old("hash", 1, []any{of("a", 5)}))
	sink := s.start().catchUp()
	s.produce(key(1), current([]any{of("a")}))
	sink.catchUp()
	s.want("SELECT secret, n, lines FROM t FINAL", "\\N\t\\N\t[('a',NULL)]")
}

func TestKafkaNameThatComesBackIsNotUndoneByALaggingPartition(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	a, b, again := s.encoder("a", integer), s.encoder("b", integer+was("a")), s.encoder("a", integer+was("b"))
	began := time.Now().Add(-time.Hour)
	sink := s.start()
	for i, step := range []struct {
		partition int32
		minute    int
		row       func(...any) []byte
		name      string
	}{
		{0, 1, a, "a"}, {0, 3, b, "b"}, {1, 2, a, "b"}, {0, 5, again, "a"}, {1, 4, b, "a"}, {1, 6, b, "b"},
	} {
		s.produceTo(step.partition, began.Add(time.Duration(step.minute)*time.Minute), nil, step.row(1))
		sink.catchUp()
		s.want("SELECT sum("+step.name+"), (SELECT count() FROM system.columns WHERE table = 't' AND name IN ('a', 'b')) FROM t", fmt.Sprint(i+1, "\t1"))
	}

	// The name is given to a new field.
	s.produce(nil, s.encoder("b", integer, "a", text)(1, "new"))
	sink.catchUp()
	s.want("SELECT sum(b), groupArray(a) FROM t", "7\t['new']")
	sink.cleanUp()
	compared(sink)
}

func TestKafkaRenamedKeyStillFindsItsRows(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	key, old, current := s.encoder("id", long), s.encoder("id", long), s.encoder("order_id", long+was("id"))
	for _, first := range []func(...any) []byte{old, current} {
		s.next(fmt.Sprint("t", s.schemas))
		s.options.Mode = clickhouse.Mirror
		s.produce(key(1), first(1), key(2), first(2), key(3), current(3))
		s.start().catchUp().stop()
		s.produce(key(1), nil, key(4), old(4))
		s.start().catchUp().stop()
		s.want("SELECT order_id FROM "+s.options.Table+" FINAL ORDER BY 1", "2", "3", "4")
	}
}

func TestKafkaRewriteSurvivesAStopAtEachStepAndWhatArrivesLate(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	old := s.encoder("a", integer, "lines", array(record("line", "x", integer)))
	current := s.encoder("b", integer+was("a"), "lines", array(record("line", "y", integer+was("x"), "z", integer+orElse("9"))))
	s.produce(nil, old(1, []any{of(1)}))
	s.start().catchUp().stop()

	// Another sink's insert was made before the rewrite, and is running when that begins.
	other := *s
	other.next("t")
	other.produce(nil, old(2, slices.Repeat([]any{of(2)}, 1000)))
	inserting := other.strand("INSERT INTO `", other.own)
	finish := inserting.begin()

	s.produce(nil, current(3, []any{of(3, 3)}))
	var late []*stray
	var waits atomic.Int32
	stop := s.own(s.through(func(query string, body []byte) []byte {
		if strings.Contains(query, "query_id") && bytes.Equal(body, []byte("SELECT 1")) {
			waits.Add(1)
		}
		return body
	}))
	s.await("the rewrite waits for the insert", func() bool { return waits.Load() > 3 })
	stop()
	finish()
	for done := false; !done; {
		step := s.strand("ALTER TABLE", s.own)
		step.arrive()
		if bytes.Contains(step.body, []byte("MATERIALIZE")) { // it leaves no note, so the next owner repeats it
			late = append(late, step)
			step = s.strand("ALTER TABLE `t` MODIFY", s.own)
			step.arrive()
		}
		late, done = append(late, step), bytes.Contains(step.body, []byte("rewritten"))
	}
	s.start().catchUp().stop()
	for _, step := range late {
		step.arrive()
	}
	s.want("SELECT b, arrayDistinct(lines.y), arrayDistinct(lines.z) FROM t ORDER BY b", "1\t[1]\t[9]", "2\t[2]\t[9]", "3\t[3]\t[3]")
	if answer := inserting.send(inserting.query, bytes.NewReader(inserting.body)); !strings.Contains(answer, "Exception") {
		t.Errorf("an insert from before the rewrite is answered with %q", answer)
	}
}

func TestKafkaViewThatUsesARenamedColumnStopsTheSinkUntilItIsDropped(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.produce(nil, s.encoder("a", integer)(1))
	s.start().catchUp().stop()
	s.db.Exec("CREATE MATERIALIZED VIEW view ENGINE = Memory AS SELECT a FROM t")
	s.produce(nil, s.encoder("b", integer+was("a"))(2))
	s.start().fails("while pushing to view")
	s.db.Exec("DROP VIEW view")
	s.start().catchUp()
	s.want("SELECT b FROM t ORDER BY _offset", "1", "2")
}
