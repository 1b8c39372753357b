package query_test

import (
	"errors"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaKeysAreFoundAfterTheirInputHasGrown(t *testing.T) {
	f := setup(t)
	in, keys := textInput(f, "in", 2), someKeys(30)
	in.send("old", keys...)
	define := func(b *topology.Builder) { ktable.Materialize(ktable.From(b, in.Topic), "rows") }
	tables := []*query.Table[string, string]{open[string, string](f.node("one", define).start(), "rows"), open[string, string](f.node("two", define).start(), "rows")}
	shares(f, keys, 2, tables...)
	fills(f, tables[0], len(keys))

	_, err := f.Admin.CreatePartitions(t.Context(), 3, in.Name())
	f.check(err)
	kafkatest.Eventually(t, "the new partitions serve", func() bool {
		ends, err := f.Admin.ListEndOffsets(t.Context(), in.Name())
		return err == nil && ends.Error() == nil && len(ends[in.Name()]) == 5
	})
	in.placedBy(func(key []byte, partitions int) int { return int(key[len(key)-1]) % partitions }).send("new", keys[:20]...)
	for _, table := range tables {
		for i, key := range keys {
			reaches(f, table, key, map[bool]string{true: "new", false: "old"}[i < 20])
		}
		fills(f, table, len(keys))
	}
}

func TestKafkaAStoreThatIsBeingFilledIsNotRead(t *testing.T) {
	f := setup(t)
	in, keys := textInput(f, "in", 1), someKeys(10)
	in.send("x", keys...)
	first := f.node("one", func(b *topology.Builder) { ktable.Materialize(ktable.From(b, in.Topic), "rows") }).start()
	fills(f, open[string, string](first, "rows"), len(keys))
	first.stop()

	reached, held := make(chan struct{}, 100), make(chan struct{})
	second := f.node("one", func(b *topology.Builder) {
		rows := ktable.From(b, in.Topic)
		ktable.Materialize(rows, "rows")
		ktable.Count(ktable.GroupBy(rows, "groups", serde.String(), func(key, value string) (string, bool) {
			if key == keys[5] {
				reached <- struct{}{}
				<-held
			}
			return value, true
		}), "counts")
	}).start()
	counts := open[string, int64](second, "counts")
	<-reached
	if n, found, err := counts.Get(t.Context(), "x"); !errors.Is(err, query.ErrRetry) {
		t.Errorf("a store that is being filled gives %d, %v, %v", n, found, err)
	}
	close(held)
	wantEqual(t, "the first answer", shown(f, counts, "x"), "10")
}
