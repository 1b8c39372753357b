//go:build integration

package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

func (r *sourceRig) awaitFreeSlot() {
	r.t.Helper()
	kafkatest.Eventually(r.t, "the slot is free", func() bool { return r.holds("count(*) = 0 FROM pg_replication_slots WHERE active") })
}

func TestKafkaASourceThatHasLostChangesReloadsOnlyWhatDiffers(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		r.Exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT generate_series(1, 100), 0")
		s := r.follow("t")
		s.delivered("t", 100)
		name := slotName(r.config.AppID)
		dropSlot := "SELECT pg_drop_replication_slot('" + name + "')"
		for i, c := range []struct {
			why string
			sql []string
		}{
			{"no longer exists", []string{dropSlot}},
			{"made anew", []string{dropSlot, "SELECT pg_create_logical_replication_slot('" + name + "', 'pgoutput')"}},
			{"something else has read it", []string{"SELECT pg_replication_slot_advance('" + name + "', pg_current_wal_lsn())"}},
			{"publication was dropped", []string{"DROP PUBLICATION " + name}},
			{"given up the log", []string{
				"ALTER SYSTEM SET max_slot_wal_keep_size = 1", "SELECT pg_reload_conf()", "SELECT pg_switch_wal()", "CHECKPOINT", "SELECT pg_switch_wal()", "CHECKPOINT",
				"SELECT pg_switch_wal()", "CHECKPOINT", "ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()",
			}},
		} {
			s.stop()
			r.awaitFreeSlot()
			r.Exec(fmt.Sprintf("DELETE FROM t WHERE id = %d; UPDATE t SET n = n + 1 WHERE id = 100", i+1))
			r.Exec(c.sql...)
			s = r.follow("t")
			r.wantEqual(s, "t")
			if sent := s.table("t").Rows; sent != 2 || !strings.Contains(s.logged(), c.why) {
				t.Errorf("it has sent %d records, want 2 because of %q", sent, c.why)
			}
			r.drain(s, "t", fmt.Sprint(200+i))
		}

		// The server ends no stream for this, and from 18 on only leaves out all changes.
		r.Exec("DROP PUBLICATION "+name, "DELETE FROM t WHERE id = 50")
		r.wantEqual(s, "t")
		r.drain(s, "t", "300")
		if r.is18() && !r.holds("failover FROM pg_replication_slots") {
			t.Error("the slot is not one for failover")
		}
	})
}

// A copy of the disk has the same system identifier, and the slot.
func TestKafkaASourceFollowsAServerThatHasGoneBackInTime(t *testing.T) {
	t.Parallel()
	const grow = "CREATE TABLE filler AS SELECT generate_series(1, 200000)"
	for name, c := range map[string]struct {
		mode        Mode
		lost, since string // what is written after the copy, and after the restore
	}{
		"its log is shorter":          {Stream, "INSERT INTO t SELECT generate_series(10, 1000)", ""},
		"its log has grown":           {Stream, "INSERT INTO t SELECT generate_series(10, 1000)", grow},
		"both were written":           {Stream, "UPDATE t SET n = 1", "UPDATE t SET n = 2 WHERE id = 1; COMMIT; " + grow},
		"only the new one is written": {Stream, "CREATE TABLE other AS SELECT generate_series(1, 10000)", "UPDATE t SET n = 2 WHERE id = 1; COMMIT; " + grow},
		"it is polled":                {Poll, "INSERT INTO t (n) VALUES (1), (1)", "SELECT setval('t_id_seq', 2); INSERT INTO t (n) VALUES (2), (2), (2)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newSourceRig(t)
			r.Exec("CREATE TABLE t (id serial PRIMARY KEY, n int)", "INSERT INTO t (n) VALUES (0), (0)")
			data, options := r.Texts("SHOW data_directory")[0], SourceOptions{Tables: []string{"t"}, Mode: c.mode}
			s := r.start(options)
			s.delivered("t", 2)
			r.Restart(func() error { return errors.Join(r.Shutdown(), exec.Command("cp", "-a", data, data+".old").Run()) })
			r.Exec(c.lost)
			lsn := r.Texts("SELECT pg_current_wal_lsn()")[0]
			s.until("it has read all", func() bool {
				return r.holds("count(*) = 0 FROM pg_replication_slots WHERE confirmed_flush_lsn < '" + lsn + "'")
			})
			r.wantEqual(s, "t")
			s.stop()
			if strings.Contains(s.logged(), "reloading") {
				t.Error("a mere restart was taken for a restore")
			}

			r.Restart(func() error { return errors.Join(r.Crash(), os.RemoveAll(data), os.Rename(data+".old", data)) })
			r.Exec(c.since)
			s = r.start(options)
			s.reloaded("t", 1)
			r.wantEqual(s, "t")
			r.Exec("INSERT INTO t (n) VALUES (3)")
			r.wantEqual(s, "t")
		})
	}
}

func TestKafkaAfterAFailoverASourceGoesOnFromTheStandbysSlotOrReloads(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)", "INSERT INTO t VALUES (1), (2)")
		standby, keepsSlot := r.Standby("hot_standby_feedback=on"), r.is18()
		s := r.follow("t")
		s.delivered("t", 2)
		r.Exec("UPDATE t SET version = 2")
		s.delivered("t", 4)
		// A copy becomes lasting only once the slot has passed what the standby still keeps.
		s.until("the standby has the slot", func() bool {
			if !keepsSlot {
				return true
			}
			r.Exec("SELECT pg_log_standby_snapshot()")
			standby.Exec("SELECT pg_sync_replication_slots()")
			return slices.Equal(standby.Texts("SELECT synced AND NOT temporary FROM pg_replication_slots"), []string{"t"})
		})
		s.stop()
		r.Exec("UPDATE t SET version = 3", "UPDATE t SET version = 4 WHERE id = 1")
		r.check(r.Shutdown())
		standby.Exec("SELECT pg_promote()")

		r.Postgres = standby
		s = r.follow("t")
		r.drain(s, "t", "3")
		r.wantEqual(s, "t")
		if reloaded := s.reloads("t") > 0; reloaded == keepsSlot {
			t.Errorf("it has reloaded is %v", reloaded)
		} else if keepsSlot {
			r.wantOnce("t")
		}
	})
}

func TestKafkaAResetSourceTakesAnotherDatabaseAndModeAndKeepsItsTopics(t *testing.T) {
	t.Parallel()
	r := newSourceRig(t)
	const table = "CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t (n) VALUES (1), (2), (3)"
	r.Exec(table)
	first := r.follow("t")
	first.delivered("t", 3)
	r.Postgres = dbtest.NewPostgres(t)
	r.Exec(table, "DELETE FROM t WHERE id = 1")
	options := SourceOptions{Tables: []string{"t"}, Mode: Poll}
	_ = r.start(options).fails(`run "weir reset --app-id ` + r.config.AppID)

	r.check(ResetSource(t.Context(), r.config))
	if err := first.fails("one source at a time"); !errors.Is(err, streams.ErrFenced) {
		t.Errorf("%v is not ErrFenced", err)
	}
	s := r.start(options)
	r.wantEqual(s, "t")
	if sent := s.table("t").Rows; sent != 1 {
		t.Errorf("it has sent %d records", sent)
	}
}

// storeFormat1 replaces a stopped source's checkpoints with what the first release would have left.
func (r *sourceRig) storeFormat1() {
	r.t.Helper()
	records := slices.DeleteFunc(r.records("source-checkpoint"), func(r *kgo.Record) bool { return string(r.Key) != checkpointKey })
	c, err := decodeAlone(records[len(records)-1].Value)
	r.check(err)
	var tables []string
	for name, t := range c.Tables {
		position, _ := json.Marshal(t.Position) // numbers always have a form
		tables = append(tables, fmt.Sprintf(`%q:{"topic":%q,"topicId":%q,"partitions":%d,"relation":%d,"membership":%d,"key":["id"],"keySchema":%d,"valueSchema":1,"position":%s,"loaded":true}`,
			name, t.Topic, t.TopicID, t.Partitions, t.Relation, t.Membership, t.KeySchema, position))
	}
	r.kafka.DeleteTopic(r.t, "source-checkpoint")
	topic := r.kafka.CreateTopic(r.t, "source-checkpoint", 1, "cleanup.policy=compact")
	text := fmt.Sprintf(`{"format":1,"owner":"A","mode":"stream","database":%q,"lsn":%d,"tables":{%s}}`, c.Database, uint64(c.LSN), strings.Join(tables, ","))
	client, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers...))
	r.check(err)
	defer client.Close()
	r.check(client.ProduceSync(r.t.Context(), &kgo.Record{Topic: topic, Key: []byte("checkpoint"), Value: []byte(text)}).FirstErr())
}

func TestKafkaASourceOfFormat1GoesOnWithEachChangeAndFixesWhatItHadMissed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, r *sourceRig) {
		name := slotName(r.config.AppID)
		r.Exec("CREATE TABLE t (id int PRIMARY KEY, version int DEFAULT 1)", "INSERT INTO t VALUES (1), (2)", strings.ReplaceAll(partitionedTable+"; "+fillTable, "@", "parted"))
		if r.is18() { // as that release made them
			r.Exec("CREATE PUBLICATION "+name+" WITH (publish_via_partition_root, publish_generated_columns = stored)", "SELECT pg_create_logical_replication_slot('"+name+"', 'pgoutput')")
		}
		s := r.follow("t", "parted")
		s.delivered("t", 2)
		s.delivered("parted", 20)
		if r.is18() && !r.holds("failover FROM pg_replication_slots") {
			t.Error("the slot has not become one for failover")
		}
		s.stop()
		r.storeFormat1()
		if err := ReloadTables(t.Context(), r.config, "t"); err == nil || !strings.Contains(err.Error(), "earlier release") {
			t.Errorf("a reload gives %v", err)
		}
		r.Exec("UPDATE t SET version = 2", "UPDATE t SET version = 3", "DROP TABLE parted_low")

		s = r.follow("t", "parted")
		s.reloaded("t", 1)
		r.wantEqual(s, "parted")
		r.drain(s, "t", "3")
		r.wantOnce("t")
		if sent := s.table("t").Rows + s.table("parted").Rows; sent != 10 {
			t.Errorf("it has sent %d records", sent)
		}
	})
}
