package streams_test

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// decimalCodec writes an int64 as goka does.
type decimalCodec struct{}

func (decimalCodec) Encode(value any) ([]byte, error) { return fmt.Append(nil, value), nil }
func (decimalCodec) Decode(data []byte) (any, error)  { return strconv.ParseInt(string(data), 10, 64) }

func sumFNV1a(key []byte) uint32 {
	hash := fnv.New32a()
	hash.Write(key)
	return hash.Sum32()
}

// gokaTable fills a group's table, with the keys placed by another client's code for
// goka's rule. It returns what the table holds in the end.
func gokaTable(f *fixture, partitions int) map[string]string {
	f.CreateTopic(f.t, "counter-table", partitions)
	rows, batch := map[string]string{}, []*kgo.Record(nil)
	for i := range 40 {
		user := fmt.Sprint("user-", i)
		rows[user] = strconv.Itoa(i - 20)
		batch = append(batch, &kgo.Record{Topic: f.Prefix + "counter-table", Key: []byte(user), Value: []byte(rows[user])})
	}
	delete(rows, "user-0")
	batch = append(batch, &kgo.Record{Topic: f.Prefix + "counter-table", Key: []byte("user-0")})
	f.produce(batch, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(kgo.SaramaCompatHasher(sumFNV1a))))
	return rows
}

func TestKafkaAGokaTableIsJoinedWhereItLies(t *testing.T) {
	f := setup(t, 2)
	want := gokaTable(f, 5)
	var clicks []string
	for i := range 40 {
		clicks = append(clicks, fmt.Sprintf("click=user-%d", i))
	}
	f.send("in", clicks...)

	app := f.start(func(b *topology.Builder) {
		counts := ktable.From(b, topology.NewTopic(f.Prefix+"counter-table", serde.String(), serde.FromCodec[int64](decimalCodec{}), topology.PartitionedBy(topology.FNV1a())))
		byUser := kstream.Rekey(kstream.From(b, f.topic("in")), serde.String(), func(_, user string) (string, bool) { return user, true })
		kstream.To(kstream.JoinTable(byUser, counts, "with-counts", func(_, _ string, count int64) (string, error) { return fmt.Sprint(count), nil }), f.topic("out"))
	})
	app.reaches("out", want)
	app.stop()
}
