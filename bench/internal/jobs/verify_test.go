package jobs

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/internal/jobs/schemas"
	"github.com/weirstreams/weir/bench/internal/kafkaio"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rightOutput has a running count or a visit for each click.
func rightOutput(t *testing.T, j *Job) (out []*kgo.Record) {
	registry, err := kafkaio.NewRegistry(j.cfg.RegistryURL)
	must(t, err)
	visits, err := registry.Register(t.Context(), j.outputTopic()+"-value", schemas.VisitSchema)
	must(t, err)
	counts := map[string]uint64{}
	for id, ev := range j.events {
		r := &kgo.Record{Topic: j.outputTopic(), Key: []byte(userID(ev.user)), Timestamp: time.UnixMilli(ev.time)}
		switch {
		case ev.isRow:
			continue
		case j.cfg.Spec.Kind == Join:
			r.Value, err = kafkaio.Encode(visits, new(visitOf(id, ev)), 0)
			must(t, err)
		default:
			r.Key = binary.BigEndian.AppendUint64(r.Key, uint64(r.Timestamp.Truncate(time.Minute).UnixMilli()))
			counts[string(r.Key)]++
			r.Value = binary.BigEndian.AppendUint64(nil, counts[string(r.Key)])
		}
		out = append(out, r)
	}
	return out
}

func TestVerifyFindsPlantedFaults(t *testing.T) {
	type records = []*kgo.Record
	last := func(change func(*kgo.Record)) func(records) records {
		return func(out records) records {
			change(out[len(out)-1])
			return out
		}
	}
	again := func(change func(*kgo.Record)) func(records) records {
		return func(out records) records { return last(change)(append(out, new(*out[len(out)-1]))) }
	}
	withoutFirstKey := func(out records) records {
		key := out[0].Key
		return slices.DeleteFunc(out, func(r *kgo.Record) bool { return slices.Equal(r.Key, key) })
	}
	for _, test := range []struct {
		kind       Kind
		name, want string
		plant      func(records) records
	}{
		{Windows, "no fault", "", slices.Clone[records]},
		{Windows, "a lost window", "1 missing", withoutFirstKey},
		{Windows, "a click counted twice", "1 wrong", last(func(r *kgo.Record) { r.Value[7]++ })},
		{Windows, "a lost click", "1 wrong", last(func(r *kgo.Record) { r.Value[7]-- })},
		{Windows, "a stray window", "1 unexpected", again(func(r *kgo.Record) { r.Key = []byte("user-1\x00\x00\x00\x00\x00\x00\x00\x01") })},
		{Windows, "a window in two places", "1 in a second partition", again(func(r *kgo.Record) { r.Partition = 1 })},
		{Windows, "a tombstone", "1 unreadable", again(func(r *kgo.Record) { r.Value = nil })},
		{Join, "no fault", "", slices.Clone[records]},
		{Join, "a lost click", "1 missing", func(out records) records { return out[1:] }},
		{Join, "a doubled click", "1 doubled", again(func(*kgo.Record) {})},
		{Join, "another revision", "1 wrong", last(func(r *kgo.Record) { r.Value[len(r.Value)-1] += 2 })},
		{Join, "another key", "1 wrong", last(func(r *kgo.Record) { r.Key = []byte("nobody") })},
		{Join, "another time", "1 wrong", last(func(r *kgo.Record) { r.Timestamp = r.Timestamp.Add(time.Second) })},
		{Join, "an unknown schema", "1 unreadable", again(func(r *kgo.Record) { r.Value = []byte{0, 0, 0, 9, 9} })},
	} {
		t.Run(string(test.kind)+"/"+test.name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Fake(t)
			j, err := New(t.Context(), Config{
				Brokers: c.Brokers, RegistryURL: c.RegistryURL, Prefix: c.Prefix, Spec: Spec{Kind: test.kind, Events: 300, Keys: 10},
			})
			must(t, err)
			defer j.Close()
			must(t, j.CreateOutputs(t.Context()))
			must(t, j.LoadAll(t.Context()))
			producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			must(t, err)
			defer producer.Close()
			write := func(out records) string {
				must(t, producer.ProduceSync(t.Context(), out...).FirstErr())
				wrong, err := j.Verify(t.Context())
				must(t, err)
				return wrong
			}

			out := test.plant(rightOutput(t, j))
			if wrong := write(out[:100]); !strings.Contains(wrong, "missing") {
				t.Errorf("a third of the output gives %q, want something missing", wrong)
			}
			wrong := write(out[100:])
			if found, _, _ := strings.Cut(wrong, " ("); found != test.want || strings.Contains(wrong, "; ") {
				t.Errorf("Verify says %q, want %q alone", wrong, test.want)
			}
		})
	}
}
