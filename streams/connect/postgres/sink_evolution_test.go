//go:build integration

package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams/connect"
)

// sendAt is send for records with a timestamp, some time before now.
func (r *sinkRig) sendAt(ago time.Duration, parts ...[]byte) {
	r.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(parts, 2) {
		records = append(records, &kgo.Record{Topic: r.options.Topic, Key: pair[0], Value: pair[1], Timestamp: time.Now().Add(-ago)})
	}
	r.check(r.kafka.Client.ProduceSync(r.Context(), records...).FirstErr())
}

// await waits until a query's one column of text is as wanted.
func (s *sinkRun) await(query string, want ...string) *sinkRun {
	s.rig.Helper()
	var got []string
	defer func() {
		if !slices.Equal(got, want) {
			s.rig.Logf("%s\ngives %q,\n want %q", query, got, want)
		}
	}()
	return s.until("the table is as it should be", func() bool {
		got = s.rig.db.Texts(query)
		return slices.Equal(got, want)
	})
}

func typesOf(table string) string {
	return "SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '" + table + "'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
}

func aliased(name, kind string, aliases ...string) string {
	return fmt.Sprintf(`{"name":%q,"type":%q,"aliases":["%s"]}`, name, kind, strings.Join(aliases, `","`))
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

const (
	avroDate      = `{"type":"int","logicalType":"date"}`
	avroLocalTime = `{"type":"long","logicalType":"local-timestamp-micros"}`
)

func TestKafkaSinkFollowsAliasesAndDefaults(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)

	t.Run("in rows from before and in old records that come after", func(t *testing.T) {
		r := newSinkRig(t, db, "people", 2)
		home := func(fields string) string { return `home {"type":"record","name":"Home","fields":[` + fields + `]}` }
		key, old := r.schema("id int"), r.schema("name string", home(`{"name":"town","type":"string"}`))
		next := r.schema(aliased("full_name", "string", "name"), `{"name":"tier","type":["string","null"],"default":"it's \\ \n"}`,
			`{"name":"tags","type":{"type":"array","items":"int"},"default":[1]}`, home(aliased("city", "string", "town")+`,{"name":"floor","type":"int","default":0}`))
		r.send(key(1), old("Ann", map[string]any{"town": "Ayr"}))
		s := r.start().drain()
		r.send(key(2), next("Bo", nil, []int{}, map[string]any{"city": "Bath", "floor": 2}))
		s.drain().stop()
		r.send(key(3), old("Cy", map[string]any{"town": "Cork"}))
		r.start().drain()
		r.want("SELECT to_jsonb(people)::text FROM people ORDER BY id",
			`{"id": 1, "home": {"town": "Ayr"}, "tags": [1], "tier": "it's \\ \n", "full_name": "Ann"}`,
			`{"id": 2, "home": {"city": "Bath", "floor": 2}, "tags": [], "tier": null, "full_name": "Bo"}`,
			`{"id": 3, "home": {"city": "Cork", "floor": 0}, "tags": [1], "tier": "it's \\ \n", "full_name": "Cy"}`)
	})

	t.Run("a renamed key, and its tombstones", func(t *testing.T) {
		r := newSinkRig(t, db, "keyed", 1)
		key, old, next := r.schema("id long"), r.schema("id int", "n int"), r.schema(aliased("number", "int", "id"), "n int")
		r.send(key(1), old(1, 1), key(2), old(2, 2))
		s := r.start().drain()
		r.send(key(3), next(3, 3))
		s.drain().stop()
		r.send(key(1), nil, key(4), old(4, 4))
		r.start().drain()
		r.want("SELECT number || '=' || n FROM keyed ORDER BY 1", "2=2", "3=3", "4=4")
		r.want(typesOf("keyed"), "number bigint", "n integer")
	})

	t.Run("a name that comes back with its schema", func(t *testing.T) {
		r := newSinkRig(t, db, "fickle", 1)
		key, a, b, back := r.schema("id int"), r.schema("a int"), r.schema(aliased("b", "int", "a")), r.schema(aliased("a", "int", "b"))
		s := r.start()
		for i, step := range []struct {
			value func(...any) []byte
			ago   int // minutes
			name  string
		}{{a, 4, "a"}, {b, 3, "b"}, {back, 2, "a"}, {b, 1, "b"}, {back, 2, "b"}, {a, 0, "b"}} {
			r.sendAt(time.Duration(step.ago)*time.Minute, key(i), step.value(i))
			s.drain()
			r.want(typesOf("fickle"), "id integer", step.name+" integer")
		}
		r.want("SELECT count(*)::text FROM fickle WHERE b = id", "6")
	})

	t.Run("a dropped field, and another that takes its name", func(t *testing.T) {
		r := newSinkRig(t, db, "heirs", 1)
		key, both, one, heir := r.schema("id int"), r.schema("a int", "b boolean"), r.schema("a int"), r.schema(aliased("b", "int", "a"))
		r.send(key(1), both(1, true))
		s := r.start().drain()
		r.send(key(1), one(1))
		s.drain()
		r.want("SELECT heirs::text FROM heirs", "(1,1,)")
		r.send(key(2), heir(2))
		s.await("SELECT heirs::text FROM heirs ORDER BY id", "(1,,1)", "(2,,2)").await(typesOf("heirs"), "id integer", "a integer", "b integer")
	})

	t.Run("a key that takes a dropped field's name", func(t *testing.T) {
		db.Exec("CREATE TABLE usurped_own (id int PRIMARY KEY, code text)")
		for _, table := range []string{"usurped", "usurped_own"} {
			r := newSinkRig(t, db, table, 1)
			key, old, next := r.schema("id int"), r.schema("id int", "code string"), r.schema(aliased("code", "int", "id"))
			r.send(key(1), old(1, "x"))
			s := r.start().drain()
			r.send(key(2), next(2), key(3), old(3, "y"))
			if table == "usurped_own" {
				s = s.obey("DROP COLUMN")
			}
			s.drain()
			r.want("SELECT to_jsonb(t)::text FROM "+table+" t ORDER BY code", `{"code": 1}`, `{"code": 2}`, `{"code": 3}`)
		}
	})

	t.Run("other key fields need another table", func(t *testing.T) {
		r := newSinkRig(t, db, "single", 1)
		old, next, value := r.schema("id int"), r.schema("id int", "shop int"), r.schema("n int")
		r.send(old(1), value(1), old(1), nil, next(1, 1), value(2))
		_ = r.start().failure("create another table with the record's key", "dead-letter topic")
		db.Exec("CREATE TABLE paired (id int, shop int, PRIMARY KEY (id, shop))")
		r.config.AppID, r.options.Table, r.config.DeadLetterTopic = r.config.AppID+"2", "paired", r.kafka.Prefix+"dead"
		r.start().drain()
		r.want("SELECT paired::text FROM paired", "(1,1,2)")
	})

	t.Run("a schema that the table refuses changes nothing", func(t *testing.T) {
		r := newSinkRig(t, db, "picky", 1)
		r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
		key, good, bad := r.schema("id int"), r.schema("a int"), r.schema(aliased("b", "int", "a"), `{"name":"xmin","type":"int","default":1}`)
		r.send(key(1), good(1))
		s := r.start().drain()
		r.send(key(2), bad(2, 2), key(3), good(3))
		s.drain()
		r.want("SELECT id || '=' || a FROM picky ORDER BY id", "1=1", "3=3")
	})

	t.Run("in the table of a role that does not own it", func(t *testing.T) {
		db.Exec("CREATE ROLE guest LOGIN PASSWORD '"+dbtest.Password+"'", "CREATE SCHEMA lent AUTHORIZATION guest",
			"CREATE TABLE lent.t (id int PRIMARY KEY, a int, early int)", "GRANT ALL ON lent.t TO guest")
		r := newSinkRig(t, db, "lent.t", 1)
		r.options.DSN = strings.Replace(db.DSN, "postgres:"+dbtest.Password, "guest:"+dbtest.Password, 1)
		key := r.schema("id int")
		r.send(key(1), r.schema("a int")(1))
		s := r.start().drain()
		r.send(key(2), r.schema(aliased("b", "int", "a"), `{"name":"early","type":"int","default":5}`, `{"name":"late","type":"int","default":6}`)(2, 2, 2))
		s.obey("RENAME COLUMN").obey("ADD COLUMN").drain()
		r.want("SELECT concat_ws('/', id, b, early, late) FROM lent.t ORDER BY id", "1/1/5/6", "2/2/2/2")
	})
}

func TestKafkaSinkColumnsFollowTheirFieldsTypes(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t, "timezone='Asia/Tokyo'")

	t.Run("with two instances and old records that come late", func(t *testing.T) {
		cases := []struct {
			from, to       string
			old, next      any
			kept           string // the old value, in the column while it holds both
			declared, text string
		}{
			{`"int"`, `"long"`, 1, 1 << 40, "1", "bigint", "1099511627776"},
			{`"float"`, `"double"`, float32(0.5), 0.1, "0.5", "double precision", "0.1"},
			{decimal(10, 2), decimal(12, 4), []byte{15}, []byte{15}, "0.1500", "numeric(12,4)", "0.0015"},
			{decimal(12, 4), decimal(12, 2), []byte{15}, []byte{15}, "0.0015", "numeric(12,2)", "0.15"},
			{`"long"`, decimal(5, 1), 1 << 40, []byte{15}, "1099511627776.0", "numeric(5,1)", "1.5"},
			{decimal(10, 2), `{"type":"string","sqlType":"numeric"}`, []byte{15}, "NaN", "0.15", "numeric", "NaN"},
			{`"double"`, `"long"`, 0.30000000000000004, 7, "0.30000000000000004", "bigint", "7"},
			{avroDate, avroLocalTime, 1, 1, "1970-01-02 00:00:00", "timestamp without time zone", "1970-01-01 00:00:00.000001"},
			{avroLocalTime, avroDate, 1, 1, "1970-01-01 00:00:00.000001", "date", "1970-01-02"},
			{`"int"`, `"string"`, 1, "one", "1", "text", "one"},
			{`"string"`, `"int"`, "007", 7, "007", "integer", "7"},
			{`"boolean"`, `"double"`, true, 1e21, "true", "double precision", "1e+21"},
			{`"long"`, avroLocalTime, 5, 1_500_000, "5", "timestamp without time zone", "1970-01-01 00:00:01.5"},
			{`{"type":"array","items":"int"}`, `"string"`, []int{1}, "no JSON", "[1]", "text", "no JSON"},
			{`"string"`, `{"type":"array","items":"int"}`, "no JSON", []int{1, 2}, "no JSON", "jsonb", "[1, 2]"},
		}
		var (
			from, to, columns, kept, texts []string
			old, next                      []any
			types                          = []string{"id integer"}
		)
		for i, c := range cases {
			name := fmt.Sprint("c", i)
			from, to = append(from, fmt.Sprintf(`%s ["null",%s]`, name, c.from)), append(to, fmt.Sprintf(`%s ["null",%s]`, name, c.to))
			old, next, columns = append(old, c.old), append(next, c.next), append(columns, name)
			kept, texts, types = append(kept, c.kept), append(texts, c.text), append(types, name+" "+c.declared)
		}
		r := newSinkRig(t, db, "retyped", 4)
		r.config.ClientOptions = []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)}
		key, before, after := r.schema("id int"), r.schema(from...)(old...), r.schema(to...)(next...)
		write := func(first, end int, value []byte, ago time.Duration) {
			var parts [][]byte
			for id := first; id < end; id++ {
				parts = append(parts, key(id), value)
			}
			r.sendAt(ago, parts...)
		}
		distinct := "SELECT DISTINCT concat_ws('|', " + strings.Join(columns, ", ") + ") FROM retyped"
		first, second := r.start(), r.start()
		first.until("both are members", func() bool { return r.stable(2) })
		write(0, 20, before, time.Minute)
		first.drain()
		write(20, 40, after, 0)
		first.drain()
		write(40, 60, before, time.Minute)
		first.drain()
		r.want(distinct+" WHERE id NOT BETWEEN 20 AND 39", strings.Join(kept, "|"))
		write(0, 60, after, 0)
		first.drain().await(typesOf("retyped"), types...)
		r.want(distinct, strings.Join(texts, "|"))
		if said := first.logged() + second.logged(); strings.Contains(said, "WARN") || second.ended() {
			t.Errorf("they got in each other's way: %s", said)
		}
	})

	t.Run("writers of int and of long side by side", func(t *testing.T) {
		r := newSinkRig(t, db, "rolling", 1)
		key, old, next := r.schema("id int"), r.schema("n int", "witness int"), r.schema("n long", "witness string")
		r.send(key(1), next(1, "1"), key(2), old(2, 2))
		r.start().drain().await(typesOf("rolling"), "id integer", "n bigint", "witness integer")
	})

	t.Run("a user's own type stays, and the statement widens it", func(t *testing.T) {
		db.Exec("CREATE TABLE theirs (id int PRIMARY KEY, n int, price numeric(4,2), code varchar(2), day date, flag boolean)")
		r := newSinkRig(t, db, "theirs", 1)
		key := r.schema("id int")
		r.send(key(1), r.schema("n int", "price "+decimal(4, 2), "code string", "day "+avroDate, "flag boolean", "made int")(1, []byte{15}, "ab", 1, true, 1))
		r.start().drain().stop()
		db.Exec("ALTER TABLE theirs ALTER made TYPE smallint")
		r.send(key(2), r.schema("n long", "price "+decimal(5, 4), "code string", "day "+avroLocalTime, "flag int", "made int")(1<<40, []byte{15}, "abc", 1, 2, 1<<20))
		r.start().obey(`"day" TYPE timestamp`).obey(`"flag" TYPE text`).obey(`"n" TYPE bigint`, "numeric(6,4)", `"code" TYPE text`, `"made" TYPE integer`).drain()
		r.want("SELECT theirs::text FROM theirs ORDER BY id", `(1,1,0.1500,ab,"1970-01-02 00:00:00",true,1)`, `(2,1099511627776,0.0015,abc,"1970-01-01 00:00:00.000001",2,1048576)`)
	})

	t.Run("a column that is handed to the sink", func(t *testing.T) {
		db.Exec("CREATE TABLE handed (id int PRIMARY KEY, n int)", "COMMENT ON COLUMN handed.n IS 'weir: follows its field; made as integer'")
		r := newSinkRig(t, db, "handed", 1)
		r.send(r.schema("id int")(1), r.schema("n long")(1))
		r.start().drain()
		r.want(typesOf("handed"), "id integer", "n bigint")
	})

	t.Run("a view in the way", func(t *testing.T) {
		r := newSinkRig(t, db, "viewed", 1)
		key := r.schema("id int")
		r.send(key(1), r.schema("n int")(1))
		s := r.start().drain()
		db.Exec("CREATE VIEW onlooker AS SELECT n FROM viewed")
		r.send(key(2), r.schema("n long")(1<<40))
		_ = s.failure("onlooker", "Drop what depends")
		db.Exec("DROP VIEW onlooker")
		r.start().drain()
		r.want("SELECT sum(n)::text FROM viewed", "1099511627777")
	})
}

func TestKafkaSinkBacksOffFromANarrowingThatAViewBlocks(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t, "log_statement=all")
	r := newSinkRig(t, db, "viewed", 1)
	key, next := r.schema("id int"), r.schema("n int")
	r.sendAt(time.Minute, key(1), r.schema("n string")("1"))
	s := r.start().drain()
	db.Exec("CREATE VIEW onlooker AS SELECT n FROM viewed")
	r.send(key(1), next(1))
	s.until("it has told of the view", func() bool { return strings.Contains(s.logged(), "onlooker") })

	audits := func() int { return strings.Count(db.Log(), "pg_stat_get_tuples_inserted") }
	before := audits()
	r.send(key(2), next(2))
	s.drain().until("a whole audit has passed", func() bool { return audits() >= before+2 })
	if tries := strings.Count(db.Log(), "ERROR:  cannot alter type"); tries != 1 || s.Status().Tables[0].State != connect.Following {
		t.Errorf("it has tried %d times, and is %+v", tries, s.Status())
	}
	r.want("SELECT n FROM onlooker ORDER BY 1", "1", "2")

	s.stop()
	db.Exec("DROP VIEW onlooker")
	r.start().await(typesOf("viewed"), "id integer", "n integer")
}

func (r *sinkRig) stable(members int) bool {
	groups, _ := r.kafka.Admin.DescribeGroups(r.Context(), r.config.AppID) // the group may not exist yet
	return groups[r.config.AppID].State == "Stable" && len(groups[r.config.AppID].Members) == members
}
