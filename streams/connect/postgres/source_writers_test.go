//go:build integration

package postgres

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// write gives a table (id, n, note) three changes, which fails the test if the server refuses one.
func (r *sourceRig) write(table string) {
	r.t.Helper()
	r.Exec("INSERT INTO "+table+" (id, n, note) VALUES (1, 1, 'a')", "UPDATE "+table+" SET n = 2", "DELETE FROM "+table)
}

func (r *sourceRig) writable(table string) bool {
	_, err := r.Pool.Exec(r.t.Context(), "UPDATE "+table+" SET n = n")
	return err == nil
}

func (r *sourceRig) identities() []string {
	return r.Texts("SELECT relname || '=' || relreplident::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') ORDER BY 1")
}

func (r *sourceRig) drop(s *sourceRun) []string {
	r.t.Helper()
	s.stop()
	kafkatest.Eventually(r.t, "the slot is free", func() bool { return r.holds("NOT active FROM pg_replication_slots") })
	dropped, err := DropSource(r.t.Context(), DropOptions{DSN: r.DSN, AppID: r.config.AppID})
	r.check(err)
	return dropped
}

func TestKafkaWritesGoOnWhateverElseIsPublishedAndDropRestoresTheTables(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		const keyed = " (id int PRIMARY KEY, n int, note text)"
		const generated = " (id int PRIMARY KEY, n int, note text, size int GENERATED ALWAYS AS (length(note)) "
		// Some statements come before the source starts, and some after it has loaded the table.
		cases := map[string]struct{ before, after string }{
			"listed":       {"CREATE TABLE listed" + keyed + "; CREATE PUBLICATION a FOR TABLE listed (id, n)", ""},
			"listed_later": {"CREATE TABLE listed_later" + keyed, "CREATE PUBLICATION b FOR TABLE listed_later (id, n)"},
			"filtered":     {"CREATE TABLE filtered" + keyed + "; CREATE PUBLICATION c FOR TABLE filtered (id) WHERE (id > 0)", ""},
			"stored":       {"CREATE TABLE stored" + generated + "STORED); CREATE PUBLICATION d FOR TABLE stored", ""},
			"stored_later": {
				"CREATE TABLE stored_later" + keyed + "; CREATE PUBLICATION e FOR TABLE stored_later",
				"ALTER TABLE stored_later ADD size int GENERATED ALWAYS AS (length(note)) STORED",
			},
			"parted": {"CREATE TABLE parted" + keyed + " PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF parted DEFAULT; " +
				"CREATE PUBLICATION f FOR TABLE parted (id, n) WITH (publish_via_partition_root)", "CREATE TABLE one PARTITION OF parted FOR VALUES IN (1)"},
			"indexed": {"CREATE TABLE indexed (id int NOT NULL UNIQUE, n int, note text); CREATE PUBLICATION g FOR TABLE indexed (n) WITH (publish = 'insert')", ""},
			"nothing": {"CREATE TABLE \"nothing\"" + keyed + "; ALTER TABLE \"nothing\" REPLICA IDENTITY NOTHING", ""},
			"whole":   {"CREATE TABLE whole" + keyed + "; ALTER TABLE whole REPLICA IDENTITY FULL", ""},
		}
		if r.is18() {
			cases["virtual"] = struct{ before, after string }{"CREATE TABLE virtual" + generated + "VIRTUAL)", ""}
			cases["virtual_later"] = struct{ before, after string }{"CREATE TABLE virtual_later" + keyed, "ALTER TABLE virtual_later ADD size int GENERATED ALWAYS AS (n) VIRTUAL"}
		}
		var tables []string
		for table, c := range cases {
			r.Exec(c.before)
			tables = append(tables, table)
		}
		before := r.identities()
		s := r.follow(tables...)
		for table, c := range cases {
			s.delivered(table, 0)
			r.Exec(c.after)
			r.write(quote(table))
		}
		for table, c := range cases {
			if c.after == "" {
				s.delivered(table, 3)
			} else { // the three changes may fall within a reload, which finds no row
				r.drain(s, table, "9")
			}
		}
		r.wantEvents("indexed", "map[id:1] map[id:1 n:1 note:a]", "map[id:1] map[id:1 n:2 note:a]", "map[id:1] map[]")

		if dropped := r.drop(s); len(dropped) != 4 || !slices.Contains(dropped, "replica identity that the source gave to public.indexed") {
			t.Errorf("it has dropped %q", dropped)
		}
		for table := range cases {
			r.write(quote(table))
		}
		r.Exec("DROP TABLE one")
		if after := r.identities(); !slices.Equal(after, before) {
			t.Errorf("the replica identities were %v, and after the drop are %v", before, after)
		}
	})
}

func TestKafkaDropLeavesAnIdentityThatOthersHaveChangedOrNeed(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	tables := []string{"changed", "needed", "gone"}
	for _, table := range tables {
		r.Exec("CREATE TABLE " + table + " (id int NOT NULL UNIQUE, n int, note text)")
	}
	s := r.follow(tables...)
	for _, table := range tables {
		s.delivered(table, 0)
	}
	r.Exec("ALTER TABLE changed REPLICA IDENTITY FULL", "CREATE PUBLICATION theirs FOR TABLE needed (id, n)", "DROP TABLE gone")
	r.drop(s)
	r.write("needed")
	if got := r.identities(); !slices.Equal(got, []string{"changed=f", "needed=i"}) {
		t.Errorf("the replica identities are %v", got)
	}
}

func TestKafkaATableThatPublishingWouldMakeUnwritableIsParkedWithAFixThatWorks(t *testing.T) {
	onBothVersions(t, func(_ *testing.T, r *sourceRig) {
		r.Exec("CREATE TABLE parted (id int NOT NULL UNIQUE, n int, note text) PARTITION BY LIST (id)", "CREATE TABLE rest PARTITION OF parted DEFAULT",
			"CREATE TABLE coded (id int PRIMARY KEY, n int NOT NULL UNIQUE, note text)", "ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_n_key")
		why := map[string]string{"parted": "no primary key", "coded": "lacks the key"}
		if r.is18() {
			r.Exec("CREATE TABLE wide (id int PRIMARY KEY, n int, note text, size int GENERATED ALWAYS AS (n) VIRTUAL)", "ALTER TABLE wide REPLICA IDENTITY FULL")
			why["wide"] = `virtual columns ["size"]`
		}
		s := r.follow(slices.Collect(maps.Keys(why))...)
		for table := range why {
			s.parked(table, why[table])
			r.write(table)
			r.applyFix(s.table(table).Error, "\n")
			s.delivered(table, 0)
			r.write(table)
			s.delivered(table, 3)
		}
	})
}

func TestKafkaAMigrationThatTakesAwayAnIdentityDoesNotLeaveTheTableUnwritable(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		tables := []string{"keyless", "renamed", "reindexed", "wide"}
		for _, table := range tables {
			r.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, n int, note text)")
		}
		r.Exec("CREATE TABLE parted (LIKE wide INCLUDING ALL) PARTITION BY LIST (id)", "ALTER TABLE wide REPLICA IDENTITY FULL")
		s := r.follow(append(tables, "parted")...)
		for _, table := range append(tables, "parted") {
			s.delivered(table, 0)
		}
		r.Exec("ALTER TABLE keyless DROP CONSTRAINT keyless_pkey",
			"ALTER TABLE renamed DROP CONSTRAINT renamed_pkey; ALTER TABLE renamed RENAME TO old",
			"CREATE UNIQUE INDEX ON reindexed (id); ALTER TABLE reindexed DROP CONSTRAINT reindexed_pkey",
			"CREATE TABLE one PARTITION OF parted FOR VALUES IN (1); ALTER TABLE one REPLICA IDENTITY NOTHING")
		if r.is18() {
			r.Exec("ALTER TABLE wide ADD size int GENERATED ALWAYS AS (n) VIRTUAL")
		}
		for _, table := range []string{"keyless", "old", "reindexed", "parted", "wide"} {
			s.until(table+" can be written", func() bool { return r.writable(table) })
			r.write(table)
		}
		r.drain(s, "reindexed", "9")
		r.Exec("INSERT INTO parted VALUES (1, 9)")
		r.wantEqual(s, "parted")

		// The changes that went unpublished are not passed over.
		r.Exec("INSERT INTO keyless VALUES (2)", "ALTER TABLE keyless ADD PRIMARY KEY (id)")
		r.wantEqual(s, "keyless")
		if !strings.Contains(s.logged(), "taking a table out of the publication") {
			t.Error("the log does not tell that a table was unpublished")
		}
	})
}

func TestKafkaASourceMovesToAnotherDatabaseOfItsServerAsAdvised(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "CREATE DATABASE restored")
	s := r.follow("t")
	s.delivered("t", 0)
	s.stop()
	restored := SourceOptions{DSN: strings.Replace(r.DSN, "/postgres?", "/restored?", 1), Tables: []string{"t"}}
	conn, err := pgx.Connect(t.Context(), restored.DSN)
	r.check(err)
	_, err = conn.Exec(t.Context(), "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	r.check(errors.Join(err, conn.Close(t.Context())))

	r.check(ResetSource(t.Context(), r.config))
	_ = r.start(restored).fails("weir source postgres drop --app-id " + r.config.AppID)
	r.drop(s)
	r.start(restored).delivered("t", 1)
}
