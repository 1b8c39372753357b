//go:build integration

package postgres

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The table "truth" has each version of each row, from the transaction that wrote it. A delete has no digests.
const toastTables = `
CREATE TABLE docs (id int PRIMARY KEY, version int NOT NULL DEFAULT 1, a text, b text[]);
ALTER TABLE docs ALTER a SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL;
CREATE PUBLICATION theirs FOR TABLE docs (id, version);
CREATE TABLE truth (n serial, line text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF TG_OP <> 'INSERT' AND OLD.id IS DISTINCT FROM NEW.id THEN INSERT INTO truth (line) VALUES (OLD.id); END IF;
	IF TG_OP <> 'DELETE' THEN INSERT INTO truth (line) VALUES (concat_ws(' ', NEW.id, NEW.version,
		md5(coalesce(NEW.a, '<nil>')), md5(coalesce('[' || array_to_string(NEW.b, '|', '<nil>') || ']', '<nil>')))); END IF;
	RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON docs FOR EACH ROW EXECUTE FUNCTION note();
CREATE SEQUENCE ids START 1000;
CREATE FUNCTION big() RETURNS text LANGUAGE sql AS 'SELECT repeat(md5(random()::text), 100)';`

func (r *sourceRig) wantTruth(s *sourceRun, id string) {
	r.t.Helper()
	r.drain(s, "docs", id)
	var got []string
	for _, e := range r.events("docs") {
		line := e.key["id"]
		if e.value != nil {
			line = fmt.Sprintf("%s %s %x %x", line, e.value["version"], md5.Sum([]byte(e.value["a"])), md5.Sum([]byte(e.value["b"])))
		}
		got = append(got, line)
	}
	want := r.Texts("SELECT line FROM truth ORDER BY n")
	for _, lines := range [][]string{got, want} {
		slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) })
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			r.t.Fatalf("record %d is %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		r.t.Fatalf("there are %d records, want %d", len(got), len(want))
	}
}

func TestKafkaEachUpdateHasTheLargeValuesOfItsOwnMoment(t *testing.T) {
	onBothVersions(t, func(_ *testing.T, r *sourceRig) {
		r.Exec(toastTables, "INSERT INTO docs SELECT n, 1, big(), ARRAY[big(), NULL] FROM generate_series(1, 60) n")
		random := rand.New(rand.NewPCG(1, 1))
		change := func() {
			for range 100 {
				where := fmt.Sprintf(" WHERE id = (SELECT id FROM docs ORDER BY id OFFSET %d LIMIT 1)", random.IntN(50))
				bump := "UPDATE docs SET version = version + 1"
				r.Exec([]string{
					bump + where, bump + where, "BEGIN; SAVEPOINT s; " + bump + where + "; COMMIT",
					"UPDATE docs SET a = big()" + where, bump + ", b = ARRAY[big()]" + where, bump + where + "; " + bump + ", a = big()" + where,
					bump + ", a = 'small'" + where, bump + ", id = nextval('ids')" + where, "DELETE FROM docs" + where,
					"INSERT INTO docs VALUES (nextval('ids'), 1, big(), ARRAY[big()])",
				}[random.IntN(10)])
			}
		}
		options := SourceOptions{Tables: []string{"docs"}, Partitions: 3}
		s := r.start(options)
		s.delivered("docs", 60)
		for round, migration := range []string{"", "ALTER TABLE docs ADD extra int", "ALTER TABLE docs DROP extra"} {
			change()
			r.wantTruth(s, fmt.Sprint(500+round))
			// Behind a backlog the table has later values, or none.
			s.stop()
			change()
			r.Exec(migration)
			change()
			s = r.start(options)
		}
		r.wantTruth(s, "600")
	})
}

func TestKafkaLargeValuesAreFoundOnceTheirRecordsHaveLeftMemory(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	// Row 2 keeps a short value out of line, from when it was wider.
	r.Exec(toastTables, "ALTER TABLE docs ADD pad text, ALTER pad SET STORAGE PLAIN",
		"INSERT INTO docs VALUES (1, 1, big(), NULL, NULL), (2, 1, left(big(), 100), NULL, big()), (3, 1, big(), NULL, NULL)")
	s := r.follow("docs")
	s.delivered("docs", 3)
	r.Exec("UPDATE docs SET pad = NULL WHERE id = 2")
	s.delivered("docs", 4)
	s.stop()

	r.Exec("UPDATE docs SET version = 2", "UPDATE docs SET a = big() WHERE id < 3")
	r.Exec(fmt.Sprintf("INSERT INTO docs SELECT n, 1, repeat(md5(n::text), 32768) FROM generate_series(11, %d) n", 11+recentLimit>>20))
	r.Exec("UPDATE docs SET version = 3 WHERE id <= 11", "UPDATE docs SET version = 4 WHERE id = 3", "DELETE FROM docs WHERE id IN (1, 2, 11)")
	s = r.follow("docs")
	s.delivered("docs", 14+recentLimit>>20)
	r.wantTruth(s, "500")
}

func TestKafkaALargeValueThatWentToTheDeadLettersIsNotReplacedByAnEarlierOne(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, n int, grid int[], note text)", "ALTER TABLE t ALTER note SET STORAGE EXTERNAL",
		"INSERT INTO t VALUES (1, 1, NULL, repeat('a', 3000))")
	s := r.follow("t")
	s.delivered("t", 1)
	r.Exec("UPDATE t SET n = 2")
	s.delivered("t", 2)
	r.Exec("UPDATE t SET grid = '{{1},{2}}', note = repeat('b', 3000)", "BEGIN; SAVEPOINT s; UPDATE t SET grid = NULL, n = 3; COMMIT")
	s.delivered("t", 3)
	s.stop()

	// These rows never reached the topic, and one is gone before its update is read.
	r.Exec("INSERT INTO t SELECT id, 1, '{{1},{2}}', repeat('c', 3000) FROM generate_series(2, 3) id",
		"UPDATE t SET grid = NULL WHERE id > 1", "UPDATE t SET n = 2 WHERE id = 2", "DELETE FROM t WHERE id = 3")
	r.follow("t").delivered("t", 3)
	line := func(id, n int, letter string) string {
		return fmt.Sprintf("map[id:%d] map[grid:<nil> id:%[1]d n:%d note:%s]", id, n, strings.Repeat(letter, 3000))
	}
	r.wantEvents("t", line(1, 1, "a"), line(1, 2, "a"), line(1, 3, "b"), line(2, 1, "c"), line(2, 2, "c"), "map[id:3] map[]")
}
