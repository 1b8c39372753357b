package query_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/query"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestKafkaAStoreThatIsBeingFilledAnswersOnlyOnceItIsComplete(t *testing.T) {
	f := setup(t)
	in, keys := textInput(f, "in", 1), someKeys(20)
	last := func(b *topology.Builder) topology.Stream[string, string] {
		s := kstream.From(b, in.Topic)
		ktable.Materialize(kstream.ToTable(s, "table"), "last")
		return s
	}
	first := f.node("a", func(b *topology.Builder) { last(b) }).start()
	in.send("early", keys...)
	in.send("slow", "k0")
	reaches(f, open[string, string](first, "last"), "k0", "slow")
	first.stop()

	reached, goOn := make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(goOn) })
	defer release()
	second := f.node("a", func(b *topology.Builder) {
		kstream.Aggregate(kstream.GroupByKey(last(b), "by-key"), "trails", serde.String(), func() string { return "" }, func(_, value, trail string) (string, error) {
			if value == "slow" {
				reach()
				<-goOn
			}
			return trail + "/" + value, nil
		})
	}).start()
	trails := open[string, string](second, "trails")
	<-reached
	trail, found, err := trails.Get(t.Context(), "k0")
	if !errors.Is(err, query.ErrRetry) {
		t.Fatalf("a half-filled store answers %q, %t, %v", trail, found, err)
	}
	reaches(f, open[string, string](second, "last"), "k0", "slow")

	release()
	wantEqual(t, "its first answer", shown(f, trails, "k0"), "/early/slow")
	wantEqual(t, "its rows", len(listed(f, trails.All(t.Context()))), len(keys))
}
