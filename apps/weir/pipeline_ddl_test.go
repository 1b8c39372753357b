//go:build integration && unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

const alteredTables = `
CREATE TABLE migrations (n int PRIMARY KEY);
CREATE SEQUENCE ids START 1000000;
CREATE TYPE status AS ENUM ('open', 'paid');
CREATE TABLE orders (id bigint PRIMARY KEY, version int NOT NULL DEFAULT 1, note text, status status DEFAULT 'open', phone text, rank int, secret text DEFAULT 'hidden');
ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
CREATE TABLE lines (id bigint PRIMARY KEY, version int NOT NULL DEFAULT 1, order_id int, price numeric(10,2), colour text, size int) PARTITION BY RANGE (id);
CREATE TABLE lines_a PARTITION OF lines FOR VALUES FROM (0) TO (500);
CREATE TABLE lines_b PARTITION OF lines FOR VALUES FROM (500) TO (1000);
CREATE TABLE lines_c PARTITION OF lines FOR VALUES FROM (1000) TO (1500);
CREATE TABLE lines_rest PARTITION OF lines FOR VALUES FROM (1500) TO (MAXVALUE);
INSERT INTO orders SELECT n, 1, repeat(md5(n::text), CASE n % 20 WHEN 0 THEN 100 ELSE 1 END), 'paid', n, n % 7 FROM generate_series(1, 2000) n;
INSERT INTO lines SELECT n, 1, n % 2100, n / 100.0, 'red', n % 5 FROM generate_series(1, 6000) n;`

// migrations are series of transactions. A run interleaves them by its seed, and keeps the order within each.
var migrations = [][]string{
	{
		"ALTER TABLE lines DETACH PARTITION lines_a",
		"UPDATE lines_a SET version = version + 100",
		"ALTER TABLE lines_a RENAME TO detached; CREATE TABLE lines_a (LIKE lines INCLUDING ALL); " +
			"INSERT INTO lines_a (id, version, {order}) SELECT id, version, id FROM detached WHERE id % 2 = 0; ALTER TABLE lines ATTACH PARTITION lines_a FOR VALUES FROM (0) TO (500)",
	},
	{"DROP TABLE lines_b"},
	{"TRUNCATE lines_c"},
	{"CREATE TEMP TABLE kept ON COMMIT DROP AS SELECT * FROM orders WHERE {key} % 10 <> 0; TRUNCATE orders; INSERT INTO orders TABLE kept"},
	{"ALTER TABLE lines RENAME order_id TO parent_id", "ALTER TABLE lines RENAME parent_id TO order_no"},
	{"ALTER TABLE orders RENAME id TO code"},
	{"ALTER TABLE orders RENAME note TO remark"},
	{"ALTER TABLE orders RENAME secret TO token"},
	{"ALTER TABLE lines ALTER price TYPE numeric(12,4)", "UPDATE lines SET price = price + 0.0001 WHERE id % 50 = 0"},
	{"ALTER TABLE lines ALTER version TYPE bigint"},
	{"ALTER TABLE orders ALTER version TYPE bigint"},
	{"ALTER TABLE orders ALTER rank TYPE text USING 'no. ' || rank"},
	{"ALTER TABLE lines ALTER size TYPE int USING size * 2", "ALTER TABLE lines ALTER size TYPE numeric(8,1)"},
	{"ALTER TABLE orders DROP phone"},
	{"ALTER TABLE lines DROP colour"},
	{"ALTER TABLE orders ADD region text DEFAULT 'north'"},
	{"ALTER TABLE lines ADD tax int DEFAULT 19", "ALTER TABLE lines RENAME tax TO vat"},
	{"ALTER TABLE lines ADD comment text; UPDATE lines SET comment = 'filled' WHERE id % 3 = 0"},
	{"ALTER TABLE orders ADD brief int DEFAULT 1", "ALTER TABLE orders DROP brief"},
	{"ALTER TYPE status RENAME VALUE 'paid' TO 'settled'"},
	{"SELECT pg_terminate_backend(active_pid, 1000) FROM pg_replication_slots; SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"},
}

func TestKafkaPipelineEqualsTheJoinInSQLThroughDDLAndFaults(t *testing.T) {
	testAlteredPipeline(t, 1, 2)
}

func TestSoakPipelineEqualsTheJoinInSQLThroughDDLAndFaults(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed+2), func(t *testing.T) { testAlteredPipeline(t, seed+2, 3) })
	}
}

func testAlteredPipeline(t *testing.T, seed uint64, rounds int) {
	t.Logf("seed %d", seed)
	p := &pipeline{t, kafkatest.Real(t), dbtest.NewPostgres(t, "wal_sender_timeout=5s"), dbtest.NewClickHouse(t), rounds}
	p.postgres.Exec(alteredTables)
	stopWriters := p.startWriters()
	defer stopWriters()
	prefix, sinkDSN := p.kafka.Prefix, p.postgres.DSN+"&idle_in_transaction_session_timeout=2s"
	source := p.stage("source", "source", "postgres", "--dsn", p.postgres.DSN, "--tables", "orders,lines", "--exclude", "orders.secret", "--prefix", prefix, "--partitions", "3")
	source.current.until("the source has made its topics", source.ready)
	stages := []*stage{
		source,
		p.stage("join", "join", "--parent", prefix+"orders", "--child", prefix+"lines", "--on", "order_id", "--as", "lines", "--to", prefix+"full", "--instance-id", "one"),
		p.stage("full-pg", "sink", "postgres", "--dsn", sinkDSN, "--topic", prefix+"full", "--table", "orders_full"),
		p.stage("lines-pg", "sink", "postgres", "--dsn", sinkDSN, "--topic", prefix+"lines", "--table", "lines_copy"),
		p.stage("full-ch", "sink", "clickhouse", "--dsn", p.clickhouse.DSN, "--topic", prefix+"full", "--table", "orders_full", "--mode", "mirror"),
		p.stage("lines-ch", "sink", "clickhouse", "--dsn", p.clickhouse.DSN, "--topic", prefix+"lines", "--table", "lines_copy", "--mode", "mirror"),
	}
	for _, s := range stages {
		s.current.until(s.name+" is at work", func() bool { return someWork.MatchString(s.metrics()) })
	}

	migrated := make(chan error, 1)
	go func() { migrated <- p.migrate(t.Context(), rand.New(rand.NewPCG(seed, 0))) }()
	faults := p.torment(stages, func() {})
	if err := <-migrated; err != nil {
		t.Fatal(err)
	}
	stopWriters()

	lines := sortedJSON(t, p.postgres.Texts("SELECT to_jsonb(l) FROM lines l"))
	documents := sortedJSON(t, p.postgres.Texts(`SELECT to_jsonb(o) - 'token' || jsonb_build_object('lines', coalesce(lines, '[]'))
		FROM orders o LEFT JOIN (SELECT order_no, jsonb_agg(l ORDER BY id) lines FROM lines l GROUP BY 1) l ON order_no = code`))
	for table, want := range map[string][]string{"lines_copy": lines, "orders_full": documents} {
		p.await(stages, "PostgreSQL's "+table+" equals the SQL", want, func() []string { return sortedJSON(t, p.postgres.Texts("SELECT to_jsonb(t) FROM "+table+" t")) })
		p.await(stages, "ClickHouse's "+table+" equals the SQL", want, func() []string {
			// ClickHouse cannot rename a key, which has its new name as an alias.
			hidden := map[string]string{"lines_copy": "^_", "orders_full": "^(_|id$)"}[table]
			return sortedJSON(t, p.clickhouse.Texts("SELECT * EXCEPT ('"+hidden+"') FROM "+table+
				" FINAL SETTINGS asterisk_include_alias_columns = 1, output_format_json_quote_64bit_integers = 0 FORMAT JSONEachRow"))
		})
	}
	source.current.until("the source follows its tables", source.ready)

	weir(t, on(p.kafka, "source", "postgres", "reload", "lines", "--app-id", prefix+"source")...).wantExit(0, "to reload")
	source.current.until("a reload finds nothing to send", func() bool {
		_, since, _ := strings.Cut(source.current.output(), "a reload was asked for")
		return strings.Contains(since, "table=lines written=0 deleted=0")
	})
	t.Logf("%v; %d documents; %d lines", faults, len(documents), len(lines))
}

// migrate runs each transaction once, whatever crashes, with pauses that let some meet a reload and others not.
func (p *pipeline) migrate(ctx context.Context, random *rand.Rand) error {
	left := slices.Clone(migrations)
	for n := 0; len(left) > 0; n++ {
		i := random.IntN(len(left))
		sql := left[i][0]
		left[i] = left[i][1:]
		left = slices.DeleteFunc(left, func(series []string) bool { return len(series) == 0 })
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) { // a pace, while the server is down
			_, err := p.postgres.Pool.Exec(ctx, fmt.Sprintf("INSERT INTO migrations VALUES (%d); %s", n, p.spell(sql)))
			if err == nil || strings.Contains(err.Error(), "migrations_pkey") {
				break
			} else if ctx.Err() != nil || time.Now().After(deadline) {
				return fmt.Errorf("%s: %w", sql, err)
			}
		}
		time.Sleep(time.Duration(random.IntN(2)*random.IntN(3000)) * time.Millisecond) // a random moment, and not a wait
	}
	return nil
}

// sortedJSON spells JSON texts so that equal ones are the same, with no nulls and with numbers by their values.
func sortedJSON(t *testing.T, texts []string) []string {
	t.Helper()
	var plain func(value any) any
	plain = func(value any) any {
		switch v := value.(type) {
		case json.Number:
			exact, _ := new(big.Rat).SetString(string(v)) // it is a number
			return json.Number(exact.FloatString(6))
		case []any:
			for i := range v {
				v[i] = plain(v[i])
			}
		case map[string]any:
			for name, field := range v {
				v[name] = plain(field)
				if field == nil {
					delete(v, name)
				}
			}
		}
		return value
	}
	for i, text := range texts {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var value any
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		same, _ := json.Marshal(plain(value)) // it came from JSON
		texts[i] = string(same)
	}
	slices.Sort(texts)
	return texts
}
