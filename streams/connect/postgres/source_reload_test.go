//go:build integration

package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/connect"
)

func TestKafkaATopicThatSomeoneElseHasWrittenToIsReloaded(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
	options := SourceOptions{Tables: []string{"t"}, Partitions: 1}
	s := r.start(options)
	s.delivered("t", 3)
	good := r.records("t")
	other, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers...), kgo.TransactionalID(r.kafka.Prefix+"other"))
	r.check(err)
	defer other.Close()
	tamper := func(client *kgo.Client) {
		r.check(client.ProduceSync(t.Context(),
			&kgo.Record{Topic: good[0].Topic, Key: good[0].Key},
			&kgo.Record{Topic: good[0].Topic, Key: good[1].Key, Value: good[0].Value},
			&kgo.Record{Topic: good[0].Topic, Key: append(good[0].Key[:5:5], 100), Value: good[0].Value}).FirstErr())
	}
	tamper(r.kafka.Client)
	s.reloaded("t", 1)
	r.wantEqual(s, "t")

	for _, commits := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		s.stop()
		r.check(other.BeginTransaction())
		tamper(other)
		r.check(other.EndTransaction(t.Context(), commits))
		s = r.start(options)
		s.delivered("t", 0)
		r.wantEqual(s, "t")
		if reloaded := s.reloads("t") > 0; reloaded != bool(commits) || reloaded && s.table("t").Rows != 3 {
			t.Errorf("after a transaction that commits is %v, it has sent %d records in %d reloads", commits, s.table("t").Rows, s.reloads("t"))
		}
	}
}

// A topic that is made again under a client that knows no topic ids looks like one that has lost its end.
func TestKafkaATopicThatHasLostItsLastRecordsIsReloaded(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.config.ClientOptions = []kgo.Opt{kgo.MaxVersions(kversion.V2_7_0())}
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3)")
	s := r.follow("t")
	s.delivered("t", 3)
	s.stop()
	r.kafka.DeleteTopic(t, "t")
	s = r.follow("t")
	s.reloaded("t", 1)
	r.wantEqual(s, "t")
}

func TestKafkaAReloadMayBeAskedForWhileItsSourceIsStopped(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s := r.follow("t")
	s.delivered("t", 1)
	s.stop()
	if err := ReloadTables(t.Context(), r.config, "T"); err == nil || !strings.Contains(err.Error(), `did you mean "t"?`) {
		t.Errorf("a misspelled table gives %v", err)
	}
	r.check(ReloadTables(t.Context(), r.config, "t"))
	for _, want := range []TableDescription{{State: "stopped", Reload: askedFor}, {State: "stopped"}} {
		d, err := DescribeSource(t.Context(), r.config)
		if err != nil || d.Tables[0].State != want.State || d.Tables[0].Reload != want.Reload {
			t.Errorf("it is described as %+v, %v", d, err)
		}
		s = r.follow("t")
		s.delivered("t", 0)
		s.stop()
		if reloaded := s.reloads("t") > 0; reloaded != (want.Reload != "") || s.table("t").Rows > 0 {
			t.Errorf("it has sent %d records in %d reloads", s.table("t").Rows, s.reloads("t"))
		}
	}
}

func TestKafkaAReloadGetsPastAChangeThatCannotBeDelivered(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, price numeric(5,2))")
	s := r.follow("t")
	s.delivered("t", 0)
	r.Exec("INSERT INTO t VALUES (1, 'NaN')", "UPDATE t SET price = NULL")
	s.parked("t", "weir source postgres reload t --app-id "+r.config.AppID)
	r.check(ReloadTables(t.Context(), r.config, "t"))
	r.wantEqual(s, "t")

	r.Exec("INSERT INTO t VALUES (2, 'NaN')")
	s.parked("t", `column "price"`)
	r.Exec("ALTER TABLE t DROP price")
	r.wantEqual(s, "t")
}

type onProduce func(*kgo.Record)

func (f onProduce) OnProduceRecordBuffered(r *kgo.Record) { f(r) }

func TestKafkaAnInterruptedReloadSendsNoRowTwice(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	const rows = 45_000 // of a kilobyte, so that they take several Kafka transactions
	r.Exec("CREATE TABLE t (id int PRIMARY KEY, note text)", fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
	var large atomic.Int64
	var status connect.TableStatus
	var s *sourceRun
	r.config.ClientOptions = []kgo.Opt{kgo.WithHooks(onProduce(func(record *kgo.Record) {
		if len(record.Value) > 1000 && record.Topic == r.kafka.Prefix+"t" && large.Add(1) == rows-5000 {
			status = s.table("t")
			s.cancel()
		}
	}))}
	s = r.follow("t")
	s.delivered("t", rows)
	r.Exec("ALTER TABLE t ADD body text DEFAULT repeat('x', 1000)")
	kafkatest.Eventually(t, "the source is interrupted", s.ended)
	if sent := s.table("t").Rows - rows; status.State != connect.Reloading || status.Reload != `column "body" was added with values` || sent == 0 || sent == rows {
		t.Fatalf("it was %+v, and has sent %d rows again", status, sent)
	}
	s = r.follow("t")
	s.reloaded("t", 1)
	keys := map[string]int{}
	for _, record := range r.records("t") {
		if len(record.Value) > 1000 {
			keys[string(record.Key)]++
		}
	}
	if total := len(r.records("t")); len(keys) != rows || total != 2*rows {
		t.Errorf("%d rows have the new column, among %d records", len(keys), total)
	}
}

// Versions may be skipped, since a reload has only a row's latest.
func TestKafkaReloadsBesideWritersNeverRepeatARowOrTakeItBack(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id serial PRIMARY KEY, version int DEFAULT 1, note text)", "ALTER TABLE t ALTER note SET STORAGE EXTERNAL",
		"INSERT INTO t (note) SELECT repeat(md5(n::text), 70) FROM generate_series(1, 200) n")
	s := r.start(SourceOptions{Tables: []string{"t"}, Partitions: 3})
	s.delivered("t", 200)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for seed := range uint64(3) {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				row := fmt.Sprintf(" WHERE id = (SELECT min(id) FROM t WHERE id >= %d)", random.IntN(400))
				bump := "UPDATE t SET version = version + 1"
				sql := []string{bump + row, bump + row, bump + ", note = repeat(md5(random()::text), 70)" + row, "DELETE FROM t" + row, "INSERT INTO t DEFAULT VALUES"}[random.IntN(5)]
				_, _ = r.Pool.Exec(context.Background(), sql+"; SELECT pg_sleep(0.003)") // the table is the truth either way
			}
		})
	}
	for i := range 6 {
		r.check(ReloadTables(t.Context(), r.config, "t"))
		if i == 3 {
			r.Restart(r.Crash)
		}
		s.reloaded("t", i+1)
	}
	stop()
	writers.Wait()
	r.wantEqual(s, "t")
	versions := map[string]int{}
	for _, e := range r.events("t") {
		version := 1 << 30
		_, _ = fmt.Sscan(e.value["version"], &version) // a tombstone has none
		if version <= versions[e.key["id"]] {
			t.Fatalf("row %s has version %d after %d", e.key["id"], version, versions[e.key["id"]])
		}
		versions[e.key["id"]] = version
	}
}

// All of a table's users would queue behind the statement.
func TestKafkaAReadOfATableGivesWayToAStatementThatWaitsForIt(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s := r.follow("t")
	s.delivered("t", 1)
	// An open transaction in its topic holds the reload up, with the table's lock.
	holder, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers...), kgo.TransactionalID(r.kafka.Prefix+"holder"))
	r.check(err)
	defer holder.Close()
	r.check(holder.BeginTransaction())
	r.check(holder.ProduceSync(t.Context(), &kgo.Record{Topic: r.kafka.Prefix + "t", Key: []byte("k")}).FirstErr())
	r.check(ReloadTables(t.Context(), r.config, "t"))
	s.until("the reload has the table's lock", func() bool {
		return r.holds("count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE relation = 't'::regclass AND state = 'idle in transaction'")
	})
	r.Exec("ALTER TABLE t ADD n int DEFAULT 1")
	s.until("it has given way", func() bool { return strings.Contains(s.logged(), "waiting for the source's lock") })
	r.check(holder.EndTransaction(t.Context(), kgo.TryAbort))
	r.wantEqual(s, "t")
}

func TestKafkaATopicThatLosesRecordsIsParkedOrReloaded(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	topic := r.kafka.CreateTopic(t, "t", 1, "cleanup.policy=delete")
	r.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3)")
	s := r.follow("t")
	s.parked("t", "deletes old records")
	_, err := r.kafka.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, topic)
	r.check(err)
	s.delivered("t", 3)
	_, err = r.kafka.Admin.DeleteRecords(t.Context(), kadm.Offsets{topic: {0: {Topic: topic, At: 2}}})
	r.check(err)
	s.reloaded("t", 1)
	if sent := s.table("t").Rows; sent != 5 {
		t.Errorf("it has sent %d records", sent)
	}

	// The records may also go while it is parked, before its advice is followed.
	_, err = r.kafka.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("86400000")}}, topic)
	r.check(err)
	s.parked("t", "cleanup.policy=compact")
	_, err = r.kafka.Admin.DeleteRecords(t.Context(), kadm.Offsets{topic: {0: {Topic: topic, At: 3}}})
	r.check(err)
	_, err = r.kafka.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, topic)
	r.check(err)
	s.delivered("t", 6)

	r.kafka.DeleteTopic(t, "t")
	s.delivered("t", 9)
	r.wantEqual(s, "t")
}

func TestKafkaAColumnThatIsLeftOutNeverReachesKafka(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	r.Exec("CREATE TYPE pair AS (a text, b int)", "CREATE TABLE users (id int PRIMARY KEY, hash text, name text, grid int[], odd pair)",
		"CREATE TABLE cards (id int PRIMARY KEY, kind text, number text)",
		"INSERT INTO users VALUES (1, 'SECRET', 'a', NULL, ('SECRET', 1))", "INSERT INTO cards VALUES (1, 'gift', 'SECRET')")
	options := SourceOptions{Tables: []string{"users", "cards"}, Exclude: []string{"users.hash", "users.odd"}, Include: []string{"cards.kind"}}
	s := r.start(options)
	s.delivered("users", 1)
	s.delivered("cards", 1)
	r.Exec("INSERT INTO users VALUES (2, 'SECRET', 'b', '{{1},{2}}')", "ALTER TABLE cards ADD pin text DEFAULT 'SECRET'", "INSERT INTO cards VALUES (2, 'debit', 'SECRET')")
	s.until("there is a dead letter", func() bool { return s.table("users").DeadLetters > 0 })
	r.Exec("DELETE FROM users WHERE id = 2", "ALTER TABLE users RENAME hash TO digest", "INSERT INTO users VALUES (3, 'SECRET', 'c')")
	r.wantEqualTo(s, "users", "SELECT id, name FROM users")
	s.stop()
	r.Exec("ALTER TABLE users RENAME digest TO a", "INSERT INTO users VALUES (4, 'SECRET', 'd')", "ALTER TABLE users RENAME a TO b", "ALTER TABLE users DROP odd")
	s = r.start(options)
	r.wantEqualTo(s, "users", "SELECT id, name FROM users")
	r.wantEqualTo(s, "cards", "SELECT id, kind FROM cards")

	// A copy takes a name that the column once had. Nor does a reset forget any.
	r.Exec("ALTER TABLE users ADD digest text; UPDATE users SET digest = b; ALTER TABLE users DROP b", "INSERT INTO users (id, digest) VALUES (5, 'SECRET')")
	r.wantEqualTo(s, "users", "SELECT id, name FROM users")
	s.stop()
	r.check(ResetSource(t.Context(), r.config))
	s = r.start(options)
	r.wantEqualTo(s, "users", "SELECT id, name FROM users")

	// The slot still has values of a column that is gone by the time that it is excluded.
	s.stop()
	r.Exec("UPDATE users SET name = 'SECRET'", "ALTER TABLE users DROP name")
	options.Exclude = append(options.Exclude, "users.name")
	s = r.start(options)
	r.wantEqualTo(s, "users", "SELECT id FROM users")

	// In a table that takes this one's place, nothing says that the column is the same.
	r.Exec("DROP TABLE users; CREATE TABLE users (id int PRIMARY KEY, pw text, name text); INSERT INTO users VALUES (9, 'SECRET', 'a')")
	s.parked("users", `has "users.hash", but it has no such column`)
	s.stop()
	options.Exclude = []string{"users.pw", "users.name"}
	s = r.start(options)
	r.wantEqualTo(s, "users", "SELECT id FROM users")
	for _, topic := range []string{"users", "cards", "dead", "source-checkpoint"} {
		if slices.ContainsFunc(r.records(topic), func(record *kgo.Record) bool {
			return strings.Contains(fmt.Sprintf("%s %s", record.Value, record.Headers), "SECRET")
		}) {
			t.Errorf("it has reached topic %s", topic)
		}
	}
}
