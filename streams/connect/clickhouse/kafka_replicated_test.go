//go:build integration && linux && amd64

package clickhouse_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

func TestKafkaReplicatedDatabaseGetsReplicatedTablesWithEachRowOnce(t *testing.T) {
	t.Parallel()
	s := newSceneOn(t, 1, dbtest.NewClickHouseReplica(t))
	log, mirror := s.fork("log", clickhouse.Append), s.fork("mirror", clickhouse.Mirror)
	for _, each := range []*scene{log, mirror} {
		each.produceIDs(0, 100)
		each.strand("INSERT INTO `", each.own).arrive()
	}
	s.want("SELECT table, engine FROM system.replicas ORDER BY table",
		"log\tReplicatedMergeTree", "mirror\tReplicatedReplacingMergeTree", "weir_fences\tReplicatedReplacingMergeTree")

	// The insert whose answer was lost is repeated after a crash, and then the schema changes.
	s.db.Restart()
	key, narrow, wide := s.encoder("id", long), s.encoder("id", long, "n", integer), s.encoder("id", long, "m", long+was("n"))
	for _, each := range []*scene{log, mirror} {
		each.produce(key(100), narrow(100, 1))
		sink := each.start().catchUp()
		each.produce(key(101), wide(101, 1<<40))
		sink.showsIDs(102).shows("SELECT m FROM "+each.options.Table+" WHERE id >= 100 ORDER BY id", "1", "1099511627776").catchUp().stop()
	}

	// Rows that a replica lacks may be on another, so only a mirror can take them again.
	s.db.Exec("DELETE FROM log WHERE id = 7", "DELETE FROM mirror WHERE id = 7")
	mirror.start().showsIDs(102)
	sink := log.start()
	sink.waitsFor("if this lasts, start over with weir reset")
	if state := sink.Status().Tables[0].State; state == connect.Following {
		t.Errorf("the table is %s", state)
	}
	sink.stop()
	log.reset()
	sink = log.start().showsIDs(102).catchUp()
	s.db.Exec("ALTER TABLE log UPDATE m = 2 WHERE id = 7")
	if statement := sink.fails("have been changed", "weir reset").advice(); statement != "" {
		t.Errorf("the advice is %s, after which the sink would wait for the rows", statement)
	}

	s.db.Exec("CREATE TABLE local" + plainTable + remembers)
	s.next("local")
	s.start().fails("only one replica would have its rows", "engine ReplicatedMergeTree")
}
