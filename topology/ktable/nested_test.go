package ktable_test

import (
	"fmt"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// withCountOf adds to each row's value how many rows of a topic refer to it.
func withCountOf(b *topology.Builder, rows textTable, topic topology.Topic[string, string]) textTable {
	lists := ktable.Collect(ktable.GroupBy(ktable.From(b, topic), topic.Name()+"-by-owner", serde.String(), parentOf), topic.Name()+"-of")
	return ktable.LeftJoin(rows, lists, func(_, row string, list []string, _ bool) (string, error) {
		return fmt.Sprint(row, "/", len(list)), nil
	})
}

func TestParentOfSeveralCollectionsIsWrittenOnce(t *testing.T) {
	b, pets := topology.New(), operatortest.Strings("pets")
	ktable.To(withCountOf(b, withCountOf(b, ktable.From(b, parents), children), pets), joined)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, parents, "P", "p")
	for i := range 200 {
		streamstest.Send(d, children, fmt.Sprint(i), "P")
		streamstest.Send(d, pets, fmt.Sprint(i/2), "P")
	}
	operatortest.WantWrites(t, d, joined, "P=p/200/100")
}

func TestGrandparentIsWrittenOnceForAllThatChangesBelowIt(t *testing.T) {
	b, grandchildren := topology.New(), operatortest.Strings("grandchildren")
	filled := ktable.WithValueSerde(withCountOf(b, ktable.From(b, children), grandchildren), serde.String())
	lists := ktable.Collect(ktable.GroupBy(filled, "by-parent", serde.String(), parentOf), "children-of")
	ktable.To(ktable.Join(ktable.From(b, parents), lists, func(_, _ string, list []string) (string, error) { return fmt.Sprint(list), nil }), joined)
	d := operatortest.Start(t, b, streamstest.Config{})
	streamstest.Send(d, parents, "P", "p")
	for i := range 300 {
		streamstest.Send(d, children, fmt.Sprint(i%3), "P")
		streamstest.Send(d, grandchildren, fmt.Sprint(i), fmt.Sprint(i%3))
	}
	operatortest.WantWrites(t, d, joined, "P=[P/100 P/100 P/100]")
	for i := range 150 {
		streamstest.Send(d, grandchildren, fmt.Sprint(i), "0")
	}
	operatortest.WantWrites(t, d, joined, "P=[P/200 P/50 P/50]")
}

func TestListThatIsSkippedIfUnchangedIsStillWrittenOnce(t *testing.T) {
	b, lists := topology.New(), operatortest.JSON[[]string]("lists")
	ktable.To(ktable.SkipUnchanged(ktable.Collect(byParent(b), "children-of"), "changed"), lists)
	d := operatortest.Start(t, b, streamstest.Config{})
	for _, want := range [][]string{{"P=[P P P]"}, nil} {
		for i := range 3 {
			streamstest.Send(d, children, fmt.Sprint(i), "P")
		}
		operatortest.WantWrites(t, d, lists, want...)
	}
}
