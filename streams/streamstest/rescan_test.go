package streamstest_test

import (
	"strconv"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestARescanOfALeftJoinDeletesNoKeyThatOnlyTheRightSideHas(t *testing.T) {
	release := func(revision int) *topology.Topology {
		b := topology.New()
		ktable.To(ktable.LeftJoin(ktable.From(b, entities("left")), ktable.From(b, entities("right")), func(_ string, left, _ entity, _ bool) (document, error) {
			return document{Self: left, Joiner: revision}, nil
		}, topology.Revision(revision)), documents("out"))
		return operatortest.Build(t, b)
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	driver, err := streamstest.New(release(1), streamstest.Config{Partitions: 1})
	must(err)
	defer driver.Close()
	for i := range 1000 {
		streamstest.Send(driver, entities("left"), strconv.Itoa(i), entity{})
	}
	must(driver.Commit())

	must(driver.Restart(release(2)))
	streamstest.Send(driver, entities("right"), "unmatched", entity{})
	must(driver.Commit())

	records, err := streamstest.Read(driver, documents("out"))
	must(err)
	if len(records) != 2000 {
		t.Errorf("the output has %d records, want each of 1000 rows twice", len(records))
	}
}
