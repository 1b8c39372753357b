//go:build integration && unix

package clickhouse_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

func TestKafkaMirrorWhoseTTLWouldExpireTombstonesIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	key, row := s.encoder("id", long), s.encoder("at", logical("long", "timestamp-millis"))
	for i, c := range []struct {
		ttl     string
		refused bool
	}{
		{"toDateTime(at) + INTERVAL 30 DAY", true},
		{"toDateTime(_timestamp) + INTERVAL 30 DAY, toDateTime(_timestamp) WHERE `at` < '2000-01-01'", true},
		{"toDateTime(_timestamp) + INTERVAL 30 DAY", false},
		{"toDateTime(at) + INTERVAL 30 DAY RECOMPRESS CODEC(ZSTD)", false},
	} {
		s.next(fmt.Sprint("t", i))
		s.options.Mode = clickhouse.Mirror
		s.produce(key(1), row(time.Now()), key(2), row(time.Now()))
		sink := s.start().catchUp()
		s.db.Exec("ALTER TABLE " + s.options.Table + " MODIFY TTL " + c.ttl)
		s.produce(key(1), nil)
		if c.refused {
			s.db.Exec(sink.fails(`a TTL on column "at"`).advice())
			sink = s.start()
		}
		sink.catchUp().stop()
		s.db.Exec("OPTIMIZE TABLE " + s.options.Table + " FINAL")
		s.want("SELECT id FROM "+s.options.Table+" FINAL", "2")
	}
}

// asFormat1 leaves a mirror of the columns id and n as the first release did, with the topic's records so far in it.
func (s *scene) asFormat1() {
	s.t.Helper()
	table := s.options.Table
	s.db.Exec("CREATE TABLE " + table + ` (id Int64, n Int32, _partition Int32, _offset Int64 CODEC(Delta, LZ4),
		_timestamp DateTime64(3, 'UTC') CODEC(Delta, LZ4), _deleted UInt8) ENGINE = ReplacingMergeTree(_offset, _deleted) ORDER BY (id)
		SETTINGS non_replicated_deduplication_window = 10000, allow_nullable_key = 1`)
	s.start().catchUp().stop()
	s.want("SELECT max(_offset) < 1000 FROM "+table, "1")
	s.db.Exec("ALTER TABLE " + table + " RESET SETTING fsync_after_insert, fsync_part_directory, min_rows_to_fsync_after_merge")
	commits, err := s.kafka.Admin.FetchOffsets(s.t.Context(), s.config.AppID)
	if err != nil {
		s.t.Fatal(err)
	}
	offsets, id := commits.Offsets(), s.db.Texts("SELECT uuid FROM system.tables WHERE name = '" + table + "'")[0]
	for partition, offset := range offsets[s.options.Topic] {
		offset.Metadata = fmt.Sprintf(`{"weirClickHouse":1,"table":%q,"epoch":1}`, id)
		offsets[s.options.Topic][partition] = offset
	}
	if err := s.kafka.Admin.CommitAllOffsets(s.t.Context(), s.config.AppID, offsets); err != nil {
		s.t.Fatal(err)
	}
}

func TestKafkaMirrorHasTheLatestValuesAfterItsTopicGainsPartitions(t *testing.T) {
	t.Parallel()
	s := newScene(t, 2)
	key, row := s.encoder("id", long), s.encoder("n", integer)
	const keys = 20
	round := func(n, times int) {
		var records [][]byte
		for i := range keys * times {
			records = append(records, key(i%keys), row(n))
		}
		s.produce(records...)
	}
	for _, when := range []string{"running", "stopped", "unborn", "released", "released_and_behind"} {
		s.next(when)
		s.options.Mode = clickhouse.Mirror
		round(1, 20)
		var sink *running
		switch when {
		case "running":
			sink = s.start().catchUp()
		case "stopped":
			s.start().catchUp().stop()
		case "released":
			s.asFormat1()
		case "released_and_behind":
			s.asFormat1()
			round(2, 5)
		}
		if _, err := s.kafka.Admin.UpdatePartitions(t.Context(), 5, s.options.Topic); err != nil {
			t.Fatal(err)
		}
		s.await("the partitions show", func() bool {
			ends, err := s.kafka.Admin.ListEndOffsets(t.Context(), s.options.Topic)
			return err == nil && ends.Error() == nil && len(ends[s.options.Topic]) == 5
		})
		s.connect()
		round(3, 1)
		for id := range keys / 2 {
			s.produce(key(id), nil)
		}
		if sink == nil {
			sink = s.start()
		}
		sink.shows("SELECT n, count(), min(id) FROM "+when+" FINAL GROUP BY n", "3\t10\t10").catchUp().stop()
		s.want("SELECT n, count(), min(id) FROM "+when+" FINAL GROUP BY n", "3\t10\t10")
	}

	// Within a partition the offset decides, whatever the timestamps say.
	s.next("disordered")
	s.options.Mode = clickhouse.Mirror
	now := time.Now()
	s.produceTo(0, now.Add(30*time.Minute), key(1), row(1))
	s.start().catchUp().stop()
	s.produceTo(0, now.Add(-time.Hour), key(1), row(2))
	s.start().catchUp().stop()
	s.want("SELECT n FROM disordered FINAL", "2")
	s.produceTo(1, time.Time{}, key(1), row(3))
	s.start().catchUp().stop()
	s.want("SELECT n FROM disordered FINAL", "3")
}

func TestKafkaMirrorThatMayHaveMissedATombstoneStopsAndTheAdviceWorks(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.next("t", "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0", "delete.retention.ms=100")
	log := *s
	log.options.Table, log.config.AppID = "log", s.config.AppID+"-log"
	s.options.Mode = clickhouse.Mirror
	s.produceIDs(0, 3)
	appender := log.start().catchUp()
	s.start().catchUp().stop()
	key := s.encoder("id", long)
	s.produce(key(2), nil)
	s.await("the tombstone has expired", func() bool {
		s.produceIDs(0, 1)
		for _, r := range s.read(s.options.Topic) {
			if r.Value == nil {
				return false
			}
		}
		return true
	})
	if err := s.start().fails("tombstones are gone", "weir reset --app-id "+s.config.AppID).err; !errors.Is(err, streams.ErrDataLoss) {
		t.Errorf("the error is not ErrDataLoss: %v", err)
	}
	compared(appender.catchUp()) // it has rows whose records are gone

	// The comparison finds the row too, if the sink has gone past the place.
	all := s.read(s.options.Topic)
	s.commit(all[len(all)-1].Offset+1, `{"weirClickHouse":2,"epoch":1000,"table":"`+s.db.Texts("SELECT uuid FROM system.tables WHERE name = 't'")[0]+`"}`)
	s.db.Exec(s.start().fails("whose keys the topic no longer has").advice())
	compared(s.start().showsIDs(2).catchUp())

	s.reset()
	s.start().catchUp().showsIDs(2)
}
