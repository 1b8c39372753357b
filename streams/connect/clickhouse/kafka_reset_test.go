//go:build integration && unix

package clickhouse_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// reset gives ResetSink no more than it needs. It must succeed, or fail with some words.
func (s *scene) reset(words ...string) {
	s.t.Helper()
	err := clickhouse.ResetSink(s.t.Context(), connect.Config{AppID: s.config.AppID, Brokers: s.config.Brokers}, clickhouse.SinkOptions{DSN: s.options.DSN})
	if len(words) == 0 && err != nil {
		s.t.Fatal(err)
	}
	for _, want := range words {
		if err == nil || !strings.Contains(err.Error(), want) {
			s.t.Fatalf("the reset gives %v, want %q", err, want)
		}
	}
}

// resetOwn is reset for a table of the user's own, which they must empty first.
func (s *scene) resetOwn() {
	s.t.Helper()
	before := s.db.Texts("SELECT count() FROM " + s.options.Table)
	s.reset("may have rows of your own", "TRUNCATE TABLE")
	s.want("SELECT count() FROM "+s.options.Table, before...)
	s.db.Exec("TRUNCATE TABLE " + s.options.Table)
	s.reset()
}

func TestKafkaResetEmptiesOnlyTheSinksOwnTable(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.reset("check the AppID and the DSN")
	s.produceIDs(0, 10)
	sink := s.start().catchUp()
	s.reset("is running")
	sink.stop()

	s.db.Exec("CREATE DATABASE test2", "CREATE TABLE test2.t ENGINE = Memory AS SELECT 1")
	s.options.DSN += "2"
	s.reset("is not the one")
	s.want("SELECT count() FROM test2.t", "1")
	s.db.Exec("DROP TABLE test2.t")
	s.reset("check the DSN")
	s.options.DSN = s.db.DSN

	s.db.Exec("CREATE MATERIALIZED VIEW view ENGINE = MergeTree ORDER BY id POPULATE AS SELECT id FROM t")
	s.reset("`view` would get the rows")
	s.wantIDs(10)
	s.db.Exec("TRUNCATE TABLE view")

	// An insert that was on its way does not outlive the reset.
	s.produceIDs(10, 20)
	late := s.strand("INSERT INTO `", s.own)
	s.reset()
	s.reset()
	late.arrive()
	s.want("SELECT count() FROM t", "0")
	s.start().catchUp().stop()
	s.wantIDs(20)
	s.want("SELECT count() FROM view", "20")

	// The offsets have expired, and the topic is another.
	s.next("mirror")
	s.options.Mode = clickhouse.Mirror
	s.produceIDs(0, 10)
	s.start().catchUp().stop()
	s.kafka.DeleteGroup(t, s.config.AppID)
	s.kafka.DeleteTopic(t, s.options.Topic)
	s.kafka.CreateTopic(t, s.options.Topic, 1)
	s.connect()
	s.produceIDs(0, 5)
	s.start().fails("weir reset --app-id " + s.config.AppID)
	s.reset()
	s.start().catchUp().stop()
	s.start().catchUp().stop()
	s.wantIDs(5)

	s.db.Exec("DROP TABLE mirror", "DROP TABLE weir_fences")
	s.reset("start sink")
	s.start().fails("weir reset --app-id " + s.config.AppID)
	s.reset()
	s.start().catchUp().stop()
	s.wantIDs(5)

	s.config.AppID += "-second"
	s.start().catchUp().stop()
	s.reset("would lose its rows")
}
