//go:build integration

package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
)

// A sourceRig is a database and a cluster for sources to run between.
type sourceRig struct {
	*dbtest.Postgres
	t      testing.TB
	kafka  *kafkatest.Cluster
	config connect.Config
}

func newSourceRig(t testing.TB, settings ...string) *sourceRig {
	t.Helper()
	return newSourceRigOn(t, dbtest.NewPostgres(t, settings...))
}

// onBothVersions runs a test on the installed server, and on 18, which has more rules for publications.
func onBothVersions(t *testing.T, test func(*testing.T, *sourceRig)) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...string) *dbtest.Postgres{"installed": dbtest.NewPostgres, "18": dbtest.NewPostgres18} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newSourceRigOn(t, start(t)))
		})
	}
}

func (r *sourceRig) is18() bool {
	return r.holds("current_setting('server_version_num')::int >= 180000")
}

func newSourceRigOn(t testing.TB, db *dbtest.Postgres) *sourceRig {
	t.Helper()
	r := &sourceRig{Postgres: db, t: t, kafka: kafkatest.Real(t)}
	registry, err := schemaregistry.Connect(r.kafka.RegistryURL)
	r.check(err)
	r.config = connect.Config{AppID: r.kafka.Prefix + "source", Brokers: r.kafka.Brokers, Registry: registry}
	return r
}

func (r *sourceRig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

type sourceRun struct {
	*Source
	t      testing.TB
	cancel context.CancelFunc
	done   chan struct{}
	err    error

	mu  sync.Mutex
	log strings.Builder
}

func (s *sourceRun) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *sourceRun) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (r *sourceRig) follow(tables ...string) *sourceRun {
	return r.start(SourceOptions{Tables: tables})
}

// start runs a source until the test ends, and then looks for the password in all that it said.
func (r *sourceRig) start(options SourceOptions) *sourceRun {
	r.t.Helper()
	if options.DSN == "" {
		options.DSN = r.DSN
	}
	options.Prefix, options.PollInterval = r.kafka.Prefix, 20*time.Millisecond
	s, config := &sourceRun{t: r.t, done: make(chan struct{})}, r.config
	config.Logger = slog.New(slog.NewTextHandler(s, nil))
	var err error
	s.Source, err = NewSource(config, options)
	r.check(err)
	if _, timed := r.t.(*testing.B); !timed {
		s.checkEvery = 400 * time.Millisecond
	}
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(s.done)
		s.err = s.Run(ctx)
	}()
	r.t.Cleanup(func() {
		s.cancel()
		<-s.done
		if said := fmt.Sprint(s.logged(), s.err, s.Status()); strings.Contains(said, dbtest.Password) {
			r.t.Errorf("the password is in:\n%s", said)
		} else if r.t.Failed() {
			r.t.Log(said)
		}
	})
	return s
}

func (s *sourceRun) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *sourceRun) until(what string, cond func() bool) {
	s.t.Helper()
	kafkatest.Eventually(s.t, what, func() bool {
		if s.ended() {
			s.t.Fatalf("the source ended before %s: %v", what, s.err)
		}
		return cond()
	})
}

func (s *sourceRun) table(name string) connect.TableStatus {
	tables := s.Status().Tables
	return tables[slices.IndexFunc(tables, func(t connect.TableStatus) bool { return t.Table == name })]
}

// delivered waits until a table is followed, and this run has delivered at least some rows of it.
func (s *sourceRun) delivered(table string, rows int64) {
	s.t.Helper()
	s.until(fmt.Sprintf("%s has %d rows", table, rows), func() bool {
		status := s.table(table)
		return status.State == connect.Following && status.Rows >= rows
	})
}

func (s *sourceRun) parked(table, why string) {
	s.t.Helper()
	s.until(table+" is parked with "+why, func() bool {
		status := s.table(table)
		return status.State == connect.Parked && strings.Contains(status.Error, why)
	})
}

func (s *sourceRun) stop() {
	s.t.Helper()
	s.cancel()
	<-s.done
	if s.err != nil {
		s.t.Fatal(s.err)
	}
}

// fails waits for the source to end with some words.
func (s *sourceRun) fails(words string) error {
	s.t.Helper()
	kafkatest.Eventually(s.t, "the source has failed with "+words, s.ended)
	if s.err == nil || !strings.Contains(s.err.Error(), words) {
		s.t.Fatalf("the source ends with %v, want %q", s.err, words)
	}
	return s.err
}

// records returns what is committed to a topic, partition after partition.
func (r *sourceRig) records(name string) (all []*kgo.Record) {
	r.t.Helper()
	topic := (&SourceOptions{Prefix: r.kafka.Prefix}).topic(name)
	_, end, err := kafka.ListExtent(r.t.Context(), r.kafka.Client, topic, kafka.HighWatermark)
	r.check(err)
	options := []kgo.Opt{kgo.SeedBrokers(r.kafka.Brokers...), kgo.FetchIsolationLevel(kgo.ReadCommitted())}
	for _, partition := range slices.Sorted(maps.Keys(end)) {
		r.check(kafka.ReadRange(r.t.Context(), options, kafka.PartitionRange(topic, partition, 0, end[partition]),
			func(records []*kgo.Record) error {
				all = append(all, records...)
				return nil
			}))
	}
	return all
}

// A sourceRow holds each field as fmt prints what goavro makes of it. A tombstone's is nil.
type sourceRow map[string]string

type sourceEvent struct{ key, value sourceRow }

// events decodes a topic with goavro, which shares no code with the source.
func (r *sourceRig) events(table string) (events []sourceEvent) {
	r.t.Helper()
	codecs := map[uint32]*goavro.Codec{}
	decode := func(framed []byte) sourceRow {
		if framed == nil {
			return nil
		}
		id := binary.BigEndian.Uint32(framed[1:])
		if codecs[id] == nil {
			schema, err := r.config.Registry.Schema("", id)
			r.check(err)
			// goavro's own times and decimals would round.
			codecs[id], err = goavro.NewCodec(strings.ReplaceAll(schema.Text, "logicalType", "ignored"))
			r.check(err)
		}
		native, rest, err := codecs[id].NativeFromBinary(framed[5:])
		r.check(err)
		if len(rest) > 0 {
			r.t.Fatalf("%d bytes follow %v", len(rest), native)
		}
		row := sourceRow{}
		for name, value := range native.(map[string]any) {
			row[name] = plainAvro(value)
		}
		return row
	}
	for _, record := range r.records(table) {
		events = append(events, sourceEvent{decode(record.Key), decode(record.Value)})
	}
	return events
}

func plainAvro(value any) string {
	switch v := value.(type) {
	case map[string]any:
		for _, branch := range v {
			return plainAvro(branch)
		}
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = plainAvro(item)
		}
		return "[" + strings.Join(items, "|") + "]"
	case []byte:
		return fmt.Sprintf("%x", v)
	}
	return fmt.Sprint(value)
}

// wantEvents compares a topic with lines such as "map[id:1] map[id:1 name:a]".
func (r *sourceRig) wantEvents(table string, want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.events(table) {
		got = append(got, fmt.Sprint(e.key, " ", e.value))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s has\n  %.2000s\nwant\n  %.2000s", table, strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

// wantOnce checks a table (id, version, ...) whose every update adds one to the version, and whose ids are never used again.
func (r *sourceRig) wantOnce(table string) {
	r.t.Helper()
	if fault := faultIn(r.events(table), r.Texts("SELECT id || '=' || version FROM "+quote(table))); fault != "" {
		r.t.Errorf("%s: %s", table, fault)
	}
}

// faultIn says how some events are not each change once, ending in rows given as "id=version".
func faultIn(events []sourceEvent, rows []string) string {
	versions, deleted := map[string]int{}, map[string]bool{}
	for _, e := range events {
		id, version := e.key["id"], 0
		last, known := versions[id]
		_, _ = fmt.Sscan(e.value["version"], &version) // a tombstone has none
		switch {
		case e.value == nil && known:
			delete(versions, id)
			deleted[id] = true
			continue
		case e.value == nil || deleted[id] || known && version <= last:
			return "row " + id + " is repeated"
		case known && version > last+1:
			return "row " + id + " misses a change"
		}
		versions[id] = version
	}
	for _, row := range rows {
		if id, _, _ := strings.Cut(row, "="); row != fmt.Sprint(id, "=", versions[id]) {
			return "row " + id + " is missing or stale"
		}
	}
	if len(versions) != len(rows) {
		return fmt.Sprintf("there are %d rows, want %d", len(versions), len(rows))
	}
	return ""
}

// drain waits for all of a table's changes so far, by adding a row that comes after them.
func (r *sourceRig) drain(s *sourceRun, table, id string) {
	r.t.Helper()
	r.Exec("INSERT INTO " + quote(table) + " (id) VALUES ('" + id + "')")
	s.until(table+" has row "+id, func() bool {
		return s.table(table).State == connect.Following && slices.ContainsFunc(r.events(table), func(e sourceEvent) bool { return e.key["id"] == id })
	})
}
