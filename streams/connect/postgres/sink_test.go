//go:build integration

package postgres_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/connect"
)

func TestKafkaSinkStoresEveryTypeExactly(t *testing.T) {
	t.Parallel()
	r := newSinkRig(t, dbtest.NewPostgres(t, "timezone='Asia/Tokyo'", "datestyle='SQL, DMY'"), "things", 1)
	logical := func(base, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name) }
	sql := func(name string) string { return fmt.Sprintf(`{"type":"string","sqlType":%q}`, name) }
	const child = `{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"n","type":["null","long"]},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"doc","type":{"type":"string","sqlType":"json"}}]}}`
	cases := []struct {
		avro     string
		value    any
		declared string
		literal  string
	}{
		{`"boolean"`, true, "boolean", "t"},
		{`"int"`, math.MinInt32, "integer", "-2147483648"},
		{`"long"`, math.MaxInt64, "bigint", "9223372036854775807"},
		{`"float"`, float32(0.1), "real", "0.1"},
		{`"double"`, 5e-324, "double precision", "5e-324"},
		{`"double"`, math.Inf(-1), "double precision", "-Infinity"},
		{`"string"`, `é'"\ NULL`, "text", `é'"\ NULL`},
		{`"string"`, "", "text", ""},
		{`"bytes"`, []byte{0, 255}, "bytea", `\x00ff`},
		{`{"type":"bytes","logicalType":"decimal","precision":30,"scale":4}`, []byte{255, 0, 0, 0, 0, 0, 0, 0, 0}, "numeric(30,4)", "-1844674407370955.1616"},
		{logical("string", "uuid"), "123e4567-e89b-12d3-a456-426614174000", "uuid", "123e4567-e89b-12d3-a456-426614174000"},
		{logical("int", "date"), -719163, "date", "0001-12-31 BC"},
		{logical("int", "date"), math.MaxInt32, "date", "infinity"},
		{logical("long", "time-micros"), 86_400_000_000, "time without time zone", "24:00"},
		{logical("long", "timestamp-micros"), -1, "timestamp with time zone", "1969-12-31 23:59:59.999999Z"},
		{logical("long", "timestamp-millis"), -62135596800001, "timestamp with time zone", "0001-12-31 23:59:59.999Z BC"},
		{logical("long", "timestamp-micros"), math.MinInt64, "timestamp with time zone", "-infinity"},
		{logical("long", "local-timestamp-micros"), 253402300800_000000, "timestamp without time zone", "10000-01-01"},
		{logical("long", "timestamp-nanos"), 1, "text", "1970-01-01T00:00:00.000000001+00:00"},
		{`{"type":"enum","name":"Mood","symbols":["sad","glad"]}`, "glad", "text", "glad"},
		{sql("json"), `{"b":1,  "a":2}`, "json", `{"b":1,  "a":2}`},
		{sql("jsonb"), `null`, "jsonb", `null`},
		{sql("numeric"), "NaN", "numeric", "NaN"},
		{sql("interval"), "P1Y2DT0.5S", "interval", "1 year 2 days 0.5 seconds"},
		{sql("inet"), "192.0.2.1/24", "inet", "192.0.2.1/24"},
		{sql("bit"), "0101", "bit varying", "0101"},
		{sql("int); DROP TABLE things; --"), "x", "text", "x"},
		{`{"type":"array","items":["null","int"]}`, []any{1, nil}, "jsonb", "[1, null]"},
		{`{"type":"map","values":"double"}`, map[string]any{"a\n": 1.5}, "jsonb", `{"a\n": 1.5}`},
		{
			child,
			[]any{map[string]any{"n": math.MaxInt64, "at": 1, "doc": `{"x":[1]}`}},
			"jsonb", `[{"n": 9223372036854775807, "at": "1970-01-01T00:00:00.000001+00:00", "doc": {"x": [1]}}]`,
		},
	}
	fields, full, empty := []string{"id int"}, []any{1}, []any{2}
	for i, c := range cases {
		fields, full, empty = append(fields, fmt.Sprintf(`c%d ["null",%s]`, i, c.avro)), append(full, c.value), append(empty, nil)
	}
	key, value := r.schema("id int"), r.schema(fields...)
	r.send(key(1), value(full...), key(2), value(empty...))
	r.start().drain()
	for i, c := range cases {
		r.want(fmt.Sprintf("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'things'::regclass AND attname = 'c%d'", i), c.declared)
		r.want(fmt.Sprintf("SELECT coalesce(c%d::text, 'no value') FROM things ORDER BY id", i), r.db.Texts("SELECT $$" + c.literal + "$$::" + c.declared + "::text")[0], "no value")
	}
}

func TestKafkaSinkShapesItsTable(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)

	t.Run("odd names, a composite key and deletes", func(t *testing.T) {
		db.Exec(`CREATE SCHEMA "My Shop"`)
		r := newSinkRig(t, db, `My Shop.Order "Lines" 100%d.v2`, 3)
		const line = `{"name":"line","sqlName":"Line \"No\"; %s","type":"int"}`
		key, value := r.schema("order string", line), r.schema(line, "select string")
		r.send(
			key("a", 1), value(1, "first"), key("a", 2), value(2, "doomed"), key("a", 1), value(1, "second"),
			key("b", 1), nil, key("b", 1), value(1, "after its delete"), key("c", 1), value(1, "brief"), key("c", 1), nil)
		s := r.start().drain()
		r.send(key("a", 2), nil)
		s.drain()
		r.want(`SELECT concat_ws('/', "order", "Line ""No""; %s", "select") FROM "My Shop"."Order ""Lines"" 100%d.v2" ORDER BY 1`, "a/1/second", "b/1/after its delete")
		if got := s.Status(); got.NotReady != "" || got.Tables[0].Rows != 8 {
			t.Errorf("the status is %+v, want it ready with 8 rows", got)
		}
	})

	t.Run("fields come, go and change", func(t *testing.T) {
		r := newSinkRig(t, db, "evolving", 1)
		key, v1, v2 := r.schema("id int"), r.schema("n int", "old string"), r.schema("n long", "new boolean")
		r.send(key(1), v1(1, "stays"), key(2), v1(2, "goes"))
		r.start().drain().stop()
		db.Exec("ALTER TABLE evolving ADD note text DEFAULT 'theirs'", "UPDATE evolving SET note = 'edited'")
		r.send(key(2), v2(3, true))
		s := r.start().drain()
		const all = "SELECT e::text FROM evolving e ORDER BY id"
		r.want(all, "(1,1,stays,edited,)", "(2,3,,edited,t)")

		r.send(key(1), r.schema("n double")(0.5))
		s.drain()
		r.want(all, "(1,0.5,,edited,)", "(2,3,,edited,t)")
	})

	t.Run("two instances create it and add to it at once", func(t *testing.T) {
		db.Exec("CREATE SCHEMA shared")
		r := newSinkRig(t, db, "shared.wide", 4)
		r.config.ClientOptions = []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)}
		first, second := r.start(), r.start()
		first.until("both have partitions", func() bool { return r.stable(2) })
		key := r.schema("id int")
		for version := range 5 {
			value := r.schema(fmt.Sprintf("c%d int", version))
			var parts [][]byte
			for id := range 40 {
				parts = append(parts, key(id), value(1))
			}
			r.send(parts...)
			second.drain()
		}
		r.want("SELECT count(*)::text FROM shared.wide WHERE c4 = 1 AND num_nulls(c0, c1, c2, c3) = 4", "40")
		if said := first.logged() + second.logged(); strings.Contains(said, "starting again") || first.ended() {
			t.Errorf("they got in each other's way: %s", said)
		}
	})

	t.Run("a backlog that is mostly new rows", func(t *testing.T) {
		db.Exec("CREATE TABLE backlog (id int PRIMARY KEY, v int)", "INSERT INTO backlog VALUES (1999, 0), (-1, 0)")
		r := newSinkRig(t, db, "backlog", 1)
		key, value := r.schema("id int"), r.schema("v int")
		parts := [][]byte{key(-1), nil}
		for id := range 2000 {
			parts = append(parts, key(id), value(1))
		}
		r.send(parts...)
		r.start().drain()
		r.want("SELECT count(*) || '/' || sum(v) FROM backlog", "2000/2000")
		if got := strings.Count(db.Log(), `violates unique constraint "backlog_pkey"`); got != 1 {
			t.Errorf("a plain insert was tried in vain %d times, want once", got)
		}
	})

	t.Run("a user's own table", func(t *testing.T) {
		db.Exec(`CREATE TYPE mood AS ENUM ('sad', 'glad');
			CREATE DOMAIN code AS char(3);
			CREATE TABLE own (id smallint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mood mood, code code, tags varchar(9)[], grid int[], moods mood[],
				doc jsonb, twice int GENERATED ALWAYS AS (id * 2) STORED) PARTITION BY HASH (id);
			CREATE TABLE own_all PARTITION OF own FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
		r := newSinkRig(t, db, "own", 1)
		const texts = `{"type":"array","items":["null","string"]}`
		value := r.schema("id long", "mood string", "code string", "tags "+texts, `grid {"type":"array","items":{"type":"array","items":"int"}}`, "moods "+texts, "doc string", "twice int")
		row := func(id int) []byte {
			return value(id, "glad", "abc", []any{`a,"\}`, nil, "NULL"}, [][]int{{1, 2}, {3, 4}}, []any{"sad"}, `{"a":1}`, 0)
		}
		r.send([]byte("7"), row(7), []byte("8"), row(8), []byte("08"), nil)
		s := r.start().drain()
		r.want("SELECT to_jsonb(own)::text FROM own",
			`{"id": 7, "doc": {"a": 1}, "code": "abc", "grid": [[1, 2], [3, 4]], "mood": "glad", "tags": ["a,\"\\}", null, "NULL"], "moods": ["sad"], "twice": 14}`)
		r.send([]byte("9"), row(10))
		_ = s.failure(`its key differs from its field "id"`)
	})

	t.Run("columns that would change a text in silence", func(t *testing.T) {
		db.Exec(`CREATE DOMAIN whole AS interval(0); CREATE DOMAIN cents AS numeric(9,2);
			CREATE TABLE narrow (id int PRIMARY KEY, i interval(1), y interval year, d whole, a interval(0)[], c cents[], v varchar(3))`)
		r := newSinkRig(t, db, "narrow", 1)
		r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
		const texts = `{"type":"array","items":"string"}`
		key, value := r.schema("id int"), r.schema("i string", "y string", "d string", "a "+texts, "c "+texts, "v string")
		fitting := []any{"PT1.50S", "P2Y", "PT1S", []any{"PT1S"}, []any{"1.50"}, "é  "}
		r.send(key(-1), value(fitting...))
		for i, unfit := range []any{"150 milliseconds", "P1Y2M", "PT1.5S", []any{"PT1S", "PT1.5S"}, []any{"1.005"}, "abc "} {
			row := slices.Clone(fitting)
			row[i] = unfit
			r.send(key(i), value(row...))
		}
		s := r.start().drain()
		r.want("SELECT narrow::text FROM narrow", `(-1,00:00:01.5,"2 years",00:00:01,{00:00:01},{1.50},"é  ")`)
		if got := s.Status().Tables[0].DeadLetters; got != 6 {
			t.Errorf("there are %d dead letters, want 6", got)
		}
	})

	t.Run("keys that only the table takes for equal", func(t *testing.T) {
		r := newSinkRig(t, db, "excluded", 1)
		key, value := r.schema(`n {"type":"string","sqlType":"numeric"}`), r.schema("v int")
		r.send(key("9"), nil, key("1.0"), value(1), key("1.00"), nil)
		r.start().drain().stop()
		r.send(key("2.0"), value(1), key("2.00"), value(2))
		r.start().drain()
		r.want("SELECT n || '=' || v FROM excluded", "2.0=2")
	})
}

func TestKafkaSinkSetsRefusedRowsAside(t *testing.T) {
	t.Parallel()
	r := newSinkRig(t, dbtest.NewPostgres(t), "strict", 1)
	r.db.Exec(`CREATE TABLE parents (id int PRIMARY KEY);
		CREATE DOMAIN short AS varchar(3);
		CREATE TABLE strict (id int PRIMARY KEY, n int CHECK (n <> 13), s short, price numeric(6,2), at timestamptz(0),
			parent int REFERENCES parents DEFERRABLE INITIALLY DEFERRED)`)
	key, value := r.schema(`id ["null","int"]`), r.schema("n long", "s string")
	price := r.schema(`price {"type":"bytes","logicalType":"decimal","precision":6,"scale":3}`)
	bad := []struct {
		key, value []byte
		cause      string
	}{
		{key(-1), value(13, ""), "relax the constraint"},
		{key(-1), value(1<<40, ""), "widen the column"},
		{key(-1), value(1, "four"), "widen the column"},
		{key(-1), value(1, "\x00"), "cannot hold a NUL"},
		{key(-1), price([]byte{11}), "would round"},
		{key(-1), r.schema(`at {"type":"long","logicalType":"timestamp-millis"}`)(1), "would round"},
		{key(-1), r.schema("parent int")(1), "strict_parent_fkey"},
		{key(-1), r.schema("n boolean", "unwanted int")(true, 1), "cannot hold exactly"},
		{key(-1), r.schema(strings.Repeat("x", 64) + " int")(1), "keeps only 63"},
		{key(-1), r.schema("xmin int")(1), "system column"},
		{key(nil), value(1, ""), "key is null"},
		{nil, value(1, ""), "no key"},
		{r.schema("other int")(1), value(1, ""), `its key is ("other")`},
		{key(-1), []byte(`{"n":1}`), "plain JSON"},
	}
	letters := int64(len(bad))
	for i, b := range bad {
		// A key of its own keeps a later record from replacing it unseen.
		if string(b.key) == string(key(-1)) {
			bad[i].key = key(-1 - i)
		}
		r.send(key(i), price([]byte{10}), bad[i].key, b.value)
		if i == 0 {
			_ = r.start().failure("offset 1 is refused", "strict_n_check", "Config.DeadLetterTopic")
			r.want("SELECT next_offset || '/' || (SELECT count(*) FROM strict) FROM weir_sink_progress", "0/0")
		}
	}

	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	s := r.start().drain()
	r.want("SELECT concat_ws('/', count(*), min(id), sum(price)) FROM strict", "14/0/0.14")
	r.want("SELECT count(*)::text FROM information_schema.columns WHERE table_name = 'strict'", "6")
	if got := s.Status().Tables[0]; got.Rows != letters || got.DeadLetters != letters {
		t.Errorf("the status is %+v, want %d rows and as many dead letters", got, letters)
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers...), kgo.ConsumeTopics(r.config.DeadLetterTopic))
	r.check(err)
	defer reader.Close()
	got := map[string]string{}
	for len(got) < len(bad) {
		for _, letter := range reader.PollFetches(t.Context()).Records() {
			headers := map[string]string{}
			for _, h := range letter.Headers {
				headers[h.Key] = string(h.Value)
			}
			got[headers["__streams.errors.offset"]] = string(letter.Key) + string(letter.Value) + headers["__streams.errors.message"]
		}
	}
	for i, b := range bad {
		if letter := got[fmt.Sprint(2*i+1)]; !strings.HasPrefix(letter, string(b.key)+string(b.value)) || !strings.Contains(letter, b.cause) {
			t.Errorf("letter %d is %q, want its record and %q", i, letter, b.cause)
		}
	}
}

func TestKafkaSinkErrorsNameAFixThatWorks(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	filled := func(t *testing.T, table string) (*sinkRig, func(int)) {
		r := newSinkRig(t, db, table, 1)
		r.config.DeadLetterTopic = r.kafka.Prefix + "dead" // none of these may drain the topic into it
		key := r.schema("id int")
		send := func(id int) { r.send(key(id), key(id)) }
		send(1)
		return r, send
	}

	t.Run("privileges and keys", func(t *testing.T) {
		db.Exec("CREATE ROLE clerk LOGIN PASSWORD '"+dbtest.Password+"'", "CREATE SCHEMA locked", "CREATE TABLE locked.t (id int)")
		r, _ := filled(t, "locked.t")
		r.options.DSN = strings.Replace(db.DSN, "postgres:"+dbtest.Password, "clerk:"+dbtest.Password, 1)
		s := r.start().obey("GRANT USAGE").obey("GRANT CREATE").obey("ADD PRIMARY KEY").obey("GRANT SELECT, INSERT").drain()
		r.send(r.schema("id int")(2), r.schema("more string")("x"))
		s.obey("ADD COLUMN").drain()
		r.want("SELECT t::text FROM locked.t ORDER BY id", "(1,)", "(2,x)")
	})

	t.Run("an unlogged table or partition, and an identity", func(t *testing.T) {
		db.Exec(`CREATE UNLOGGED TABLE "Fleeting" (id int PRIMARY KEY);
			CREATE TABLE parted (id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY) PARTITION BY HASH (id);
			CREATE UNLOGGED TABLE parted_all PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
		r, _ := filled(t, "Fleeting")
		r.start().obey("is unlogged").drain()
		r, _ = filled(t, "parted")
		r.send(r.schema("id int")(1), r.schema("n int")(7))
		r.start().obey("parted_all SET LOGGED").obey("BY DEFAULT").drain()
		r.want("SELECT parted::text FROM parted", "(1,7)")
	})

	t.Run("a wrong password, a missing schema and a view", func(t *testing.T) {
		r, _ := filled(t, "later.v")
		r.options.DSN = strings.Replace(db.DSN, dbtest.Password, dbtest.Password+"x", 1)
		_ = r.start().failure("check the DSN's user and password")
		r.options.DSN = db.DSN
		s := r.start().obey("CREATE SCHEMA").drain()
		s.stop()
		db.Exec("DROP TABLE later.v", "CREATE VIEW later.v AS SELECT 1 AS id")
		_ = r.start().failure("not a table")
	})

	t.Run("a table that is dropped or replaced", func(t *testing.T) {
		r, send := filled(t, "gone")
		s := r.start().drain()
		db.Exec("DROP TABLE gone")
		send(2)
		s = s.obey("dropped or replaced").drain()
		r.want("SELECT id::text FROM gone ORDER BY id", "1", "2")

		db.Exec("ALTER TABLE gone RENAME TO former", "CREATE TABLE gone (id int PRIMARY KEY)", "INSERT INTO gone TABLE former")
		send(3)
		err := s.failure("dropped or replaced")
		if !errors.Is(err, streams.ErrDataLoss) {
			t.Errorf("%v is not ErrDataLoss", err)
		}
		db.Exec(strings.Split(err.Error(), "\n  ")[2])
		r.start().drain()
		r.want("SELECT id::text FROM gone ORDER BY id", "1", "2", "3")
		r.want("SELECT count(*)::text FROM weir_sink_progress WHERE table_name = 'gone' AND (refill OR refill_until > 0)", "0")
	})

	t.Run("a sink of the same id that writes to another database", func(t *testing.T) {
		r, _ := filled(t, "twice")
		first := r.start().drain()
		db.Exec("CREATE DATABASE second")
		r.options.DSN = strings.Replace(db.DSN, "/postgres?", "/second?", 1)
		_ = r.start().failure("another database or table", "choose a new AppID")
		first.stop()
		s := r.start()
		s.until("it has the whole topic", func() bool { return s.Status().Tables[0].Rows == 1 })
	})

	t.Run("progress that is of something else", func(t *testing.T) {
		r, send := filled(t, "mine")
		r.start().drain().stop()
		r.options.Table = "other"
		_ = r.start().failure(`to table "public"."mine"`, "another Config.AppID")
		r.options.Table = "mine"

		db.Exec("UPDATE weir_sink_progress SET format = 3")
		_ = r.start().failure("in format 3", "upgrade weir")
		db.Exec("UPDATE weir_sink_progress SET format = 2")

		send(2)
		send(3)
		r.deleteRecordsBefore(2)
		if err := r.start().failure(); !errors.Is(err, streams.ErrDataLoss) {
			t.Errorf("unread records are gone, and the sink stops with %v", err)
		}

		r.kafka.DeleteTopic(t, r.options.Topic)
		r.kafka.CreateTopic(t, r.options.Topic, 1)
		_ = r.start().failure("was replaced since", "To start over")
	})
}

func TestKafkaSinkRefusesAServerOlderThan14(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t, "search_path='public, pg_catalog'")
	poseAs := func(version string) {
		db.Exec(`CREATE OR REPLACE FUNCTION public.current_setting(name text) RETURNS text LANGUAGE sql
			AS $$SELECT CASE name WHEN 'server_version_num' THEN '` + version + `' ELSE pg_catalog.current_setting(name) END$$`)
	}
	r := newSinkRig(t, db, "t", 1)
	r.send(r.schema("id int")(1), r.schema("n int")(2))
	poseAs("130023")
	_ = r.start().failure("PostgreSQL 13", "14 or later", "upgrade the server")
	r.want("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
	poseAs("140000")
	r.start().drain()
	r.want("SELECT t::text FROM t", "(1,2)")
}

func TestKafkaSinkIsNotFollowingOnceItHasStopped(t *testing.T) {
	t.Parallel()
	s := newSinkRig(t, dbtest.NewPostgres(t), "t", 1).start().reaches(connect.Following)
	s.stop()
	if status := s.Status(); status.Tables[0].State == connect.Following {
		t.Errorf("it is %+v", status)
	}
}
