//go:build integration && unix

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// A pipeline is tables, their source, a join, and sinks of the join and of one table.
type pipeline struct {
	t          *testing.T
	kafka      *kafkatest.Cluster
	postgres   *dbtest.Postgres
	clickhouse *dbtest.ClickHouse
	rounds     int // each has a fault for every stage, and one for a database
}

const pipelineOrders = 2000

// The table "changes" is the truth: each change, from the transaction that made it. A delete has version 0.
const pipelineTables = `
CREATE SEQUENCE ids START 1000000;
CREATE TABLE orders (id bigint PRIMARY KEY, version int NOT NULL DEFAULT 1, note text);
ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
CREATE TABLE lines (id bigint PRIMARY KEY, version int NOT NULL DEFAULT 1, order_id int, price numeric(10,2));
CREATE TABLE lines_copy (LIKE lines INCLUDING ALL);
CREATE TABLE changes (n bigserial PRIMARY KEY, tab text, id bigint, version int);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF OLD.id IS DISTINCT FROM NEW.id AND TG_OP <> 'INSERT' THEN INSERT INTO changes (tab, id, version) VALUES (TG_TABLE_NAME, OLD.id, 0); END IF;
	IF TG_OP <> 'DELETE' THEN INSERT INTO changes (tab, id, version) VALUES (TG_TABLE_NAME, NEW.id, NEW.version); END IF;
	RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON lines FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON lines_copy FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO orders SELECT n, 1, repeat(md5(n::text), CASE n % 20 WHEN 0 THEN 100 ELSE 1 END) FROM generate_series(1, 2000) n;
INSERT INTO lines SELECT n, 1, n % 2100, n / 100.0 FROM generate_series(1, 20000) n;`

// Two rounds give each stage a kill and a zombie, and crash both databases.
func TestKafkaPipelineEqualsTheJoinInSQLThroughFaults(t *testing.T) { testPipeline(t, 2) }

func TestSoakPipelineEqualsTheJoinInSQLThroughFaults(t *testing.T) { testPipeline(t, 8) }

func testPipeline(t *testing.T, rounds int) {
	p := &pipeline{t, kafkatest.Real(t), dbtest.NewPostgres(t, "wal_sender_timeout=5s"), dbtest.NewClickHouse(t), rounds}
	p.postgres.Exec(pipelineTables)
	prefix := p.kafka.Prefix
	for _, topic := range []string{"orders", "lines"} {
		p.kafka.CreateTopic(t, topic, 3, "cleanup.policy=delete", "retention.ms=-1")
	}
	stopWriters := p.startWriters()
	defer stopWriters()

	sinkDSN := p.postgres.DSN + "&idle_in_transaction_session_timeout=2s"
	stages := []*stage{
		p.stage("source", "source", "postgres", "--dsn", p.postgres.DSN, "--tables", "orders,lines", "--prefix", prefix),
		p.stage("join", "join", "--parent", prefix+"orders", "--child", prefix+"lines", "--on", "order_id", "--as", "lines", "--to", prefix+"full", "--instance-id", "one"),
		p.stage("full-pg", "sink", "postgres", "--dsn", sinkDSN, "--topic", prefix+"full", "--table", "orders_full"),
		p.stage("lines-pg", "sink", "postgres", "--dsn", sinkDSN, "--topic", prefix+"lines", "--table", "lines_copy"),
		p.stage("full-ch", "sink", "clickhouse", "--dsn", p.clickhouse.DSN, "--topic", prefix+"full", "--table", "orders_full", "--mode", "mirror"),
		p.stage("lines-ch", "sink", "clickhouse", "--dsn", p.clickhouse.DSN, "--topic", prefix+"lines", "--table", "lines_log"),
	}
	// A load covers the changes that came before it, so only later ones must each be there.
	var loaded string
	faults := p.torment(stages, func() {
		if loaded == "" && stages[0].ready() {
			loaded = p.postgres.Texts("SELECT last_value FROM changes_n_seq")[0]
		}
	})
	stopWriters()
	if loaded == "" {
		t.Fatal("the source was never seen following")
	}

	want := p.postgres.Texts(`SELECT concat_ws('|', id, version, md5(note),
		(SELECT coalesce(string_agg(concat_ws(':', l.id, l.version, price), ',' ORDER BY l.id), '') FROM lines l WHERE order_id = o.id)) FROM orders o ORDER BY id`)
	p.await(stages, "PostgreSQL has the join", want, func() []string {
		return p.postgres.Texts(`SELECT concat_ws('|', id, version, md5(note),
			(SELECT coalesce(string_agg(concat_ws(':', l->>'id', l->>'version', l->>'price'), ','), '') FROM jsonb_array_elements(lines) l)) FROM orders_full ORDER BY id`)
	})
	p.await(stages, "ClickHouse has the join", want, func() []string {
		return p.clickhouse.Texts(`SELECT concat(id, '|', version, '|', lower(hex(MD5(note))), '|',
			arrayStringConcat(arrayMap(l -> concat(l.id, ':', l.version, ':', toDecimalString(l.price, 2)), lines), ',')) FROM orders_full FINAL ORDER BY id`)
	})
	p.await(stages, "PostgreSQL has the lines", p.postgres.Texts("SELECT l::text FROM lines l ORDER BY id"), func() []string {
		return p.postgres.Texts("SELECT l::text FROM lines_copy l ORDER BY id")
	})

	end := p.postgres.Texts("SELECT pg_current_wal_lsn()")[0]
	stages[0].current.until("the source has confirmed all", func() bool {
		return p.postgres.Texts("SELECT confirmed_flush_lsn >= '" + end + "' FROM pg_replication_slots")[0] == "t"
	})
	p.wantEachChangeOnce("orders", loaded)
	lines := p.wantEachChangeOnce("lines", loaded)
	p.await(stages, "a plain MergeTree has each record once", lines, func() []string {
		return p.clickhouse.Texts("SELECT concat(id, ' ', if(_deleted, 0, version)) FROM lines_log ORDER BY _partition, _offset")
	})
	if twice := p.postgres.Texts("SELECT id FROM changes WHERE tab = 'lines_copy' GROUP BY id, version HAVING count(*) > 1"); len(twice) > 0 {
		t.Errorf("the PostgreSQL sink has applied %d changes twice, one to row %s", len(twice), twice[0])
	}
	for _, s := range stages {
		s.current.stop()
	}
	weir(t, "source", "postgres", "drop", "--yes", "--dsn", p.postgres.DSN, "--app-id", prefix+"source").wantExit(0, "Dropped the replication slot", "Dropped the publication")
	t.Logf("%v; %d families; %d records of lines", faults, len(want), len(lines))
}

func (p *pipeline) startWriters() (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var writers sync.WaitGroup
	for seed := range uint64(3) {
		writers.Go(func() { p.write(ctx, seed) })
	}
	return func() {
		cancel()
		writers.Wait()
	}
}

// spell gives a statement the present names of the orders' key and of the lines' foreign key.
func (p *pipeline) spell(sql string) string {
	var key, foreignKey string
	_ = p.postgres.Pool.QueryRow(context.Background(), `SELECT o.attname::text, l.attname::text FROM pg_attribute o, pg_attribute l
		WHERE o.attrelid = 'orders'::regclass AND o.attnum = 1 AND l.attrelid = 'lines'::regclass AND l.attnum = 3`).Scan(&key, &foreignKey) // or else the statement fails
	return strings.NewReplacer("{key}", key, "{order}", foreignKey).Replace(sql)
}

// write inserts, edits, moves, rekeys and deletes. A fault or a deadlock may undo any of it.
func (p *pipeline) write(ctx context.Context, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for ctx.Err() == nil {
		var statements []string
		for range 1 + random.IntN(5) {
			order := random.IntN(pipelineOrders + 100)
			line := fmt.Sprintf("(SELECT min(id) FROM lines WHERE id >= %d)", random.IntN(20_000)+random.IntN(2)*1_000_000)
			statements = append(statements, []string{
				fmt.Sprintf("INSERT INTO lines VALUES (nextval('ids'), 1, %d, 0.1)", order),
				fmt.Sprintf("UPDATE lines SET version = version + 1, {order} = %d WHERE id = %s", order, line),
				"UPDATE lines SET version = version + 1, price = price + 1.01 WHERE id = " + line,
				"UPDATE lines SET id = nextval('ids') WHERE id = " + line,
				"DELETE FROM lines WHERE id = " + line,
				fmt.Sprintf("UPDATE orders SET version = version + 1 WHERE {key} = %d", order),
				fmt.Sprintf("INSERT INTO orders VALUES (%d, 1, 'new') ON CONFLICT DO NOTHING", order),
				fmt.Sprintf("DELETE FROM orders WHERE {key} = %d", order),
			}[random.IntN(8)])
		}
		// The pause makes commits come in another order than their ids.
		_, _ = p.postgres.Pool.Exec(context.Background(), fmt.Sprintf("%s; SELECT pg_sleep(%f)", p.spell(strings.Join(statements, "; ")), random.Float64()/50))
		time.Sleep(10 * time.Millisecond) // a pace, also while the server is down
	}
}

func (p *pipeline) await(stages []*stage, what string, want []string, read func() []string) {
	p.t.Helper()
	var got []string
	defer func() {
		for i := 0; p.t.Failed() && i < min(len(got), len(want)); i++ {
			if got[i] != want[i] {
				p.t.Logf("%s: of %d rows, row %d is %q; want %q of %d", what, len(got), i, got[i], want[i], len(want))
				break
			}
		}
	}()
	kafkatest.Eventually(p.t, what, func() bool {
		for _, s := range stages {
			s.wantAlive()
		}
		got = read()
		return slices.Equal(got, want)
	})
}

// wantEachChangeOnce checks that each key's records are the end of its changes, and
// hold all those after a number. It returns the records as "id version".
func (p *pipeline) wantEachChangeOnce(table, after string) (records []string) {
	p.t.Helper()
	byID := map[string][]string{}
	for _, r := range p.records(p.kafka.Prefix + table) {
		// After its frame, a value has the id, the branch of a union, and the version.
		id, size := binary.Varint(r.Key[5:])
		var version int64
		if r.Value != nil {
			version, _ = binary.Varint(r.Value[5+size+1:])
		}
		byID[fmt.Sprint(id)], records = append(byID[fmt.Sprint(id)], fmt.Sprint(version)), append(records, fmt.Sprint(id, version))
	}
	for _, history := range p.postgres.Texts("SELECT concat_ws(' ', id, count(*) FILTER (WHERE n > " + after + "), string_agg(version::text, ' ' ORDER BY n)) " +
		"FROM changes WHERE tab = '" + table + "' GROUP BY id") {
		fields := strings.Fields(history)
		got, want := byID[fields[0]], fields[2:]
		least, _ := strconv.Atoi(fields[1]) // a count
		if want[len(want)-1] != "0" {
			least = max(least, 1)
		}
		if len(got) < least || len(got) > len(want) || !slices.Equal(got, want[len(want)-len(got):]) {
			p.t.Fatalf("%s %s has the versions %v, want at least the last %d of %v", table, fields[0], got, least, want)
		}
		delete(byID, fields[0])
	}
	if len(byID) > 0 {
		p.t.Errorf("%s has rows that never were: %v", table, byID)
	}
	return records
}

// records returns what is committed to a topic, partition after partition.
func (p *pipeline) records(topic string) (all []*kgo.Record) {
	p.t.Helper()
	ends, err := p.kafka.Admin.ListEndOffsets(p.t.Context(), topic)
	if err != nil {
		p.t.Fatal(err)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(p.kafka.Brokers...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		p.t.Fatal(err)
	}
	defer client.Close()
	kafkatest.Eventually(p.t, "it has read "+topic, func() bool {
		ctx, cancel := context.WithTimeout(p.t.Context(), time.Second)
		defer cancel()
		for _, r := range client.PollFetches(ctx).Records() {
			if r.Offset+1 >= ends[topic][r.Partition].Offset {
				delete(ends[topic], r.Partition)
			}
			if !r.Attrs.IsControl() {
				all = append(all, r)
			}
		}
		return len(ends[topic]) == 0
	})
	slices.SortStableFunc(all, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	return all
}
