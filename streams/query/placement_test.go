package query_test

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func byCRC(key []byte, partitions int) int { return int(crc32.ChecksumIEEE(key) % uint32(partitions)) }

func TestKafkaAKeyIsFoundWhereverItsProducerPutIt(t *testing.T) {
	f := setup(t)
	plain, framed := textInput(f, "plain", 4), newInput(f, "framed", 4, avro.Of[string](f.registry()), serde.String())
	define := func(b *topology.Builder) {
		ktable.Materialize(ktable.From(b, plain.Topic), "plain")
		ktable.Materialize(ktable.From(b, framed.Topic), "framed")
	}
	a, b := f.node("a", define), f.node("b", define)
	keys := someKeys(20)
	plain.placedBy(byCRC).send("v", keys...)
	framed.placedBy(byCRC).send("v", keys...)
	here, there := map[string]*query.Table[string, string]{}, map[string]*query.Table[string, string]{}
	for _, name := range []string{"plain", "framed"} {
		here[name], there[name] = open[string, string](a, name), open[string, string](b, name)
	}
	a.start()
	b.start()
	for name, in := range map[string]*input[string, string]{"plain": plain, "framed": framed} {
		fills(f, here[name], len(keys))
		shares(f, keys, 2, here[name], there[name])
		for _, key := range keys {
			wantEqual(t, name+" "+key, shown(f, here[name], key), "v")
			owner := answer(f, func() (query.Owner, error) { return here[name].Owner(t.Context(), key) })
			wantEqual(t, "its partition", int(owner.Partition), byCRC(in.record(key, "").Key, 4))
		}
		wantEqual(t, "a stranger", shown(f, here[name], "nobody"), "none")
	}
	stranger := answer(f, func() (query.Owner, error) { return here["framed"].Owner(t.Context(), "nobody") })
	wantEqual(t, "where a stranger would be", int(stranger.Partition), byCRC(framed.record("nobody", "").Key, 4))

	framed.placedBy(func(key []byte, n int) int { return (byCRC(key, n) + 1) % n }).sendAt(time.Now().Add(time.Second), "later", "k7")
	reaches(f, here["framed"], "k7", "later")
	wantEqual(t, "a key in two partitions", fmt.Sprint(listed(f, here["framed"].Prefix(t.Context(), "k7"))), "[{k7 later}]")

	for _, key := range keys {
		if key != "k7" {
			wantEqual(t, "the rerouted table's "+key, shown(f, there["framed"], key), "v")
		}
	}

	// With one instance silent, its keys cannot be said to be missing, nor a range be whole.
	shares(f, keys, 2, here["plain"], there["plain"])
	b.route.Store(new(http.NotFoundHandler()))
	err := lastingError(f, func() error {
		for _, key := range keys {
			if _, _, err := here["plain"].Get(t.Context(), key+" is a stranger"); err != nil {
				return err
			}
		}
		return nil
	})
	wantError(t, err, "answered 404", "query.Handler")
	err = lastingError(f, func() error {
		_, err := collect(here["plain"].All(t.Context()))
		return err
	})
	wantError(t, err, "answered 404")
}

func TestKafkaJoinedTablesAreLocatedByTheirPartitionerAndFraming(t *testing.T) {
	f := setup(t)
	ids := avro.Of[string](f.registry())
	custom := topology.PartitionedBy(topology.NewPartitioner("custom", func(key []byte, n int32) int32 { return int32(byCRC(key, int(n))) }))
	users, clicks := newInput(f, "users", 4, ids, serde.String(), custom).placedBy(byCRC), textInput(f, "clicks", 2)
	n := f.node("a", func(b *topology.Builder) {
		byUser := kstream.Rekey(kstream.From(b, clicks.Topic), ids, func(_, user string) (string, bool) { return user, true })
		known := kstream.LeftJoinTable(byUser, ktable.From(b, users.Topic), "known", func(_, click, _ string, _ bool) (string, error) { return click, nil })
		kstream.Count(kstream.GroupByKey(known, "by-user"), "counts")
	}).start()
	anchor, counts := open[string, string](n, users.Name()), open[string, int64](n, "counts")
	keys := someKeys(20)
	users.send("v", keys[:10]...)
	for _, key := range keys[:10] {
		clicks.send(key, "page")
	}
	fills(f, anchor, 10)
	fills(f, counts, 10)
	for i, key := range keys {
		want := int32(byCRC(users.record(key, "").Key, 4))
		wantEqual(t, "the user's partition", answer(f, func() (query.Owner, error) { return anchor.Owner(t.Context(), key) }).Partition, want)
		wantEqual(t, "the count's partition", answer(f, func() (query.Owner, error) { return counts.Owner(t.Context(), key) }).Partition, want)
		wantEqual(t, "the count", shown(f, counts, key), []string{"1", "none"}[i/10])
	}
}
