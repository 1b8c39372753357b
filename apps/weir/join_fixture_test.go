package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

// A joinSite is a cluster with a join's topics. It writes and reads Avro with goavro,
// which the command does not use.
type joinSite struct {
	*kafkatest.Cluster
	t        *testing.T
	registry *sr.Client
	stateDir string
	written  time.Time // the time of a tableWriter's last record

	mu     sync.Mutex
	output map[string][]byte // the latest committed value of each key
	codecs map[int]*goavro.Codec
}

func newJoinSite(t *testing.T, c *kafkatest.Cluster, inputs ...string) *joinSite {
	t.Helper()
	registry, err := sr.NewClient(sr.URLs(c.RegistryURL))
	if err != nil {
		t.Fatal(err)
	}
	s := &joinSite{Cluster: c, t: t, registry: registry, stateDir: t.TempDir(), written: time.Now(), codecs: map[int]*goavro.Codec{}}
	for i, name := range inputs {
		c.CreateTopic(t, name, 2+i%2) // so that no two neighbours place a key alike
	}
	return s
}

func (s *joinSite) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// args gives a command line for a YAML file, in which "~" stands for the test's prefix.
func (s *joinSite) args(command, yaml string) []string {
	file := kafkatest.WriteFile(s.t, "join.yaml", strings.ReplaceAll(yaml, "~", s.Prefix))
	return on(s.Cluster, command, "-f", file, "--app-id", s.Prefix+"join")
}

func (s *joinSite) join(yaml string, flags ...string) *process {
	return weir(s.t, append(append(s.args("join", yaml), "--state-dir", s.stateDir), flags...)...)
}

// An avroWriter turns Avro's own JSON, with tagged unions, into framed bytes.
type avroWriter func(text string) []byte

func (s *joinSite) schema(subject, text string) avroWriter {
	s.t.Helper()
	codec, err := goavro.NewCodec(text)
	s.check(err)
	registered, err := s.registry.CreateSchema(s.t.Context(), s.Prefix+subject, sr.Schema{Schema: text})
	s.check(err)
	return func(text string) []byte {
		s.t.Helper()
		native, _, err := codec.NativeFromTextual([]byte(text))
		s.check(err)
		framed, err := codec.BinaryFromNative(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)), native)
		s.check(err)
		return framed
	}
}

func avroRecord(name string, fields ...string) string {
	for i, field := range fields {
		fieldName, rest, _ := strings.Cut(field, " ")
		fields[i] = fmt.Sprintf(`{"name": %q, "type": %s}`, fieldName, rest)
	}
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(fields, ", "))
}

func (s *joinSite) put(topic string, key, value []byte) {
	s.t.Helper()
	s.check(s.Client.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.Prefix + topic, Key: key, Value: value}).FirstErr())
}

// putText takes keys and values in turn. An empty value is a tombstone.
func (s *joinSite) putText(topic string, pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		s.put(topic, []byte(pairs[i]), append([]byte(nil), pairs[i+1]...))
	}
}

// families returns the output as it is, and follows it from the first call on.
func (s *joinSite) families() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.output != nil {
		return maps.Clone(s.output)
	}
	s.output = map[string][]byte{}
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.ConsumeTopics(s.Prefix+"out"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))
	s.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	s.t.Cleanup(func() { cancel(); following.Wait(); client.Close() })
	following.Go(func() {
		for ctx.Err() == nil {
			for r := range client.PollFetches(ctx).RecordsAll() {
				s.mu.Lock()
				s.output[string(r.Key)] = r.Value
				if r.Value == nil {
					delete(s.output, string(r.Key))
				}
				s.mu.Unlock()
			}
		}
	})
	return nil
}

// show gives a value as JSON. For Avro that is goavro's without union tags, in which a
// time is its number.
func (s *joinSite) show(value []byte) []byte {
	s.t.Helper()
	if value[0] != 0 {
		return value
	}
	id := int(binary.BigEndian.Uint32(value[1:]))
	if s.codecs[id] == nil {
		schema, err := s.registry.SchemaByID(s.t.Context(), id)
		s.check(err)
		s.codecs[id], err = goavro.NewCodecForStandardJSONFull(schema.Schema)
		s.check(err)
	}
	native, rest, err := s.codecs[id].NativeFromBinary(value[5:])
	s.check(err)
	if len(rest) > 0 {
		s.t.Fatalf("%d bytes follow a family", len(rest))
	}
	text, err := s.codecs[id].TextualFromNative(nil, native)
	s.check(err)
	return text
}

func (s *joinSite) sameJSON(got, want []byte) bool {
	var trees [2]any
	for i, text := range [][]byte{got, want} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		s.check(decoder.Decode(&trees[i]))
	}
	return reflect.DeepEqual(trees[0], trees[1])
}

// await returns once the output has just these keys, byte for byte, with these values.
func (s *joinSite) await(p *process, want map[string]string) {
	s.t.Helper()
	wrong := ""
	defer func() {
		if wrong != "" {
			s.t.Logf("%s\n%s", wrong, p.output())
		}
	}()
	p.until("the output is right", func() bool {
		got := s.families()
		for key, value := range want {
			if got[key] == nil {
				wrong = fmt.Sprintf("key %q is not among the %d", key, len(got))
				return false
			} else if shown := s.show(got[key]); !s.sameJSON(shown, []byte(value)) {
				wrong = fmt.Sprintf("key %q has\n%s\nwant\n%s", key, shown, value)
				return false
			}
		}
		wrong = ""
		if len(got) != len(want) {
			wrong = fmt.Sprintf("there are %d keys, want %d", len(got), len(want))
		}
		return wrong == ""
	})
}
