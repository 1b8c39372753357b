//go:build integration

package postgres

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
)

func TestKafkaSourceGivesEveryTypeExactlyByLoadAndByStream(t *testing.T) {
	t.Parallel()
	cases := []struct{ kind, literal, want string }{
		{"boolean", "true", "true"},
		{"smallint", "-32768", "-32768"},
		{"integer", "2147483647", "2147483647"},
		{"bigint", "-9223372036854775808", "-9223372036854775808"},
		{"real", "3.4028235e38", "3.4028235e+38"},
		{"float8", "0.30000000000000004", "0.30000000000000004"},
		{"float8", "-Infinity", "-Inf"},
		{"float8", "NaN", "NaN"},
		{"numeric(10,2)", "1.28", "0080"},
		{"numeric(10,2)", "-1.28", "80"},
		{"numeric(10,2)", "0", "00"},
		{"numeric(40,0)", "-18446744073709551617", "feffffffffffffffff"},
		{"numeric", "0.10000000000000000000000000000000000000001", "0.10000000000000000000000000000000000000001"},
		{"numeric", "NaN", "NaN"},
		{"price", "2.55", "00ff"},
		{"text", "", ""},
		{"text", "ünï 漢 \\ \"", "ünï 漢 \\ \""},
		{"char(3)", "a", "a  "},
		{"bytea", `\x00ff5c`, "00ff5c"},
		{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"json", `{"a": 1.50, "a":9007199254740993}`, `{"a": 1.50, "a":9007199254740993}`},
		{"jsonb", `{"b":[1,null]}`, `{"b": [1, null]}`},
		{"date", "1969-12-31", "-1"},
		{"date", "0001-12-31 BC", "-719163"},
		{"date", "infinity", "2147483647"},
		{"time", "23:59:59.000001", "86399000001"},
		{"timestamp", "1969-12-31 23:59:59.5", "-500000"},
		{"timestamp", "-infinity", "-9223372036854775808"},
		{"timestamptz", "2001-09-09 03:46:40.123456+02", "1000000000123456"},
		{"timestamptz", "0001-12-31 00:00:01+00 BC", "-62135683199000000"},
		{"timestamptz", "10000-01-01 00:00:00+00", "253402300800000000"},
		{"interval", "1 month -2 days 00:00:00.5", "P1M-2DT0.5S"},
		{"inet", "::1/64", "::1/64"},
		{"int4range", "[1,3]", "[1,4)"},
		{"mood", "so so", "so so"},
		{"mood[]", `{"so so",fine}`, "[so so|fine]"},
		{"integer[]", "{1,NULL,-3}", "[1|<nil>|-3]"},
		{"integer[]", "{}", "[]"},
		{"text[]", `{"",NULL,"NULL","a,b","{\"\\}"}`, `[|<nil>|NULL|a,b|{"\}]`},
		{"bytea[]", `{"\\x01"}`, "[01]"},
		{"price[]", "{0.01}", "[01]"},
		{"numeric(4,1)[]", "{0.1}", "[01]"},
		{"timestamptz[]", `{"1970-01-01 00:00:01+00"}`, "[1000000]"},
		{"box[]", "{(1,1),(0,0);(2,2),(0,0)}", "[(1,1),(0,0)|(2,2),(0,0)]"},
	}
	r := newSourceRig(t, "timezone='Asia/Kathmandu'", "datestyle='German'", "bytea_output=escape", "extra_float_digits=-3")
	if r.holds("current_setting('server_version_num')::int >= 150000") {
		cases = append(cases, struct{ kind, literal, want string }{"numeric(3,-2)", "12300", "12300"})
	}
	var columns, values []string
	for i, c := range cases {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.kind)), append(values, "'"+c.literal+"'")
	}
	insert := "INSERT INTO kinds VALUES (1, " + strings.Join(values, ", ") + ")"
	r.Exec("CREATE TYPE mood AS ENUM ('fine', 'so so')", "CREATE DOMAIN price AS numeric(6,2)",
		"CREATE TABLE kinds (id int PRIMARY KEY, "+strings.Join(columns, ", ")+")", insert)
	s := r.follow("kinds")
	s.delivered("kinds", 1)
	r.Exec("DELETE FROM kinds", insert, "INSERT INTO kinds VALUES (2)")
	s.delivered("kinds", 4)

	events, records := r.events("kinds"), r.records("kinds")
	for i, c := range cases {
		if got, null := events[0].value[fmt.Sprint("c", i)], events[3].value[fmt.Sprint("c", i)]; got != c.want || null != "<nil>" {
			t.Errorf("%s %s comes as %s, want %s; its null comes as %s", c.kind, c.literal, got, c.want, null)
		}
	}
	if !bytes.Equal(records[0].Key, records[2].Key) || !bytes.Equal(records[0].Value, records[2].Value) {
		t.Errorf("the load gives\n%v\nand the stream\n%v", events[0], events[2])
	}
}

func TestKafkaSourceFollowsKeysLargeValuesAndNewColumns(t *testing.T) {
	t.Parallel()
	const lines = `Order "Lines"`
	r := newSourceRig(t)
	r.Exec(`CREATE TABLE "Order ""Lines""" (n int, "order; id" text, note text, PRIMARY KEY ("order; id", n))`,
		`ALTER TABLE "Order ""Lines""" ALTER note SET STORAGE EXTERNAL`, `INSERT INTO "Order ""Lines""" VALUES (1, 'a', repeat('x', 9000))`,
		`CREATE SCHEMA shop`, `CREATE TABLE shop.parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id)`,
		`CREATE TABLE shop.low PARTITION OF shop.parts FOR VALUES FROM (0) TO (10)`, `CREATE TABLE shop.high PARTITION OF shop.parts DEFAULT`,
		`INSERT INTO shop.parts VALUES (1, 1)`, `CREATE TABLE narrow (id int PRIMARY KEY)`)
	s := r.follow(lines, "shop.parts", "narrow")
	s.delivered(lines, 1)
	s.delivered("shop.parts", 1)
	s.delivered("narrow", 0)
	s.stop()
	r.Exec(`UPDATE "Order ""Lines""" SET n = 2`, `ALTER TABLE "Order ""Lines""" ADD qty int, ALTER n TYPE bigint`,
		`UPDATE "Order ""Lines""" SET qty = 5`, `DELETE FROM "Order ""Lines"""`,
		`UPDATE shop.parts SET n = 2`, `UPDATE shop.parts SET id = 11`, `INSERT INTO narrow VALUES (1)`, `UPDATE narrow SET id = 2`)
	s = r.follow(lines, "shop.parts", "narrow")
	s.delivered(lines, 4)
	s.delivered("shop.parts", 3)
	s.delivered("narrow", 3)

	note := strings.Repeat("x", 9000)
	r.wantEvents(lines,
		"map[n:1 order__id:a] map[n:1 note:"+note+" order__id:a]",
		"map[n:1 order__id:a] map[]",
		"map[n:2 order__id:a] map[n:2 note:"+note+" order__id:a]",
		"map[n:2 order__id:a] map[n:2 note:"+note+" order__id:a qty:5]",
		"map[n:2 order__id:a] map[]")
	if records := r.records(lines); !bytes.Equal(records[2].Key, records[4].Key) {
		t.Error("a key has new bytes once its column is a bigint")
	}
	r.wantEvents("shop.parts", "map[id:1] map[id:1 n:1]", "map[id:1] map[id:1 n:2]", "map[id:1] map[]", "map[id:11] map[id:11 n:2]")
	r.wantEvents("narrow", "map[id:1] map[id:1]", "map[id:1] map[]", "map[id:2] map[id:2]")
}

func TestKafkaSourceParksOrDeadLettersARowThatItCannotDeliver(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	topic := r.kafka.CreateTopic(t, "rows", 1, "cleanup.policy=compact", "max.message.bytes=2000")
	r.Exec("CREATE TABLE rows (id int PRIMARY KEY, grid int[], note text)", "CREATE TABLE calm (id int PRIMARY KEY)")
	s := r.follow("rows", "calm")
	s.delivered("rows", 0)

	r.Exec("INSERT INTO rows VALUES (1, NULL, 'a'), (2, NULL, repeat('x', 3000)); INSERT INTO calm VALUES (1)")
	s.parked("rows", "raise the topic's max.message.bytes")
	s.delivered("calm", 1)
	_, err := r.kafka.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("9000")}}, topic)
	r.check(err)
	s.delivered("rows", 2)

	r.Exec("INSERT INTO rows VALUES (3, '{{1},{2}}'), (4, '{1}'); INSERT INTO calm VALUES (2)")
	s.parked("rows", `row id="3": column "grid": "{{1},{2}}" has no form as an array of one dimension that starts at 1; to deliver it as a string, add "rows.grid"`)
	s.delivered("calm", 2)
	// A server that shuts down waits for its readers, and this one cannot confirm all that it has read.
	r.Restart(r.Shutdown)
	s.stop()

	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	s = r.follow("rows", "calm")
	s.delivered("rows", 1)
	if dead := r.records("dead"); len(dead) != 1 || string(dead[0].Value) != `{"grid":"{{1},{2}}","id":"3","note":null}` || s.table("rows").DeadLetters != 1 {
		t.Errorf("the dead letters are %v, and the status is %v", dead, s.Status())
	}
	r.wantEvents("rows", "map[id:1] map[grid:<nil> id:1 note:a]", "map[id:2] map[grid:<nil> id:2 note:"+strings.Repeat("x", 3000)+"]", "map[id:4] map[grid:[1] id:4 note:<nil>]")
	r.wantEvents("calm", "map[id:1] map[id:1]", "map[id:2] map[id:2]")
}

func TestKafkaBytesThatAreNoTextParkOnlyTheirTable(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE DATABASE legacy ENCODING 'SQL_ASCII' TEMPLATE template0")
	options := SourceOptions{Tables: []string{"t", "calm"}, DSN: strings.Replace(r.DSN, "/postgres?", "/legacy?", 1)}
	legacy, err := pgxpool.New(t.Context(), options.DSN+"&client_encoding=UTF8")
	r.check(err)
	defer legacy.Close()
	r.Pool = legacy
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, note text)", "CREATE TABLE calm (id int PRIMARY KEY)")
	s := r.start(options)
	s.delivered("t", 0)
	r.Exec(`INSERT INTO t VALUES (1, 'é'), (2, convert_from('\xe9', 'SQL_ASCII'))`, "DELETE FROM t WHERE id = 2")
	s.parked("t", `row id="2": column "note" is not UTF-8`)
	r.drain(s, "calm", "1")
	s.stop()

	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	r.start(options).delivered("t", 1)
	r.wantEvents("t", "map[id:1] map[id:1 note:é]", "map[id:2] map[]")
}
