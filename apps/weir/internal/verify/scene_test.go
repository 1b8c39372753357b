package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/access"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A scene is a cluster of a test's own, in which topics have no prefix.
type scene struct {
	t        *testing.T
	cluster  *record.Cluster
	producer *kgo.Client
	brokers  []string
	each     func(Finding) error
}

func newScene(t *testing.T, topics ...string) *scene {
	t.Parallel()
	c := kafkatest.Fake(t)
	settings := access.Settings{Brokers: c.Brokers}
	settings.Registry.URL = c.RegistryURL
	cluster, err := record.Connect(t.Context(), settings)
	must(t, err)
	t.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(producer.Close)
	_, err = c.Admin.CreateTopics(t.Context(), 2, 1, nil, topics...)
	must(t, err)
	return &scene{t: t, cluster: cluster, producer: producer, brokers: c.Brokers}
}

func (s *scene) send(r *kgo.Record) {
	s.t.Helper()
	must(s.t, s.producer.ProduceSync(s.t.Context(), r).FirstErr())
}

// put writes records such as `7={"id":7}`, or `7=` for a tombstone.
func (s *scene) put(topic string, records ...string) {
	s.t.Helper()
	for _, text := range records {
		key, value, _ := strings.Cut(text, "=")
		r := &kgo.Record{Topic: topic, Key: []byte(key)}
		if value != "" {
			r.Value = []byte(value)
		}
		s.send(r)
	}
}

// putAvro is put for values in Avro's JSON encoding, of a record with some fields.
func (s *scene) putAvro(topic, fields string, records ...string) {
	s.t.Helper()
	schema := `{"type":"record","name":"Row","fields":[` + fields + `]}`
	id, err := s.cluster.Registry.Register(topic+"-value", sr.Schema{Schema: schema})
	must(s.t, err)
	codec, err := goavro.NewCodec(schema)
	must(s.t, err)
	for _, text := range records {
		key, value, _ := strings.Cut(text, "=")
		native, _, err := codec.NativeFromTextual([]byte(value))
		must(s.t, err)
		encoded, err := codec.BinaryFromNative(record.AppendHeader(nil, id), native)
		must(s.t, err)
		s.send(&kgo.Record{Topic: topic, Key: []byte(key), Value: encoded})
	}
}

// run sorts in so small a buffer that every sort has runs to merge.
func (s *scene) run(yaml string) (*Report, []string, error) {
	s.t.Helper()
	join, err := spec.Load(kafkatest.WriteFile(s.t, "join.yaml", yaml))
	must(s.t, err)
	var found []string
	report, err := Run(s.t.Context(), s.cluster, join, Options{TempDir: s.t.TempDir(), Limit: 1, sortBytes: 200, Each: func(f Finding) error {
		text := fmt.Sprint(f.Kind, " ", cmp.Or(f.Nest, f.Topic))
		if f.Key != "" {
			text += " " + f.Key.String()
		}
		if f.Parent != "" {
			text += " of " + f.Parent.String()
		}
		found = append(found, text)
		if s.each != nil {
			return s.each(f)
		}
		return nil
	}})
	return report, found, err
}

// want takes every finding, as "kind nest key of parent".
func (s *scene) want(yaml string, verdict Verdict, findings ...string) *Report {
	s.t.Helper()
	report, found, err := s.run(yaml)
	must(s.t, err)
	slices.Sort(found)
	slices.Sort(findings)
	if report.Verdict != verdict || !slices.Equal(found, findings) {
		s.t.Errorf("got %s with\n\t%s\nwant %s with\n\t%s", report.Verdict, strings.Join(found, "\n\t"), verdict, strings.Join(findings, "\n\t"))
	}
	return report
}

func (s *scene) shows(got, want string) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("got %s, want %s", got, want)
	}
}
