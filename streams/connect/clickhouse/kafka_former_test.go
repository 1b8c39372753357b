//go:build integration && unix

package clickhouse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// All the cases are columns of one table in each mode. The row with each id is written under the version of that number.
func TestKafkaColumnWhoseFieldHasChangedIsCompared(t *testing.T) {
	t.Parallel()
	type version struct {
		field string // or "" if the schema lacks it
		value any
	}
	mapOf := func(values string) string { return `{"type":"map","values":` + values + `}` }
	seven, word, at := version{long + orElse("7"), 8}, version{text, "one"}, time.UnixMilli(1_700_000_000_500)
	pair := func(name string) version {
		return version{record(name, "a", integer, "b", array(text)) + orElse(`{"f0":1,"f1":["it's"]}`), of(0, []any{})}
	}
	cases := []struct {
		name     string
		versions []version // the last one stays
		id       int
		set      string
	}{
		{"added", []version{{}, seven}, 1, "9"},
		{"zero_nulled", []version{{nullable(integer), 0}, {nullable(long), 1}}, 0, "NULL"},
		{"item_nulled", []version{{array(nullable(integer)), []any{0}}, {array(nullable(long)), []any{}}}, 0, "[NULL]"},
		{"text_nulled", []version{{nullable(integer), 0}, word}, 0, "NULL"},
		{"default", []version{{}, seven}, 0, "9"},
		{"default_zeroed", []version{{}, seven}, 0, "0"},
		{"default_nested", []version{{}, pair("p1")}, 0, "(2, [])"},
		{"default_widened", []version{{}, {`"float"` + orElse("0.1"), float32(1)}, {`"double"` + orElse("0.2"), 1.0}}, 0, "9"},
		{"default_dropped", []version{{}, seven, {}}, 2, "9"},
		{"array", []version{{array(nullable(text)), []any{"it's \"a\"\\\n\x01", nil, "null", ""}}, word}, 0, "'[]'"},
		{"null_array", []version{{nullable(array(integer)), nil}, {nullable(text), nil}}, 0, "'[1]'"},
		{"times", []version{{array(logical("long", "timestamp-micros")), []any{at, at.Truncate(time.Second)}}, word}, 0, "'[]'"},
		{"map", []version{{mapOf(decimal(9, 2)), fields{"k": number("1.50")}}, word}, 0, `'{"k":1.6}'`},

		{"record", []version{
			{record("r1", "a", integer, "b", text), of(1, "x")},
			{record("r1", "c", text+orElse(`"kg"`), "z", long+was("a"), "d", `"bytes"`), of("g", 2, []byte{255})},
			word,
		}, 0, `'(2,\'x\',\'kg\',NULL)'`},
		{"rounded", []version{{long, int64(1)<<53 + 1}, {`"double"`, 0.1}, word}, 0, "'1'"},
		{"floats", []version{{array(`"float"`), []any{float32(0.1)}}, {array(`"double"`), []any{0.1}}, word}, 0, "'[0.2]'"},
		{"inner", []version{
			{array(record("r2", "a", mapOf(array(`"bytes"`)))), []any{of(fields{"k": []any{[]byte("'\xff")}})}},
			{array(record("r2", "a", text)), []any{of("one")}},
			word,
		}, 0, "'[]'"},
		{"absent", []version{{}, {array(integer), []any{1}}, word}, 0, "'[1]'"},
		{"nested_default_grown", []version{{}, pair("p2"), {record("p2", "a", long, "b", array(text), "c", integer+orElse("5")) + orElse(`{"f0":2,"f1":[],"f2":6}`), of(0, []any{}, 0)}}, 0, "(3, [], 5)"},
		{"nested_default_retyped", []version{{}, pair("p3"), word}, 0, "'(2,[])'"},
	}
	const versions = 3
	s := newScene(t, 1)
	log, mirror := s.fork("log", clickhouse.Append), s.fork("mirror", clickhouse.Mirror)
	key := s.encoder("id", long)
	var values [][]byte
	for id := range versions {
		var schema []string
		var row []any
		for _, c := range cases {
			if v := c.versions[min(id, len(c.versions)-1)]; v.field != "" {
				schema, row = append(schema, c.name, v.field), append(row, v.value)
			}
		}
		values = append(values, s.encoder(schema...)(row...))
	}
	sinks := []*running{log.start(), mirror.start()}
	for id, value := range values {
		for _, sink := range sinks {
			sink.scene.produce(key(id), value)
		}
		for _, sink := range sinks {
			sink.catchUp()
		}
	}
	for _, sink := range sinks {
		sink.scene.produce(key(versions), values[0], key(versions+1), nil)
		sink.catchUp().cleanUp()
	}
	for _, sink := range compared(sinks...) {
		if strings.Contains(sink.log.String(), "differs from topic") {
			t.Fatalf("%s has raised an alarm", sink.scene.options.Table)
		}
	}

	// Each edit is found in the rows as the retypes have left them.
	for _, each := range []*scene{log, mirror} {
		table := each.options.Table
		s.db.Exec("CREATE TABLE before_"+table+" AS "+table, "ALTER TABLE before_"+table+" REPLACE PARTITION tuple() FROM "+table)
		for _, c := range cases {
			if each == mirror && c.name != "record" && c.name != "nested_default_retyped" { // the modes share the hashes
				continue
			}
			s.db.Exec(fmt.Sprintf("ALTER TABLE %s UPDATE `%s` = %s WHERE id = %d SETTINGS mutations_sync = 1", table, c.name, c.set, c.id))
			if offset := each.firstDifference(); offset != int64(c.id) {
				t.Errorf("the edit of %s in %s is found at offset %d, want %d", c.name, table, offset, c.id)
			}
			s.db.Exec("ALTER TABLE " + table + " REPLACE PARTITION tuple() FROM before_" + table)
		}
		s.db.Exec("ALTER TABLE " + table + " UPDATE record = 'x', nested_default_grown = (9, [], 9) WHERE id = 0 SETTINGS mutations_sync = 1")
	}
	stopping, replaying := log.start(), mirror.start()
	s.db.Exec(stopping.fails("have been changed", "first at offset 0").advice())
	const edited = "SELECT record, nested_default_grown FROM %s WHERE id = 0"
	sinks = []*running{log.start().shows(fmt.Sprintf(edited, "log"), `{"a":1,"b":"x"}	(2,[],6)`), replaying.shows(fmt.Sprintf(edited, "mirror FINAL"), `{"a":1,"b":"x"}	(2,[],6)`)}
	compared(sinks...)
}

// firstDifference makes one pass over the first partition, and returns an offset or -1.
func (s *scene) firstDifference() int64 {
	s.t.Helper()
	sink, err := clickhouse.NewSink(s.config, s.options)
	if err != nil {
		s.t.Fatal(err)
	}
	commit := s.committed()[0]
	offset, err := sink.FirstDifference(s.t.Context(), commit.At, commit.Metadata)
	if err != nil {
		s.t.Fatal(err)
	}
	return offset
}

func TestKafkaRowOfARecordThatTheTableWouldNowRefuseIsCompared(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1, writer)
	s.db.Exec("CREATE TABLE blind (id Int64, n String, large Int64) ENGINE = MergeTree ORDER BY id" + remembers)
	log, mirror, blind := s.fork("log", clickhouse.Append), s.fork("mirror", clickhouse.Mirror), s.fork("blind", clickhouse.Append)
	blind.options.DSN = s.db.DSNOf("writer")
	key, row := s.encoder("id", long), s.encoder("n", text, "large", long)
	start := func(scenes ...*scene) (sinks []*running) {
		for _, each := range scenes {
			sinks = append(sinks, each.start())
		}
		return sinks
	}
	for _, each := range []*scene{log, mirror, blind} {
		each.produce(key(0), row("12", 1), key(1), row("13", int64(1)<<40))
	}
	mirror.produce(key(2), row("14", int64(1)<<40), key(2), row("14", 2))
	for _, sink := range start(log, mirror, blind) {
		s.db.Exec("ALTER TABLE " + sink.catchUp().scene.options.Table + " MODIFY COLUMN n Int32")
		sink.cleanUp()
		if log := compared(sink)[0].log.String(); strings.Contains(log, "differs from topic") {
			t.Errorf("a cast that has kept the values has raised an alarm:\n%s", log)
		}
	}

	// An Int32 takes no text, so no row can be written again until the column is a String.
	for _, table := range []string{"log", "mirror", "blind"} {
		s.db.Exec("ALTER TABLE " + table + " UPDATE n = 99 WHERE id = 1 SETTINGS mutations_sync = 1")
	}
	sinks := start(log, mirror, blind)
	s.db.Exec(sinks[0].fails("have been changed", "first at offset 1").advice())
	sinks[2].fails("does not show which offsets it has")
	for _, sink := range []*running{log.start(), sinks[1]} {
		s.db.Exec(sink.fails("a Int32 cannot hold a string").advice())
		sink.cleanUp()
	}
	sinks = start(log, mirror)
	sinks[0].shows("SELECT n FROM log WHERE id = 1", "13").catchUp().stop()
	sinks[1].shows("SELECT n FROM mirror FINAL WHERE id = 1", "13").catchUp().stop()

	// The server's cast wraps one value. In the mirror it also wraps one that a later record has replaced.
	for i, each := range []*scene{log, mirror} {
		s.db.Exec("ALTER TABLE " + each.options.Table + " MODIFY COLUMN large Int32")
		sinks[i].cleanUp()
		if offset := each.firstDifference(); offset != 1 {
			t.Errorf("the wrapped value in %s is found at offset %d", each.options.Table, offset)
		}
	}
	mirror.produce(key(1), row("13", 3))
	sink := mirror.start().shows("SELECT large FROM mirror FINAL ORDER BY id", "1", "3", "2")
	compared(sink.catchUp())
}
