//go:build integration

package postgres

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
)

// In these statements @ stands for the table's name. Each table starts with the rows 1 to 20.
const (
	plainTable       = "CREATE TABLE @ (id int PRIMARY KEY, n int, note text)"
	partitionedTable = plainTable + " PARTITION BY RANGE (id); " +
		"CREATE TABLE @_low PARTITION OF @ FOR VALUES FROM (1) TO (6); CREATE TABLE @_high PARTITION OF @ FOR VALUES FROM (6) TO (100)"
	enumTable = "CREATE TYPE @_mood AS ENUM ('odd', 'even'); CREATE TABLE @ (id int PRIMARY KEY, n int, note @_mood)"
	fillTable = "INSERT INTO @ SELECT n, n FROM generate_series(1, 20) n; UPDATE @ SET note = 'odd' WHERE id % 2 = 1"
)

// statementCases each give the statements, which run one transaction after another, and how many
// records they may cost at most: a row that reads the same afterwards is not sent again.
var statementCases = map[string]struct {
	create, run string
	records     int
	query       string // what the topic must equal, if not the table
}{
	"truncated":         {plainTable, "TRUNCATE @", 20, ""},
	"refilled":          {plainTable, "TRUNCATE @; " + fillTable + "; DELETE FROM @ WHERE id = 20", 1, ""},
	"vacuumed":          {plainTable, "VACUUM FULL @", 0, ""},
	"partition_dropped": {partitionedTable, "DROP TABLE @_low", 5, ""},
	"partition_emptied": {partitionedTable, "TRUNCATE @_low", 5, ""},
	"detached":          {partitionedTable, "ALTER TABLE @ DETACH PARTITION @_low", 5, ""},
	"detached_gently":   {partitionedTable, "ALTER TABLE @ DETACH PARTITION @_low CONCURRENTLY", 5, ""},
	"attached": {partitionedTable, "CREATE TABLE @_new (LIKE @ INCLUDING ALL); INSERT INTO @_new VALUES (100, 1)\n" +
		"ALTER TABLE @ ATTACH PARTITION @_new FOR VALUES FROM (100) TO (200)", 1, ""},
	"attached_again": {partitionedTable, "ALTER TABLE @ DETACH PARTITION @_low; UPDATE @_low SET n = 0 WHERE id = 1; " +
		"ALTER TABLE @ ATTACH PARTITION @_low FOR VALUES FROM (1) TO (6)", 1, ""},
	"came_and_went":        {partitionedTable, "CREATE TABLE @_new PARTITION OF @ DEFAULT\nINSERT INTO @ VALUES (100, 1)\nDROP TABLE @_new", 2, ""},
	"came_and_lost":        {partitionedTable, "CREATE TABLE @_new PARTITION OF @ DEFAULT\nINSERT INTO @ VALUES (100, 1)\nTRUNCATE @_new", 2, ""},
	"lost_beside_a_column": {partitionedTable, "ALTER TABLE @ ADD extra int\nCREATE TABLE @_new PARTITION OF @ DEFAULT\nINSERT INTO @ VALUES (100, 1)\nTRUNCATE @_new", 2, ""},
	"behind_a_view":        {plainTable, "ALTER TABLE @ RENAME TO @_now; CREATE VIEW @ AS TABLE @_now\nDELETE FROM @ WHERE id = 1", 1, ""},
	"first_primary_key":    {"CREATE TABLE @ (id int NOT NULL UNIQUE, n int, note text)", "ALTER TABLE @ ADD code serial PRIMARY KEY\nDELETE FROM @ WHERE id = 1", 41, ""},
	"defaulted":            {plainTable, "ALTER TABLE @ ADD extra int DEFAULT 7", 20, ""},
	"defaulted_parts":      {partitionedTable, "ALTER TABLE @ ADD extra int DEFAULT 7", 20, ""},
	"numbered":             {plainTable, "ALTER TABLE @ ADD extra serial", 20, ""},
	"first_text": {
		"CREATE TABLE @ (id int PRIMARY KEY, n int, note varchar(3))",
		"ALTER TABLE @ ADD body text; UPDATE @ SET body = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n) WHERE id = 1; UPDATE @ SET n = 0 WHERE id = 1", 2, "",
	},
	"dropped":        {plainTable, "ALTER TABLE @ DROP note", 10, ""},
	"dropped_again":  {plainTable, "ALTER TABLE @ ADD extra int\nUPDATE @ SET extra = 1 WHERE id = 1\nALTER TABLE @ DROP extra", 2, ""},
	"column_anew":    {plainTable, "ALTER TABLE @ DROP note, ADD note text", 10, ""},
	"recomputed":     {plainTable, "ALTER TABLE @ ALTER n TYPE int USING least(n, 18)", 2, ""},
	"retyped":        {plainTable, "ALTER TABLE @ ALTER n TYPE text USING 'n' || n", 20, ""},
	"widened":        {plainTable, "ALTER TABLE @ ALTER n TYPE bigint, ALTER id TYPE bigint", 20, ""},
	"renamed":        {plainTable, "ALTER TABLE @ RENAME note TO remark", 10, ""},
	"renamed_back":   {plainTable, "ALTER TABLE @ RENAME n TO m\nUPDATE @ SET m = 0 WHERE id = 1\nALTER TABLE @ RENAME m TO n", 41, ""},
	"swapped":        {plainTable, "ALTER TABLE @ RENAME n TO x; ALTER TABLE @ RENAME note TO n; ALTER TABLE @ RENAME x TO note", 20, ""},
	"key_renamed":    {plainTable, "ALTER TABLE @ RENAME id TO code\nDELETE FROM @ WHERE code = 1", 21, ""},
	"new_key":        {plainTable, "ALTER TABLE @ DROP CONSTRAINT @_pkey, ADD PRIMARY KEY (n, id)\nUPDATE @ SET n = 0 WHERE id = 1", 42, ""},
	"key_retyped":    {plainTable, "ALTER TABLE @ ALTER id TYPE text", 40, ""},
	"label_renamed":  {enumTable, "ALTER TYPE @_mood RENAME VALUE 'odd' TO 'strange'", 10, ""},
	"label_mistyped": {enumTable, "ALTER TYPE @_mood ADD VALUE 'nwe'\nUPDATE @ SET note = 'nwe' WHERE id = 1\nALTER TYPE @_mood RENAME VALUE 'nwe' TO 'new'", 2, ""},
	"made_again":     {plainTable, "DROP TABLE @\n" + plainTable + "; " + fillTable + "; DELETE FROM @ WHERE id > 18", 2, ""},
	"replaced": {plainTable, "CREATE TABLE @_new (LIKE @ INCLUDING ALL); INSERT INTO @_new SELECT * FROM @ WHERE id > 1; " +
		"ALTER TABLE @ RENAME TO @_old; ALTER TABLE @_new RENAME TO @\nDELETE FROM @ WHERE id = 2", 2, ""},
	"table_renamed": {plainTable, "ALTER TABLE @ RENAME TO @_now\nDELETE FROM @_now WHERE id = 1", 1, "TABLE @_now"},
	"unpublished":   {plainTable, "ALTER PUBLICATION # DROP TABLE @\nDELETE FROM @ WHERE id = 1", 1, ""},
}

func TestKafkaATopicEqualsItsTableAfterAnyStatement(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		// Each case has a table whose statements the source watches, and one that has them while it is stopped.
		all := map[string]string{}
		spell := func(table, sql string) string {
			return strings.NewReplacer("@", table, "#", slotName(r.config.AppID)).Replace(sql)
		}
		for name, c := range statementCases {
			if strings.HasSuffix(c.run, "CONCURRENTLY") && r.holds("current_setting('server_version_num')::int < 140000") {
				continue
			}
			for _, table := range []string{name, "unseen_" + name} {
				all[table] = name
				r.Exec(spell(table, c.create+"; "+fillTable))
			}
		}
		options := SourceOptions{Tables: slices.Sorted(maps.Keys(all)), Partitions: 1}
		s := r.start(options)
		for _, table := range options.Tables {
			s.delivered(table, 20)
		}
		for _, unseen := range []bool{false, true} {
			tables := slices.DeleteFunc(slices.Clone(options.Tables), func(table string) bool { return strings.HasPrefix(table, "unseen_") != unseen })
			if unseen {
				s.stop()
			}
			for _, table := range tables {
				r.Exec(strings.Split(spell(table, statementCases[all[table]].run), "\n")...)
			}
			if unseen {
				s = r.start(options)
			}
			// What comes and goes would otherwise pass for equal before it has come.
			lsn := r.Texts("SELECT pg_current_wal_lsn()")[0]
			s.until("the backlog is delivered", func() bool { return r.holds("confirmed_flush_lsn >= '" + lsn + "' FROM pg_replication_slots") })
			for _, table := range tables {
				c := statementCases[all[table]]
				if c.records == 0 {
					s.reloaded(table, 1)
				}
				r.wantEqualTo(s, table, spell(table, cmp.Or(c.query, "TABLE @")))
				if sent := len(r.records(table)) - 20; sent > c.records {
					t.Errorf("%s has cost %d records, want %d at most", table, sent, c.records)
				}
			}
		}
		if left := r.Texts("SELECT tablename FROM pg_publication_tables WHERE tablename LIKE '%_old'"); len(left) > 0 {
			t.Errorf("%v are still published", left)
		}
	})
}

func TestKafkaStatementsThatChangeNoRowCostNoReload(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec(strings.ReplaceAll(partitionedTable+"; "+fillTable, "@", "t"))
	s := r.follow("t")
	s.delivered("t", 20)
	r.Exec("ALTER TABLE t ADD a varchar(5)", "UPDATE t SET a = 'a' WHERE id = 1", "CREATE INDEX ON t (n)", "VACUUM ANALYZE t", "ALTER TABLE t ALTER n SET DEFAULT 1")
	s.delivered("t", 21)
	r.Exec("ALTER TABLE t ALTER a TYPE varchar(9)", "UPDATE t SET a = 'b' WHERE id = 1", "CREATE TABLE t_next PARTITION OF t DEFAULT")
	s.until("the new partition is known", func() bool {
		return slices.ContainsFunc(r.records("source-checkpoint"), func(record *kgo.Record) bool {
			return strings.Contains(string(record.Value), `"`+r.Texts("SELECT 't_next'::regclass::oid")[0]+`":`)
		})
	})
	r.drain(s, "t", "100")
	r.wantEqual(s, "t")
	if strings.Contains(s.logged(), "reloading") || s.table("t").Rows != 23 {
		t.Errorf("it has sent %d records, or reloaded", s.table("t").Rows)
	}
}

// schemaOf returns that of a record's key or value.
func (r *sourceRig) schemaOf(framed []byte) string {
	r.t.Helper()
	schema, err := r.config.Registry.Schema("", binary.BigEndian.Uint32(framed[1:]))
	r.check(err)
	return schema.Text
}

func TestKafkaARenameIsAnAliasAndAWiderDecimalIsWrittenAgain(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, parent int, price numeric(10,2))", "INSERT INTO t VALUES (1, 2, 0.01)")
	s := r.follow("t")
	s.delivered("t", 1)
	for i, step := range []struct{ sql, want string }{
		{"ALTER TABLE t RENAME parent TO owner", `"name":"owner","type":["null","int"],"default":null,"aliases":["parent"]`},
		{"ALTER TABLE t RENAME owner TO holder", `"aliases":["parent","owner"]`},
		{"ALTER TABLE t ADD parent int DEFAULT 5", `"name":"holder","type":["null","int"],"default":null,"aliases":["owner"]`},
		{"ALTER TABLE t RENAME id TO code", `"name":"code","type":"int","aliases":["id"]`},
		{"ALTER TABLE t ALTER price TYPE numeric(12,4)", `"precision":12,"scale":4`},
		{"ALTER TABLE t DROP parent", `"sqlRevision":6`},
	} {
		s.stop()
		r.Exec(step.sql)
		s = r.follow("t")
		s.reloaded("t", 1)
		records := r.records("t")
		last := records[len(records)-1]
		if schema := r.schemaOf(last.Value); len(records) != i+2 || !strings.Contains(schema, step.want) || !slices.Equal(last.Key, records[0].Key) {
			t.Fatalf("after %s there are %d records, the last with key %x and schema %s", step.sql, len(records), last.Key, schema)
		}
	}
	if got := fmt.Sprint(r.inTopic("t")); got != "[map[code:1 holder:2 price:64]]" { // 100 ten-thousandths
		t.Errorf("the topic has %s", got)
	}
}

func TestKafkaATableWithRowsInInheritingTablesIsParkedUntilThoseAreCopiedToo(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s := r.follow("t")
	s.delivered("t", 1)
	r.Exec("CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t)", "INSERT INTO child VALUES (2)")
	s.parked("t", `the rows of the tables ["child"], which inherit from it; add them to Tables`)
	s.stop()
	s = r.follow("t", "child")
	r.wantEqual(s, "child")
	r.wantEqualTo(s, "t", "TABLE ONLY t")
}

func TestKafkaTwoTablesMaySwapTheirNames(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE a (id int PRIMARY KEY)", "CREATE TABLE b (id int PRIMARY KEY)", "INSERT INTO a VALUES (1)", "INSERT INTO b VALUES (2)")
	s := r.follow("a", "b")
	s.delivered("a", 1)
	s.delivered("b", 1)
	r.Exec("ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b", "INSERT INTO a VALUES (3)")
	r.wantEqual(s, "a")
	r.wantEqual(s, "b")
	r.drain(s, "b", "4")
	r.wantEqual(s, "a")
}

func TestKafkaAPublicationThatLeavesOutChangesParksItsTablesUntilItIsPutRight(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
	s := r.follow("t")
	s.delivered("t", 2)
	r.Exec("ALTER PUBLICATION "+slotName(r.config.AppID)+" SET (publish = 'insert')", "DELETE FROM t WHERE id = 1")
	s.parked("t", "must list its tables, and send all their changes")
	r.applyFix(s.table("t").Error, "\n")
	r.wantEqual(s, "t")
}

func TestKafkaADroppedTableIsParkedAndKeepsNoLog(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE calm (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s := r.follow("t", "calm")
	s.delivered("t", 1)
	r.Exec("TRUNCATE t; INSERT INTO t VALUES (2); DROP TABLE t")
	for _, id := range []string{"1", "2"} {
		s.parked("t", "there is no such table")
		lsn := r.Texts("SELECT pg_current_wal_lsn()")[0]
		r.drain(s, "calm", id)
		s.until("the slot has moved on", func() bool { return r.holds("confirmed_flush_lsn >= '" + lsn + "' FROM pg_replication_slots") })
		s.stop()
		s = r.follow("t", "calm")
	}
	s.parked("t", "there is no such table")
	s.until("its checkpoint says so", func() bool {
		d, err := DescribeSource(t.Context(), r.config)
		r.check(err)
		return d.Tables[0].State == connect.Following && d.Tables[1].State == connect.Parked && strings.Contains(d.Tables[1].Error, "no such table")
	})
}

func TestKafkaASchemaThatTheRegistryRefusesParksItsTableUntilItIsAllowed(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	var refusing atomic.Bool
	address, err := url.Parse(r.kafka.RegistryURL)
	r.check(err)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if refusing.Load() && strings.HasSuffix(request.URL.Path, "/versions") {
			http.Error(w, `{"error_code":409,"message":"incompatible"}`, http.StatusConflict)
			return
		}
		httputil.NewSingleHostReverseProxy(address).ServeHTTP(w, request)
	}))
	t.Cleanup(registry.Close)
	r.config.Registry, err = schemaregistry.Connect(registry.URL)
	r.check(err)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, n text)", "INSERT INTO t VALUES (1, '07')")
	s := r.follow("t")
	s.delivered("t", 1)
	refusing.Store(true)
	r.Exec("ALTER TABLE t ALTER n TYPE int USING n::int", "INSERT INTO t VALUES (2, 2)")
	s.parked("t", "change the subject's compatibility level")
	refusing.Store(false)
	r.wantEqual(s, "t")
}

func TestKafkaAKeyOfANewFormIsDatedAfterTheOldOnesTombstone(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s := r.start(SourceOptions{Tables: []string{"t"}, Partitions: 1})
	s.delivered("t", 1)
	r.Exec("ALTER TABLE t ALTER id TYPE text")
	s.delivered("t", 3)
	if records := r.records("t"); records[1].Value != nil || !records[2].Timestamp.After(records[1].Timestamp) {
		t.Errorf("the records are %v", records)
	}
}

func TestKafkaRecordsOfANewSchemaAreDatedAfterThoseOfTheLast(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, n varchar(1))")
	options := SourceOptions{Tables: []string{"t"}, Partitions: 1}
	s := r.start(options)
	s.delivered("t", 0)
	for i := range 5 {
		s.stop()
		r.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d), (-1 - %[1]d); ALTER TABLE t ADD c%[1]d int; UPDATE t SET c%[1]d = 1 WHERE id = %[1]d", i))
		s = r.start(options)
		s.delivered("t", 3)
		if last := r.records("t")[3*i+1:]; !last[1].Timestamp.After(last[0].Timestamp) {
			t.Fatalf("they are dated %v and %v", last[0].Timestamp, last[1].Timestamp)
		}
	}
}

func TestKafkaALoadWhoseKeysGetAnotherOrderMissesNoRow(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE EXTENSION citext", "CREATE TABLE t (id varchar PRIMARY KEY, price numeric(5,2))", "INSERT INTO t VALUES ('U', NULL), ('V', 'NaN'), ('a', NULL)")
	s := r.follow("t")
	s.parked("t", `row id="V"`)
	s.until("the first row is there", func() bool { return s.table("t").Rows == 1 })
	r.Exec("ALTER TABLE t ALTER id TYPE citext; UPDATE t SET price = NULL WHERE id = 'V'")
	r.wantEqual(s, "t")
}

func TestKafkaAMigrationThatHoldsItsLocksMeetsNoDeadlockAndHoldsUpNoOtherTable(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	for _, mode := range []Mode{Stream, Poll} {
		var tables, locks []string
		for i := range 5 {
			table := fmt.Sprint(mode, i)
			r.Exec(strings.NewReplacer("@", table, "id int", "id serial").Replace(partitionedTable))
			tables, locks = append(tables, table), append(locks, "ALTER TABLE "+table+"_low ADD CHECK (id > 0)")
		}
		r.config.AppID += string(mode)
		s := r.start(SourceOptions{Tables: tables, Mode: mode})
		for _, table := range tables {
			s.delivered(table, 0)
		}
		migration := r.begin(strings.Join(locks[1:], "; "))
		r.check(ReloadTables(t.Context(), r.config, tables[1]))
		s.until("a reload has met the lock", func() bool { return strings.Contains(s.logged(), "or is locked") })
		r.Exec("ALTER TABLE "+tables[0]+" ADD extra int", "INSERT INTO "+tables[0]+" (extra) VALUES (1)")
		r.wantEqual(s, tables[0])
		for _, table := range tables[1:] {
			_, err := migration.Exec(t.Context(), "ALTER TABLE "+table+" DETACH PARTITION "+table+"_low")
			r.check(err)
		}
		r.check(migration.Commit(t.Context()))
		s.reloaded(tables[1], 1)
		s.stop()
	}
	if strings.Contains(r.Log(), "deadlock") {
		t.Error("the server has met a deadlock")
	}
}
