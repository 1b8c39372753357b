//go:build integration && unix

package clickhouse_test

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

func number(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func TestKafkaEveryTypeArrivesExactly(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	moment := time.Date(1969, 12, 31, 23, 59, 59, 123456789, time.UTC)
	wide := strings.Repeat("9", 70) + ".000001"
	cases := []struct {
		avro       string
		value      any
		sql, shown string
	}{
		{`"boolean"`, true, "Bool", "true"},
		{`"int"`, math.MinInt32, "Int32", "-2147483648"},
		{`"long"`, int64(math.MaxInt64), "Int64", "9223372036854775807"},
		{`"float"`, float32(0.1), "Float32", "0.1"},
		{`"double"`, math.Inf(-1), "Float64", "-inf"},
		{`"string"`, "naïve '\\\x00", "String", "naïve '\\\x00"},
		{`"bytes"`, []byte{0xff, 0}, "String", "\xff\x00"},
		{`{"type":"enum","name":"e","symbols":["a","b"]}`, "b", "String", "b"},
		{`{"type":"string","sqlType":"jsonb"}`, `{"n": 1.10}`, "String", `{"n": 1.10}`},
		{decimal(9, 2), number("-9999999.99"), "Decimal(9, 2)", "-9999999.99"},
		{decimal(18, 0), number("999999999999999999"), "Decimal(18, 0)", "999999999999999999"},
		{decimal(38, 10), number("-0.0000000001"), "Decimal(38, 10)", "-0.0000000001"},
		{decimal(76, 6), number("-" + wide), "Decimal(76, 6)", "-" + wide},
		{decimal(100, 6), number("1" + wide), "String", "1" + wide},
		{logical("string", "uuid"), "00112233-4455-6677-8899-aabbccddeeff", "UUID", "00112233-4455-6677-8899-aabbccddeeff"},
		{logical("int", "date"), -25567, "Date32", "1900-01-01"},
		{logical("long", "time-micros"), int64(86400e6), "String", "24:00:00"},
		{logical("long", "timestamp-micros"), int64(253402300799999999), "DateTime64(6, 'UTC')", "9999-12-31 23:59:59.999999"},
		{logical("long", "timestamp-nanos"), moment, "DateTime64(9, 'UTC')", "1969-12-31 23:59:59.123456789"},
		{logical("long", "local-timestamp-millis"), int64(1500), "DateTime64(3, 'UTC')", "1970-01-01 00:00:01.500"},
		{nullable(`"long"`), nil, "Nullable(Int64)", `\N`},
		{`["long","string"]`, "x", "String", `"x"`},
		{array(nullable(`"int"`)), []any{1, nil}, "Array(Nullable(Int32))", "[1,NULL]"},
		{nullable(array(array(`"string"`))), nil, "Array(Array(String))", "[]"},
		{`{"type":"map","values":"long"}`, fields{"k": 1}, "Map(String, Int64)", "{'k':1}"},
		{nullable(record("lookup", "n", `"int"`)), nil, "Tuple(n Nullable(Int32))", "(NULL)"},
		{
			array(record("child", "sku", `"string"`, "parts", array(record("part", "n", `"int"`)))),
			[]any{of("a", []any{of(1), of(2)}), of("b", []any{})},
			"Array(Tuple(sku String, parts Array(Tuple(n Int32))))", "[('a',[(1),(2)]),('b',[])]",
		},
	}
	var schema []string
	var values []any
	for i, c := range cases {
		schema, values = append(schema, fmt.Sprint("c", i), c.avro), append(values, c.value)
	}
	row := s.encoder(schema...)(values...)
	s.produce(nil, row, nil, row)
	s.start().catchUp().stop()
	s.compare()
	for i, c := range cases {
		s.want(fmt.Sprintf("SELECT type FROM system.columns WHERE table = 't' AND name = 'c%d'", i), c.sql)
		s.want(fmt.Sprintf("SELECT c%d FROM t", i), c.shown, c.shown)
	}
}

func TestKafkaTableGrowsWithTheSchemaWhateverItsNames(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	for _, mode := range []clickhouse.Mode{clickhouse.Append, clickhouse.Mirror} {
		s.next("Order \"Lines\" `'\\\t{x:String}; " + string(mode))
		s.options.Mode = mode
		table := "`Order \"Lines\" \\`'\\\\\t{x:String}; " + string(mode) + "`"
		key := s.encoder("order id`", `"long"`, "select", nullable(`"string"`))
		first := s.encoder("it's, (a)", array(record("line", "a\\ `b\n", `"int"`)))
		second := s.encoder("note", `"string"`, "it's, (a)", array(record("line", "price", `"long"`, "a\\ `b\n", `"int"`)))
		s.produce(key(1, "x"), first([]any{of(1)}), key(2, nil), first([]any{}))
		sink := s.start().catchUp()
		s.produce(key(3, "x"), first([]any{of(3)}), key(2, nil), second("new", []any{of(20, 2)}), key(4, "x"), first([]any{of(4)}), key(3, "x"), nil)
		sink.catchUp().stop()

		const columns = "SELECT `order id\\``, `it's, (a)`, note, _deleted FROM "
		if mode == clickhouse.Mirror {
			s.want(columns+table+" FINAL ORDER BY 1", "1\t[(1,NULL)]\t\\N\t0", "2\t[(2,20)]\tnew\t0", "4\t[(4,NULL)]\t\\N\t0")
		} else {
			s.want(columns+table+" ORDER BY _offset",
				"1\t[(1,NULL)]\t\\N\t0", "2\t[]\t\\N\t0", "3\t[(3,NULL)]\t\\N\t0", "2\t[(2,20)]\tnew\t0", "4\t[(4,NULL)]\t\\N\t0", "3\t[]\t\\N\t1")
		}
		if status := sink.Status().Tables[0]; status.Rows != 6 || status.Lag != 0 {
			t.Errorf("the status is %+v, want 6 rows and no lag", status)
		}
	}
}

const remembers = " SETTINGS non_replicated_deduplication_window = 100"

func TestKafkaUsersOwnTableTakesWhatFitsAndRefusesTheRestByName(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.db.Exec(`CREATE TABLE t (id UInt8, kind Enum8('a' = 1, 'b,)' = 2), tag LowCardinality(Nullable(String)), at DateTime('UTC'), day Date32,
		price Decimal(5, 1), origin String DEFAULT 'kafka', twice UInt16 MATERIALIZED id * 2, CONSTRAINT lucky CHECK id != 13)
		ENGINE = MergeTree PARTITION BY id % 3 ORDER BY id` + remembers)
	row := s.encoder("id", nullable(`"long"`), "kind", `"string"`, "tag", nullable(`"string"`), "at", logical("long", "timestamp-millis"),
		"day", logical("int", "date"), "price", `{"type":"string","sqlType":"numeric"}`)
	good := func(id int) []byte { return row(id, "b,)", nil, 1000, 1, "-1.50") }
	refused := []struct {
		value []byte
		words string
	}{
		{good(13), "Constraint `lucky`"},
		{good(256), `column "id": a UInt8 cannot hold "256"`},
		{row(nil, "a", "", 0, 0, "0"), `column "id": it is null`},
		{row(1, "c", "", 0, 0, "0"), `cannot hold "c"`},
		{row(1, "a", "", 1, 0, "0"), `cannot hold "1970-01-01T00:00:00.001+00:00"`},
		{row(1, "a", "", 0, math.MaxInt32, "0"), `a Date32 cannot hold "infinity"`},
		{row(1, "a", "", 0, 0, "0.01"), `cannot hold "0.01"`},
		{row(1, "a", "", 0, 0, "10000"), "ALTER TABLE `t` MODIFY COLUMN `price`"},
		{s.encoder("id", `"string"`)("1"), "a UInt8 cannot hold a string"},
		{s.encoder("twice", `"int"`)(1), "computes that column"},
		{s.encoder("_offset", `"int"`)(1), "rename the field"},
		{[]byte(`{"id":1}`), "not Avro"},
	}
	s.produce(nil, good(0), nil, good(1), nil, refused[0].value, nil, good(2))
	s.start().fails("partition 0 offset 2 is refused", refused[0].words, "Config.DeadLetterTopic")
	s.wantIDs(2)

	for i, r := range refused[1:] {
		s.produce(nil, r.value, nil, good(3+i))
	}
	s.produce(s.encoder("id", `"long"`)(0), nil)
	s.config.DeadLetterTopic = s.kafka.Prefix + "dead"
	s.produce(nil, good(100))
	s.start().catchUp()
	// 13 is refused once more, among the good rows.
	s.want("SELECT groupArray(id) FROM (SELECT id FROM t WHERE NOT _deleted ORDER BY id)", "[0,1,2,3,4,5,6,7,8,9,10,11,12,100]")
	s.want("SELECT *, twice FROM t WHERE id = 1", "1\tb,)\t\\N\t1970-01-01 00:00:01\t1970-01-02\t-1.5\tkafka\t0\t2")
	s.want("SELECT id FROM t WHERE _deleted", "0")
	letters, causes := s.read(s.config.DeadLetterTopic), map[string]string{}
	for _, letter := range letters {
		causes[string(letter.Value)] = fmt.Sprintf("%s", letter.Headers)
	}
	for _, r := range refused {
		if cause := causes[string(r.value)]; !strings.Contains(cause, r.words) {
			t.Errorf("a dead letter lacks %q: %s", r.words, cause)
		}
	}
	if len(letters) != len(refused)+1 {
		t.Errorf("there are %d dead letters, want %d", len(letters), len(refused)+1)
	}
}

func TestKafkaStatementForAMisfitWorksAndKeepsTheTuple(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	date := logical("int", "date")
	row := s.encoder("day", date, "lines", array(record("line", "n", `"int"`, "due on", nullable(date))))
	s.produce(nil, row(1, []any{of(1, 1)}))
	s.start().catchUp().stop()
	s.produce(nil, row(math.MaxInt32, []any{of(2, math.MinInt32)}))
	for _, words := range []string{`column "day"`, `field "due on"`} {
		s.db.Exec(strings.Split(fmt.Sprint(s.start().fails(words).err), "\n")[1])
	}
	s.start().catchUp()
	s.want("SELECT day, lines FROM t ORDER BY _offset", "1970-01-02\t[(1,'1970-01-02')]", "infinity\t[(2,'-infinity')]")
}

func TestKafkaInsertThatFailsHalfwayDoublesNoRow(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.config.DeadLetterTopic = s.kafka.Prefix + "dead"
	row := s.encoder("id", `"long"`, "n", `"string"`)
	produce := func() {
		for id := range 8 {
			if id == 5 {
				s.produce(nil, row(id, strings.Repeat("x", 5000)))
			}
			s.produce(nil, row(id, "1"))
		}
	}

	// The server works out a sorting key for one partition after another.
	s.db.Exec("CREATE TABLE t (id Int64, n String) ENGINE = MergeTree PARTITION BY id ORDER BY toInt32(n)" + remembers)
	produce()
	s.start().catchUp()
	s.wantIDs(8)

	// An error quotes the value first, and names the view last.
	s.next("viewed")
	s.db.Exec("CREATE TABLE viewed (id Int64, n String) ENGINE = MergeTree ORDER BY id"+remembers,
		"CREATE MATERIALIZED VIEW view ENGINE = Memory AS SELECT toInt32(n) AS number FROM viewed")
	produce()
	s.start().fails("while pushing to view test.view")
	s.db.Exec("DROP VIEW view")
	s.start().catchUp()
	s.want("SELECT count(), uniqExact(id, n) FROM viewed", "9\t9")
}

func TestKafkaUnfitTableOrLoginIsRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	const fences = "GRANT SELECT, INSERT ON test.weir_fences"
	s := newScene(t, 1,
		dbtest.ClickHouseUser{Name: "reader", Grants: []string{fences, "GRANT SELECT ON test.*"}},
		dbtest.ClickHouseUser{Name: "writer", Grants: []string{fences, "GRANT SELECT, INSERT ON test.made"}},
		dbtest.ClickHouseUser{Name: "owner", Grants: []string{"GRANT SELECT, INSERT, CREATE TABLE, ALTER ADD COLUMN, ALTER MODIFY COLUMN, ALTER ADD CONSTRAINT ON test.*", "GRANT TABLE ENGINE ON MergeTree"}})
	s.db.Exec(
		"CREATE TABLE made (id Int64) ENGINE = MergeTree ORDER BY id"+remembers,
		"CREATE TABLE viewed AS made",
		"CREATE MATERIALIZED VIEW view ENGINE = Memory AS SELECT intDiv(1, id) AS inverse FROM viewed",
		"CREATE TABLE forgetful (id Int64) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE memory (id Int64) ENGINE = Memory",
		"CREATE DATABASE testing ENGINE = Memory",
		"CREATE TABLE address (id IPv6) ENGINE = MergeTree ORDER BY id"+remembers,
		"CREATE TABLE coarse (id Int64, _offset Int64, _deleted UInt8) ENGINE = ReplacingMergeTree(_offset, _deleted) ORDER BY intDiv(id, 2)"+remembers)
	s.produceIDs(0, 3)
	for i, c := range []struct {
		dsn, table string
		mode       clickhouse.Mode
		words      string
	}{
		{s.db.DSN, "forgetful", "", "ALTER TABLE `forgetful` MODIFY SETTING non_replicated_deduplication_window"},
		{s.db.DSN, "memory", "", "MergeTree family"},
		{s.db.DSN, "address", "", "cannot write a IPv6"},
		{s.db.DSN, "made", clickhouse.Mirror, "ReplacingMergeTree(_version, _deleted)"},
		{s.db.DSN, "coarse", clickhouse.Mirror, "is ordered by (intDiv(id, 2))"},
		{s.db.DSN + "ing", "t", "", "with the engine Atomic"},
		{s.db.DSN + "x", "t", "", "check the DSN's database"},
		{strings.Replace(s.db.DSN, "@", "x@", 1), "t", "", "check the DSN's user and password"},
		{s.db.DSN, "viewed", "", "while pushing to view"},
		{s.db.DSNOf("reader"), "t", "", "grant CREATE TABLE ON test.t"},
		{s.db.DSNOf("reader"), "made", "", "GRANT ... TO `reader`"},
	} {
		s.config.AppID = fmt.Sprint(s.kafka.Prefix, "refused", i)
		s.options.DSN, s.options.Table, s.options.Mode = c.dsn, c.table, c.mode
		if err := s.start().fails(c.words).err; c.table == "viewed" && strings.Contains(fmt.Sprint(err), "is refused") {
			t.Errorf("a view's failure is blamed on a row, which the table may have: %v", err)
		}
	}
	s.want("SELECT count() FROM system.tables WHERE database = 'testing'", "0")

	// These privileges are enough for a table that only grows.
	s.options.DSN = s.db.DSNOf("writer")
	s.start().catchUp()
	s.wantIDs(3)
	s.next("owned")
	s.options.DSN = s.db.DSNOf("owner")
	s.produce(nil, s.encoder("a", record("r", "x", `"int"`))(of(1)), nil, s.encoder("a", record("r", "y", `"int"`), "b", `"int"`)(of(2), 3))
	s.start().catchUp()
	s.want("SELECT a, b FROM owned ORDER BY _offset", "(1,NULL)\t\\N", "(0,2)\t3")
}
