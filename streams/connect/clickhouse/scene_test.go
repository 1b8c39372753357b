//go:build integration && unix

package clickhouse_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/dbtest"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/connect"
	"github.com/weirstreams/weir/streams/connect/clickhouse"
)

// A scene is a topic, a server, and the settings of the next sink between them.
type scene struct {
	t        testing.TB
	kafka    *kafkatest.Cluster
	db       *dbtest.ClickHouse
	producer *kgo.Client
	config   connect.Config
	options  clickhouse.SinkOptions

	partitions, schemas int
}

func newScene(t testing.TB, partitions int, users ...dbtest.ClickHouseUser) *scene {
	t.Helper()
	return newSceneOn(t, partitions, dbtest.NewClickHouse(t, users...))
}

func newSceneOn(t testing.TB, partitions int, db *dbtest.ClickHouse) *scene {
	t.Helper()
	s := &scene{t: t, kafka: kafkatest.Real(t), db: db, partitions: partitions}
	registry, err := schemaregistry.Connect(s.kafka.RegistryURL)
	if err != nil {
		t.Fatal(err)
	}
	s.config = connect.Config{Brokers: s.kafka.Brokers, Registry: registry}
	s.next("t")
	return s
}

// next goes on to a new topic, table and app id.
func (s *scene) next(table string, topicSettings ...string) {
	s.t.Helper()
	s.schemas++
	s.config.AppID = fmt.Sprint(s.kafka.Prefix, "sink", s.schemas)
	s.options = clickhouse.SinkOptions{DSN: s.db.DSN, Table: table, Topic: s.kafka.CreateTopic(s.t, fmt.Sprint("in", s.schemas), s.partitions, topicSettings...)}
	s.connect()
}

// connect makes a producer, which knows the topic as it is now.
func (s *scene) connect() {
	s.t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers...), kgo.ProducerLinger(0))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(producer.Close)
	s.producer = producer
}

type fields = map[string]any

// record takes names and types in turn.
func record(name string, namesAndTypes ...string) string {
	var list []string
	for field := range slices.Chunk(namesAndTypes, 2) {
		list = append(list, fmt.Sprintf(`{"name":"f%d","sqlName":%q,"type":%s}`, len(list), field[0], field[1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

// of gives the fields of a record, in order.
func of(values ...any) fields {
	f := fields{}
	for i, v := range values {
		f[fmt.Sprint("f", i)] = v
	}
	return f
}

// was and orElse follow a field's type, with its aliases and its default.
func was(names ...string) string { return `,"aliases":["` + strings.Join(names, `","`) + `"]` }
func orElse(value string) string { return `,"default":` + value }

func nullable(schema string) string { return `["null",` + schema + `]` }
func array(schema string) string    { return `{"type":"array","items":` + schema + `}` }
func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

// encoder registers a record's schema, and returns what frames its fields.
func (s *scene) encoder(namesAndTypes ...string) func(values ...any) []byte {
	s.t.Helper()
	s.schemas++
	text := record("row", namesAndTypes...)
	id, err := s.config.Registry.Register(fmt.Sprint(s.kafka.Prefix, s.schemas), sr.Schema{Schema: text})
	if err != nil {
		s.t.Fatal(err)
	}
	schema, err := avro.Parse(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return func(values ...any) []byte {
		s.t.Helper()
		data, err := schema.AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, id), of(values...))
		if err != nil {
			s.t.Fatal(err)
		}
		return data
	}
}

// produce takes keys and values in turn.
func (s *scene) produce(keysAndValues ...[]byte) {
	s.t.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(keysAndValues, 2) {
		records = append(records, &kgo.Record{Topic: s.options.Topic, Key: pair[0], Value: pair[1]})
	}
	if err := s.producer.ProduceSync(s.t.Context(), records...).FirstErr(); err != nil {
		s.t.Fatal(err)
	}
}

// produceTo writes one record to a partition, with a timestamp unless that is zero.
func (s *scene) produceTo(partition int32, at time.Time, key, value []byte) {
	s.t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		s.t.Fatal(err)
	}
	defer producer.Close()
	r := &kgo.Record{Topic: s.options.Topic, Partition: partition, Timestamp: at, Key: key, Value: value}
	if err := producer.ProduceSync(s.t.Context(), r).FirstErr(); err != nil {
		s.t.Fatal(err)
	}
}

// produceIDs writes rows that are their own keys.
func (s *scene) produceIDs(from, to int) {
	s.t.Helper()
	row := s.encoder("id", `"long"`)
	var all [][]byte
	for id := from; id < to; id++ {
		all = append(all, row(id), row(id))
	}
	s.produce(all...)
}

type running struct {
	*clickhouse.Sink
	scene  *scene
	cancel context.CancelFunc
	done   chan struct{}
	err    error
	log    transcript
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// start runs a sink, and in the end checks that it has given no password away.
func (s *scene) start() *running {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	r, config := &running{scene: s, cancel: cancel, done: make(chan struct{})}, s.config
	config.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(&r.log, s.t.Output()), nil))
	var err error
	if r.Sink, err = clickhouse.NewSink(config, s.options); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		defer close(r.done)
		r.err = r.Run(ctx)
	}()
	s.t.Cleanup(func() {
		cancel()
		<-r.done
		if strings.Contains(fmt.Sprint(r.log.String(), r.err, r.Status()), dbtest.ClickHousePassword) {
			s.t.Error("the password is in the log, the error or the status")
		}
	})
	return r
}

func (r *running) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *running) stop() {
	r.scene.t.Helper()
	r.cancel()
	<-r.done
	if r.err != nil {
		r.scene.t.Fatalf("the sink ends with: %v", r.err)
	}
}

func (r *running) until(what string, cond func() bool) {
	r.scene.t.Helper()
	kafkatest.Eventually(r.scene.t, what, func() bool {
		if r.ended() {
			r.scene.t.Fatalf("the sink ended before %s: %v", what, r.err)
		}
		return cond()
	})
}

func (r *running) waitsFor(words string) {
	r.scene.t.Helper()
	r.until("it says "+words, func() bool { return strings.Contains(r.Status().NotReady, words) })
}

// catchUp waits until the group has committed the end of every partition.
func (r *running) catchUp() *running {
	s := r.scene
	s.t.Helper()
	ends, err := s.kafka.Admin.ListEndOffsets(s.t.Context(), s.options.Topic)
	if err != nil {
		s.t.Fatal(err)
	}
	r.until("it has caught up", func() bool {
		commits, err := s.kafka.Admin.FetchOffsets(s.t.Context(), s.config.AppID)
		for partition, end := range ends[s.options.Topic] {
			if commit, _ := commits.Lookup(s.options.Topic, partition); commit.At < end.Offset {
				return false
			}
		}
		return err == nil
	})
	return r
}

func (r *running) fails(words ...string) *running {
	t := r.scene.t
	t.Helper()
	kafkatest.Eventually(t, "the sink has ended", r.ended)
	for _, want := range words {
		if r.err == nil || !strings.Contains(r.err.Error(), want) {
			t.Errorf("the sink ends with an error that lacks %q: %v", want, r.err)
		}
	}
	return r
}

func (s *scene) await(what string, cond func() bool) {
	s.t.Helper()
	kafkatest.Eventually(s.t, what, cond)
}

func (s *scene) committed() map[int32]kadm.OffsetResponse {
	s.t.Helper()
	commits, err := s.kafka.Admin.FetchOffsets(s.t.Context(), s.config.AppID)
	if err != nil {
		s.t.Fatal(err)
	}
	return commits[s.options.Topic]
}

func (s *scene) want(sql string, rows ...string) {
	s.t.Helper()
	if got := s.db.Texts(sql); !slices.Equal(got, rows) {
		s.t.Errorf("%s gives\n%s\nwant\n%s", sql, strings.Join(got, "\n"), strings.Join(rows, "\n"))
	}
}

// shows waits until a query gives some rows.
func (r *running) shows(sql string, rows ...string) *running {
	s := r.scene
	s.t.Helper()
	var got string
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%s gave last:\n%s", sql, got)
		}
	}()
	r.until(fmt.Sprintf("%s gives %q", sql, rows), func() bool {
		got, _ = s.db.Query(sql) // the table may have yet to be changed
		return strings.TrimSuffix(got, "\n") == strings.Join(rows, "\n")
	})
	return r
}

// showsIDs waits until the table has each id below n once.
func (r *running) showsIDs(n int) *running {
	r.scene.t.Helper()
	from := r.scene.options.Table
	if r.scene.options.Mode == clickhouse.Mirror {
		from += " FINAL"
	}
	return r.shows("SELECT count(), uniqExact(id), max(id) + 1 FROM "+from, fmt.Sprintf("%d\t%[1]d\t%[1]d", n))
}

// advice returns the statement that ends the sink's error.
func (r *running) advice() string {
	_, rest, _ := strings.Cut(fmt.Sprint(r.err), "\n  ")
	statement, _, _ := strings.Cut(rest, "\nTo set such records")
	return statement
}

// wantIDs checks that the table has each id below n once.
func (s *scene) wantIDs(n int) {
	s.t.Helper()
	s.want("SELECT count(), uniqExact(id), max(id) + 1 FROM "+s.options.Table, fmt.Sprintf("%d\t%[1]d\t%[1]d", n))
}

// read returns a topic's records, of which there must be some, up to the end of its first partition.
func (s *scene) read(topic string) (records []*kgo.Record) {
	s.t.Helper()
	ends, err := s.kafka.Admin.ListEndOffsets(s.t.Context(), topic)
	if err != nil {
		s.t.Fatal(err)
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers...), kgo.ConsumeTopics(topic))
	if err != nil {
		s.t.Fatal(err)
	}
	defer reader.Close()
	for end := ends[topic][0].Offset; end > 0 && (len(records) == 0 || records[len(records)-1].Offset+1 < end); {
		records = append(records, reader.PollFetches(s.t.Context()).Records()...)
	}
	return records
}
