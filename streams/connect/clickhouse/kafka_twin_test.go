//go:build integration && unix

package clickhouse_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// naive is the sink that one would write first. It keeps its offset in a table, written after
// the rows, and even gives each insert a token of its offsets. It serves one partition of ids.
func (s *scene) naive(dsn string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done, topic, table := make(chan struct{}), s.options.Topic, s.options.Table
	ask := func(sql, token string) (string, error) {
		response, err := http.Post(strings.TrimSuffix(dsn, "test")+"?database=test&async_insert=0&insert_deduplication_token="+token, "", strings.NewReader(sql))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return strings.TrimSpace(string(answer)), err
	}
	go func() {
		defer close(done)
		stored, _ := ask("SELECT max(next) FROM naive_progress WHERE topic = '"+topic+"'", "")
		next, err := strconv.ParseInt(stored, 10, 64)
		if err != nil {
			return
		}
		reader, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers...), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(next)}}))
		if err != nil {
			return
		}
		defer reader.Close()
		for err == nil {
			records, from, sql := reader.PollFetches(ctx).Records(), next, "INSERT INTO `"+table+"` (id) FORMAT TSV\n"
			if ctx.Err() != nil {
				return
			}
			for _, r := range records {
				id, _ := binary.Varint(r.Value[5:])
				sql, next = sql+fmt.Sprintln(id), r.Offset+1
			}
			if _, err = ask(sql, fmt.Sprint(from, "-", next)); err == nil {
				_, err = ask(fmt.Sprintf("INSERT INTO naive_progress VALUES ('%s', %d)", topic, next), "")
			}
		}
	}()
	return func() { cancel(); <-done }
}

func (s *scene) hasIDs(n int) bool {
	return s.db.Texts("SELECT uniqExact(id) FROM " + s.options.Table)[0] == fmt.Sprint(n)
}

func (s *scene) awaitIDs(n int) {
	s.t.Helper()
	kafkatest.Eventually(s.t, fmt.Sprint("the table has ", n, " ids"), func() bool { return s.hasIDs(n) })
}

// Each case puts the ids below 3,000 through owners of one kind, into a plain MergeTree
// that remembers only its last insert.
func TestKafkaBookkeepingThatLiesDoublesTheNaiveTwinsRowsAndNotWeirs(t *testing.T) {
	t.Parallel()
	s := newScene(t, 1)
	s.db.Exec("CREATE TABLE naive_progress (topic String, next Int64) ENGINE = MergeTree ORDER BY topic")
	type owner = func(dsn string) (stop func())
	insert := func() string { return "INSERT INTO `" + s.options.Table }

	cases := map[string]func(own owner, books string){
		"the old owner's insert arrives after the new owner has moved on": func(own owner, _ string) {
			s.produceIDs(0, 1000)
			zombie := s.strand(insert(), own)
			s.produceIDs(1000, 2000)
			defer own(s.db.DSN)()
			s.awaitIDs(2000)
			s.produceIDs(2000, 3000)
			s.awaitIDs(3000)
			zombie.arrive()
		},
		"the old owner is still inserting when the new owner starts": func(own owner, _ string) {
			s.produceIDs(0, 1000)
			finish := s.strand(insert(), own).begin()
			s.produceIDs(1000, 3000)
			var tries atomic.Int32
			prefix := []byte(insert())
			defer own(s.through(func(_ string, body []byte) []byte {
				if bytes.HasPrefix(body, prefix) {
					tries.Add(1)
				}
				return body
			}))()
			kafkatest.Eventually(t, "the new owner has written all, or keeps trying", func() bool { return tries.Load() > 3 || s.hasIDs(3000) })
			finish()
			s.awaitIDs(3000)
		},
		"the new owner reads from a replica that lags": func(own owner, books string) {
			for i := range 2 {
				s.produceIDs(1000*i, 1000*(i+1))
				stop := own(s.db.DSN)
				s.awaitIDs(1000 * (i + 1))
				stop()
				if i == 0 {
					s.db.Exec("CREATE TABLE lagging_" + books + " ENGINE = Memory AS SELECT * FROM " + books)
				}
			}
			s.produceIDs(2000, 3000)
			var stale atomic.Bool
			defer own(s.through(func(_ string, body []byte) []byte {
				lagging := bytes.ReplaceAll(body, []byte("FROM "+books), []byte("FROM lagging_"+books))
				stale.CompareAndSwap(false, len(lagging) > len(body))
				return lagging
			}))()
			s.awaitIDs(3000)
			if !stale.Load() {
				t.Error("no read was made stale")
			}
		},
	}
	for name, play := range cases {
		for books, own := range map[string]owner{"naive_progress": s.naive, "weir_fences": s.own} {
			s.next(fmt.Sprint("t", s.schemas))
			s.db.Exec("CREATE TABLE " + s.options.Table + " (id Int64) ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 1")
			play(own, books)
			count := s.db.Texts("SELECT count() FROM " + s.options.Table)[0]
			t.Logf("%s, with %s: %s rows for 3000 records", name, books, count)
			if doubled, naive := count != "3000", books == "naive_progress"; doubled != naive {
				t.Errorf("%s: the sink with %s leaves %s rows for 3000 records", name, books, count)
			}
		}
	}
}
