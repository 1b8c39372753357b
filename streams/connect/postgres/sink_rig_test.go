//go:build integration

package postgres_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/postgres"
)

// A sinkRig is a topic, a database and the settings of a sink between them.
type sinkRig struct {
	testing.TB
	kafka   *kafkatest.Cluster
	db      *dbtest.Postgres
	config  connect.Config
	options postgres.SinkOptions
	schemas int
}

func newSinkRig(t testing.TB, db *dbtest.Postgres, table string, partitions int) *sinkRig {
	t.Helper()
	r := &sinkRig{TB: t, kafka: kafkatest.Real(t), db: db}
	registry, err := schemaregistry.Connect(r.kafka.RegistryURL)
	r.check(err)
	r.config = connect.Config{AppID: r.kafka.Prefix + "sink", Brokers: r.kafka.Brokers, Registry: registry}
	r.options = postgres.SinkOptions{DSN: db.DSN, Topic: r.kafka.CreateTopic(t, "rows", partitions), Table: table}
	return r
}

// deleteRecordsBefore cuts the topic's first partition, as retention would.
func (r *sinkRig) deleteRecordsBefore(offset int64) {
	r.Helper()
	var past kadm.Offsets
	past.AddOffset(r.options.Topic, 0, offset, -1)
	_, err := r.kafka.Admin.DeleteRecords(r.Context(), past)
	r.check(err)
}

func (r *sinkRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// schema registers a record whose fields are written as "name type", or whole in JSON.
// Its encoder takes a value for each, as the type under any logical one.
func (r *sinkRig) schema(fields ...string) func(values ...any) []byte {
	r.Helper()
	for i, field := range fields {
		if name, kind, _ := strings.Cut(field, " "); field[0] != '{' {
			if !strings.ContainsAny(kind, "[{") {
				kind = `"` + kind + `"`
			}
			fields[i] = fmt.Sprintf(`{"name":%q,"type":%s}`, name, kind)
		}
	}
	text := `{"type":"record","name":"Row","fields":[` + strings.Join(fields, ",") + `]}`
	r.schemas++
	id, err := r.config.Registry.Register(fmt.Sprint(r.kafka.Prefix, r.schemas), sr.Schema{Schema: text})
	r.check(err)
	parsed, err := avro.Parse(text)
	r.check(err)
	plain, err := avro.Parse(string(parsed.Canonical()))
	r.check(err)
	root := plain.Root()
	return func(values ...any) []byte {
		r.Helper()
		record := map[string]any{}
		for i, value := range values {
			record[root.Fields[i].Name] = value
		}
		data, err := plain.AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, id), record)
		r.check(err)
		return data
	}
}

// send takes keys and values in turn.
func (r *sinkRig) send(parts ...[]byte) {
	r.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(parts, 2) {
		records = append(records, &kgo.Record{Topic: r.options.Topic, Key: pair[0], Value: pair[1]})
	}
	r.check(r.kafka.Client.ProduceSync(r.Context(), records...).FirstErr())
}

// want compares a query's one column of text.
func (r *sinkRig) want(query string, want ...string) {
	r.Helper()
	if got := r.db.Texts(query); !slices.Equal(got, want) {
		r.Errorf("%s\ngives %q,\n want %q", query, got, want)
	}
}

// caughtUp reports whether the group's offsets, which follow the table's, are at the topic's end.
func (r *sinkRig) caughtUp() bool {
	ends, err := r.kafka.Admin.ListEndOffsets(r.Context(), r.options.Topic)
	r.check(err)
	commits, _ := r.kafka.Admin.FetchOffsets(r.Context(), r.config.AppID) // the group may not exist yet
	for partition, end := range ends[r.options.Topic] {
		if commit, _ := commits.Lookup(r.options.Topic, partition); commit.At != end.Offset {
			return false
		}
	}
	return true
}

type sinkRun struct {
	*postgres.Sink
	rig  *sinkRig
	stop func()
	done chan struct{}
	err  error

	mu  sync.Mutex
	log strings.Builder
}

func (r *sinkRig) start() *sinkRun {
	r.Helper()
	s, config := &sinkRun{rig: r, done: make(chan struct{})}, r.config
	config.Logger = slog.New(slog.NewTextHandler(s, nil))
	var err error
	s.Sink, err = postgres.NewSink(config, r.options)
	r.check(err)
	ctx, cancel := context.WithCancel(r.Context())
	s.stop = func() { cancel(); <-s.done }
	go func() {
		defer close(s.done)
		s.err = s.Run(ctx)
	}()
	r.Cleanup(func() {
		s.stop()
		if said := fmt.Sprint(s.logged(), s.err, s.Status()); strings.Contains(said, dbtest.Password) {
			r.Errorf("the password is in: %s", said)
		} else if r.Failed() {
			r.Log(said)
		}
	})
	return s
}

func (s *sinkRun) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *sinkRun) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

func (s *sinkRun) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// until is Eventually, but gives up as soon as the sink has stopped.
func (s *sinkRun) until(what string, cond func() bool) *sinkRun {
	s.rig.Helper()
	kafkatest.Eventually(s.rig, what, func() bool {
		if s.ended() {
			s.rig.Fatalf("the sink stopped before %s: %v", what, s.err)
		}
		return cond()
	})
	return s
}

func (s *sinkRun) drain() *sinkRun {
	s.rig.Helper()
	return s.until("it has written the whole topic", s.rig.caughtUp)
}

// failure waits for an error that has some words.
func (s *sinkRun) failure(words ...string) error {
	s.rig.Helper()
	kafkatest.Eventually(s.rig, fmt.Sprintf("the sink stops with %q", words), s.ended)
	for _, want := range words {
		if s.err == nil || !strings.Contains(s.err.Error(), want) {
			s.rig.Fatalf("the sink stops with %v, which lacks %q", s.err, want)
		}
	}
	return s.err
}

// obey runs the statement with which the sink's error ends, and returns a new sink.
func (s *sinkRun) obey(words ...string) *sinkRun {
	s.rig.Helper()
	lines := strings.Split(s.failure(words...).Error(), "\n  ")
	statement, _, _ := strings.Cut(lines[1], "\n")
	s.rig.db.Exec(statement)
	return s.rig.start()
}
