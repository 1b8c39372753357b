//go:build integration

package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

// A versionRig has rows of an id and a version.
type versionRig struct {
	*sinkRig
	key, value func(...any) []byte
	summary    string // a query for the number of rows of each version
}

func newVersionRig(t *testing.T, db *dbtest.Postgres, table string, partitions int) *versionRig {
	r := newSinkRig(t, db, table, partitions)
	r.config.ClientOptions = []kgo.Opt{kgo.HeartbeatInterval(100 * time.Millisecond)}
	return &versionRig{r, r.schema("id int"), r.schema("version int"), "SELECT count(*) || ' of ' || coalesce(version, 0) FROM " + table + " GROUP BY version ORDER BY version"}
}

// rows returns keys and values in turn. Version 0 is a tombstone.
func (r *versionRig) rows(from, to, version int) (parts [][]byte) {
	for id := from; id < to; id++ {
		parts = append(parts, r.key(id), nil)
		if version > 0 {
			parts[len(parts)-1] = r.value(version)
		}
	}
	return parts
}

func (r *versionRig) reset() ([]string, error) {
	return postgres.ResetSink(r.Context(), connect.Config{AppID: r.config.AppID, Brokers: r.config.Brokers}, postgres.ResetOptions{DSN: r.options.DSN})
}

func TestKafkaSinkRefillsATableThatHasLostRows(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	db.Exec(`CREATE TABLE parted (id int PRIMARY KEY, version int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (50); CREATE TABLE high PARTITION OF parted DEFAULT`)
	// All run side by side, since each waits for an audit.
	cases := []struct {
		table, statement string
		refills, down    bool
		*versionRig
		run *sinkRun
	}{
		{table: "truncated", statement: "TRUNCATE truncated", refills: true},
		{table: "unwatched", statement: "TRUNCATE unwatched", refills: true, down: true},
		{table: "thinned", statement: "DELETE FROM thinned WHERE id = 20; SELECT pg_stat_force_next_flush()", refills: true},
		{table: "parted", statement: "TRUNCATE low", refills: true},
		{table: "narrowed", statement: "ALTER TABLE narrowed DROP version", refills: true},
		{table: "vacuumed", statement: "VACUUM FULL vacuumed"},
		{table: "purged", statement: "DELETE FROM purged WHERE id = 20; UPDATE weir_sink_progress SET digest = NULL WHERE table_name = 'purged'"},
	}
	for i := range cases {
		c := &cases[i]
		c.versionRig = newVersionRig(t, db, c.table, 3)
		c.send(c.rows(0, 90, 1)...)
		c.run = c.start().drain()
		c.send(append(c.rows(0, 10, 0), c.rows(40, 100, 2)...)...)
		c.run.drain()
		if c.down {
			c.run.stop()
		}
		db.Exec(c.statement)
		if c.down {
			c.run = c.start()
		}
	}
	for _, c := range cases {
		refills := "SELECT bool_or(refill_until > 0)::text FROM weir_sink_progress WHERE table_name = '" + c.table + "'"
		if c.refills {
			c.run.await(refills, "true").until("it follows again", func() bool { return c.run.Status().Tables[0].State == connect.Following })
			c.want(c.summary, "30 of 1", "60 of 2")
		}
		c.run.await("SELECT (sum(row_count) - (SELECT count(*) FROM "+c.table+"))::text FROM weir_sink_progress WHERE table_name = '"+c.table+"'", "0")
		c.want(refills, fmt.Sprint(c.refills))
		if n := strings.Count(c.run.logged(), "will be filled again"); n > 1 {
			t.Errorf("table %s was filled again %d times", c.table, n)
		}
	}

	r := newVersionRig(t, db, "beheaded", 1)
	r.send(r.rows(0, 10, 1)...)
	r.start().drain().stop()
	r.deleteRecordsBefore(4)
	db.Exec("TRUNCATE beheaded")
	s := r.start()
	if err := s.failure("has lost rows"); !errors.Is(err, streams.ErrDataLoss) {
		t.Errorf("%v is not ErrDataLoss", err)
	}
	r.start().obey("has lost rows").await(r.summary, "6 of 1")
}

func TestKafkaSinkEndsWithTheLatestValuesOfKeysThatMove(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	// grow also gives the rig a producer that knows of the new partitions.
	grow := func(r *versionRig, by int) {
		_, err := r.kafka.Admin.CreatePartitions(t.Context(), by, r.options.Topic)
		r.check(err)
		kafkatest.Eventually(t, "the partitions are there", func() bool {
			ends, err := kafka.ListOffsets(t.Context(), r.kafka.Client, kafka.HighWatermark, r.options.Topic)
			return err == nil && len(ends[r.options.Topic]) == 3+by
		})
		cluster := *r.kafka
		cluster.Client, err = kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...))
		r.check(err)
		r.Cleanup(cluster.Client.Close)
		r.kafka = &cluster
	}

	t.Run("partitions are added", func(t *testing.T) {
		r := newVersionRig(t, db, "grown", 3)
		r.sendAt(2*time.Minute, r.rows(0, 300, 1)...)
		r.start().drain().stop()
		r.want("SELECT count(*)::text FROM pg_tables WHERE tablename = 'weir_sink_keys'", "0")
		r.sendAt(time.Minute, r.rows(0, 300, 2)...)
		grow(r, 1)
		r.send(append(r.rows(0, 100, 0), r.rows(100, 300, 3)...)...)
		r.start().drain().stop()
		r.want(r.summary, "200 of 3")

		// From the start, by two instances.
		_, err := r.reset()
		r.check(err)
		r.start()
		r.start().drain()
		r.want(r.summary, "200 of 3")
	})

	t.Run("an older record comes in a later batch", func(t *testing.T) {
		r := newVersionRig(t, db, "overtaken", 3)
		r.sendAt(2*time.Minute, r.rows(0, 100, 1)...)
		s := r.start().drain()
		manual, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		r.check(err)
		defer manual.Close()
		put := func(partition int32, id int, value []byte, ago time.Duration) {
			record := &kgo.Record{Topic: r.options.Topic, Partition: partition, Key: r.key(id), Value: value, Timestamp: time.Now().Add(-ago)}
			r.check(manual.ProduceSync(t.Context(), record).FirstErr())
			s.drain()
		}
		put(0, 1, r.value(1), time.Minute)
		put(1, 1, r.value(3), 0)
		put(1, 2, nil, 0)
		put(0, 1, r.value(2), time.Minute)
		put(0, 2, r.value(2), time.Minute)
		r.want(r.summary, "98 of 1", "1 of 3")
	})

	t.Run("the key's schema changes", func(t *testing.T) {
		r := newVersionRig(t, db, "rekeyed", 3)
		old, next := r.schema("id "+decimal(5, 1)), r.schema("id "+decimal(6, 2))
		var rows, tombstones, rekeyed [][]byte
		for id := range byte(12) {
			rows, tombstones, rekeyed = append(rows, old([]byte{id}), r.value(1)), append(tombstones, old([]byte{id}), nil), append(rekeyed, next([]byte{10 * id}), r.value(2))
		}
		r.sendAt(time.Minute, rows...)
		s := r.start().drain()
		s.stop()
		r.send(append(tombstones, rekeyed...)...)
		r.start().drain()
		r.want(r.summary, "12 of 2")
	})
}

func TestKafkaSinkRefusesAWriteThatTheTableSkips(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	db.Exec(`CREATE TABLE choosy (id int PRIMARY KEY, version int);
		CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER no_13 BEFORE INSERT ON choosy FOR EACH ROW WHEN (new.id = 13) EXECUTE FUNCTION skip();
		CREATE TRIGGER no_3 BEFORE UPDATE ON choosy FOR EACH ROW WHEN (new.id = 3 AND new.version = 2) EXECUTE FUNCTION skip();
		CREATE TRIGGER thrift BEFORE UPDATE ON choosy FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
		CREATE ROLE limited LOGIN PASSWORD '` + dbtest.Password + `';
		GRANT ALL ON SCHEMA public TO limited; GRANT ALL ON choosy TO limited;
		ALTER TABLE choosy ENABLE ROW LEVEL SECURITY;
		CREATE POLICY anything ON choosy USING (true);
		CREATE POLICY keep_7 ON choosy AS RESTRICTIVE FOR DELETE USING (id <> 7)`)
	r := newVersionRig(t, db, "choosy", 1)
	r.options.DSN = strings.Replace(db.DSN, "postgres:"+dbtest.Password, "limited:"+dbtest.Password, 1)
	r.send(r.rows(0, 20, 1)...)
	_ = r.start().failure("offset 13 is refused", "has skipped the write")
	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	s := r.start().drain()
	r.send(append(append(r.rows(0, 5, 2), r.rows(5, 10, 0)...), r.rows(15, 20, 1)...)...)
	s.drain()
	if letters := s.Status().Tables[0].DeadLetters; letters != 3 {
		t.Errorf("there are %d dead letters, want one each for an insert, an update and a delete", letters)
	}
}

// loseTombstone deletes row 1, which is the fourth record, and has the cleaner remove that.
func (r *versionRig) loseTombstone(t *testing.T) {
	r.send(r.rows(1, 2, 0)...)
	filler := 100
	kafkatest.Eventually(t, "the cleaner has removed the tombstone", func() bool {
		filler++
		r.send(r.rows(filler, filler+1, 2)...)
		topic, err := kafka.DescribeTopic(t.Context(), r.kafka.Client, r.options.Topic)
		r.check(err)
		fetched, err := kafka.Fetch{Topic: topic, From: 3}.Do(t.Context(), r.kafka.Client)
		return err == nil && len(fetched.Records) > 0 && fetched.Records[0].Offset > 3
	})
}

func TestKafkaSinkFindsATombstoneThatExpiredUnderASettingThatItNeverSaw(t *testing.T) {
	t.Parallel()
	r := newVersionRig(t, dbtest.NewPostgres(t), "stale", 1)
	keepTombstones := func(ms string) {
		r.check(kafka.AlterConfig(t.Context(), r.kafka.Client, r.options.Topic,
			kafka.TopicConfig{"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": ms}))
	}
	keepTombstones("86400000")
	r.send(r.rows(0, 3, 1)...)
	r.start().drain().stop()
	keepTombstones("100")
	r.loseTombstone(t)
	keepTombstones("86400000")
	_ = r.start().failure("weir reset --app-id " + r.config.AppID)
	_, err := r.reset()
	r.check(err)
	r.start().drain()
	r.want("SELECT id::text FROM stale WHERE version = 1 ORDER BY id", "0", "2")
}

func TestKafkaSinkThatMissedATombstoneStopsAndIsReset(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	r := newVersionRig(t, db, "stale", 1)
	r.check(kafka.AlterConfig(t.Context(), r.kafka.Client, r.options.Topic,
		kafka.TopicConfig{"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "100"}))
	if _, err := r.reset(); err == nil || !strings.Contains(err.Error(), "has no progress") {
		t.Errorf("resetting a sink that never ran gives %v", err)
	}
	r.send(r.rows(0, 3, 1)...)
	s := r.start().drain()
	if _, err := r.reset(); err == nil || !strings.Contains(err.Error(), "is running") {
		t.Errorf("resetting a sink that runs gives %v", err)
	}
	commits, err := r.kafka.Admin.FetchOffsets(t.Context(), r.config.AppID)
	r.check(err)
	if metadata := commits[r.options.Topic][0].Metadata; !strings.Contains(metadata, `"weirPostgres":1`) || !strings.Contains(metadata, `"table":"stale"`) {
		t.Errorf("the group's metadata is %s", metadata)
	}
	s.stop()

	r.loseTombstone(t)
	if err := r.start().failure("tombstones are gone", "weir reset --app-id "+r.config.AppID); !errors.Is(err, streams.ErrDataLoss) {
		t.Errorf("%v is not ErrDataLoss", err)
	}
	done, err := r.reset()
	if err != nil || len(done) != 3 {
		t.Fatalf("the reset gives %q and %v", done, err)
	}
	r.start().drain()
	r.want("SELECT id::text FROM stale WHERE version = 1 ORDER BY id", "0", "2")
}

func TestKafkaResetLeavesATableThatTheSinkNeverWrote(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	db.Exec("CREATE TABLE precious (other int PRIMARY KEY)", "INSERT INTO precious VALUES (1)")
	r := newVersionRig(t, db, "precious", 1)
	r.send(r.rows(0, 1, 1)...)
	_ = r.start().failure(`its key is ("id")`)
	r.config.DeadLetterTopic = r.kafka.Prefix + "dead"
	r.start().drain().stop()
	_, err := r.reset()
	r.check(err)
	r.want("SELECT count(*) || '/' || (SELECT count(*) FROM weir_sink_progress) FROM precious", "1/0")
}

func TestKafkaSinkGoesOnFromFormat1(t *testing.T) {
	t.Parallel()
	db := dbtest.NewPostgres(t)
	r := newVersionRig(t, db, "released", 1)
	// The second record renamed a field, and gave it a column of its own.
	renamed := r.schema(aliased("edition", "int", "version"), `{"name":"extra","type":"int","default":9}`)
	r.send(r.key(1), r.value(1), r.key(2), renamed(2, 2))
	topic, err := kafka.DescribeTopic(t.Context(), r.kafka.Client, r.options.Topic)
	r.check(err)
	db.Exec(fmt.Sprintf(`
		CREATE TABLE released (id integer PRIMARY KEY, version integer, edition integer, extra integer);
		INSERT INTO released VALUES (1, 1, NULL, NULL), (2, NULL, 2, 2);
		CREATE TABLE weir_sink_progress (app_id text NOT NULL, partition integer NOT NULL, format integer NOT NULL, topic text NOT NULL,
			topic_id uuid NOT NULL, epoch bigint NOT NULL, next_offset bigint NOT NULL, table_name text NOT NULL, target regclass,
			columns text[] NOT NULL DEFAULT '{}', PRIMARY KEY (app_id, partition));
		INSERT INTO weir_sink_progress VALUES ('%s', 0, 1, '%s', '%x', 4, 2, 'released', 'released', '{version,edition,extra}');
		CREATE ROLE writer LOGIN PASSWORD '%s';
		GRANT SELECT, INSERT, UPDATE ON weir_sink_progress TO writer; GRANT SELECT, INSERT, UPDATE, DELETE ON released TO writer`,
		r.config.AppID, topic.Name, topic.ID[:], dbtest.Password))
	r.options.DSN = strings.Replace(db.DSN, "postgres:"+dbtest.Password, "writer:"+dbtest.Password, 1)
	r.send(r.key(3), renamed(3, 3))
	s := r.start().obey("run as its owner").drain()
	r.want("SELECT released::text FROM released ORDER BY id", "(1,,1,9)", "(2,,2,2)", "(3,,3,3)")
	s.await("SELECT concat_ws('/', format, epoch, next_offset, row_count, refill_until) FROM weir_sink_progress", "2/5/3/3/0")
	if rows := s.Status().Tables[0].Rows; rows != 1 {
		t.Errorf("it has written %d rows, want only the new one", rows)
	}
}

func TestKafkaSinksToAServerAndToItsCopyDoNotShareThePartitions(t *testing.T) {
	t.Parallel()
	// To a role that may not see their identifiers, two servers look as alike as copies do.
	server := func() (*dbtest.Postgres, string) {
		db := dbtest.NewPostgres(t)
		db.Exec("CREATE ROLE clerk LOGIN PASSWORD '"+dbtest.Password+"'", "GRANT ALL ON SCHEMA public TO clerk", "REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
		return db, strings.Replace(db.DSN, "postgres:"+dbtest.Password, "clerk:"+dbtest.Password, 1)
	}
	db, dsn := server()
	r := newVersionRig(t, db, "twins", 2)
	r.options.DSN = dsn
	other := *r.sinkRig
	other.db, other.options.DSN = server()
	first, second := r.start(), other.start()
	sent := 0
	kafkatest.Eventually(t, "one of them stops", func() bool {
		r.send(r.rows(sent, sent+10, 1)...)
		sent += 10
		return first.ended() || second.ended()
	})
	if second.ended() {
		first = second
	}
	_ = first.failure("a copy of the server", "an AppID of its own")
}
