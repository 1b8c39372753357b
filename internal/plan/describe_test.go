package plan_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

func TestTextListsTheStepsWithTheirStoresAndRepartitions(t *testing.T) {
	operatortest.WantEqual(t, operatortest.Build(t, declared(families)).String(), `sub-topology 1
  1. From children
  2. Table children <- 1
sub-topology 2
  3. GroupBy by-parent (repartition topic, store) <- 2
  4. Collect lists (store) <- 3
  5. MapValues <- 4
  7. Repartition parents (repartition topic) <- 6
  8. Table parents (store) <- 7
  9. Join <- 8, 5
  10. To out <- 9
sub-topology 3
  6. From parents
`)
}

func TestTextMarksJoinsInPlaceAndTablesThatFlushAtOnce(t *testing.T) {
	b := topology.New()
	left := from(b, "left")
	ktable.To(join(left, from(b, "right")), out)
	ktable.To(left, operatortest.Strings("audit"), ktable.EveryUpdate())
	operatortest.WantEqual(t, operatortest.Build(t, b).String(), `sub-topology 1
  1. From left (joined in place)
  2. Table left (store, every update) <- 1
  3. From right (joined in place)
  4. Table right (store) <- 3
  5. Join <- 2, 4
  6. To out <- 5
  7. To audit <- 2
`)
}

func TestMermaidDotsTheEdgesThatGoThroughKafka(t *testing.T) {
	b, between := topology.New(), operatortest.Strings("between")
	kstream.To(kstream.From(b, operatortest.Strings("in")), between)
	kstream.To(kstream.Repartition(kstream.From(b, between), "moved"), out)
	operatortest.WantEqual(t, operatortest.Build(t, b).Mermaid(), `flowchart TD
  subgraph sub1 ["sub-topology 1"]
    n1["From in"]
    n2["To between"]
  end
  subgraph sub2 ["sub-topology 2"]
    n3["From between"]
  end
  subgraph sub3 ["sub-topology 3"]
    n4["Repartition moved (repartition topic)"]
    n5["To out"]
  end
  n1 --> n2
  n2 -.-> n3
  n3 -.-> n4
  n4 --> n5
`)
}
