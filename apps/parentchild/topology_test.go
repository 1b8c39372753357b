package main

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirstreams/weir/serde/schemaregistry"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
)

var (
	allStyles   = []string{"collect", "table", "stream"}
	tableStyles = []string{"collect", "table"} // those that see a child leave
)

// A scenario runs one style on the test driver.
type scenario struct {
	t                 *testing.T
	driver            *streamstest.Driver
	topics            topics
	parents, families topology.Topic[string, ParentA]
}

func inStyles(t *testing.T, names []string, test func(*testing.T, *scenario)) {
	for _, style := range names {
		t.Run(style, func(t *testing.T) {
			server := srfake.New()
			t.Cleanup(server.Close)
			registry, err := schemaregistry.Connect(server.URL())
			if err != nil {
				t.Fatal(err)
			}
			s := &scenario{t: t, topics: topics{registry: registry}}
			s.parents = topic[ParentA](s.topics, "parents-a", "parent-a.avsc")
			s.families = topic[ParentA](s.topics, "families-a", "parent-a.avsc")

			b := topology.New()
			styles[style](b, s.topics)
			plan, err := b.Build()
			if err != nil {
				t.Fatal(err)
			}
			if s.driver, err = streamstest.New(plan, streamstest.Config{}); err != nil {
				t.Fatal(err)
			}
			defer s.driver.Close()
			test(t, s)
		})
	}
}

func (s *scenario) parent(id string) {
	streamstest.Send(s.driver, s.parents, id, ParentA{ParentID: id})
}

func (s *scenario) send(c Child) { streamstest.Send(s.driver, s.topics.children(), c.ChildID, c) }

func (s *scenario) child(id, parent string) { s.send(Child{ChildID: id, ParentID: &parent}) }

func (s *scenario) orphan(id string) { s.send(Child{ChildID: id}) }

// childIDs are those of each family, in their order.
type childIDs map[string][]string

// expect commits, and compares all families of the first type of parent.
func (s *scenario) expect(want childIDs) {
	s.t.Helper()
	got := childIDs{}
	for id, family := range committed(s, s.families) {
		got[id] = []string{}
		for _, c := range family.Children {
			got[id] = append(got[id], c.ChildID)
		}
	}
	if !maps.EqualFunc(got, want, slices.Equal) {
		s.t.Fatalf("the families are %v, want %v", got, want)
	}
}

func committed[P any](s *scenario, families topology.Topic[string, P]) map[string]P {
	s.t.Helper()
	if err := s.driver.Commit(); err != nil {
		s.t.Fatal(err)
	}
	table, err := streamstest.Table(s.driver, families)
	if err != nil {
		s.t.Fatal(err)
	}
	return table
}

func expectOnly[P any](s *scenario, kind, id string, want P) {
	s.t.Helper()
	got := committed(s, topic[P](s.topics, "families-"+kind, "parent-"+kind+".avsc"))
	if !reflect.DeepEqual(got, map[string]P{id: want}) {
		s.t.Errorf("families-%s holds %+v, want only %+v", kind, got, want)
	}
}

func TestChildlessParentHasAnEmptyList(t *testing.T) {
	inStyles(t, allStyles, func(_ *testing.T, s *scenario) {
		s.parent("P")
		s.expect(childIDs{"P": {}})
	})
}

func TestChildThatComesFirstWaitsForItsParent(t *testing.T) {
	inStyles(t, allStyles, func(_ *testing.T, s *scenario) {
		s.child("c1", "P")
		s.expect(childIDs{})
		s.parent("P")
		s.expect(childIDs{"P": {"c1"}})
	})
}

func TestChildWithANullParentIDIsInNoFamily(t *testing.T) {
	inStyles(t, allStyles, func(_ *testing.T, s *scenario) {
		s.parent("P")
		s.parent("") // null must not be taken for the empty id
		s.orphan("c1")
		s.expect(childIDs{"P": {}, "": {}})
		s.child("c1", "P")
		s.expect(childIDs{"P": {"c1"}, "": {}})
	})
}

func TestChildrenAreInOrderOfChildID(t *testing.T) {
	inStyles(t, allStyles, func(_ *testing.T, s *scenario) {
		s.parent("P")
		for _, id := range []string{"c9", "d", "c10", "c1"} {
			s.child(id, "P")
		}
		s.expect(childIDs{"P": {"c1", "c10", "c9", "d"}})
	})
}

func TestEditedChildReplacesItself(t *testing.T) {
	inStyles(t, allStyles, func(_ *testing.T, s *scenario) {
		s.parent("P")
		s.child("c1", "P")
		s.expect(childIDs{"P": {"c1"}})
		edited := Child{ChildID: "c1", ParentID: new("P"), OtherValue: "edited"}
		s.send(edited)
		expectOnly(s, "a", "P", ParentA{ParentID: "P", Children: []Child{edited}})
	})
}

func TestEachTypeOfParentKeepsItsFieldsAndHasItsOwnOutput(t *testing.T) {
	inStyles(t, allStyles, func(_ *testing.T, s *scenario) {
		a, b, c := Child{"c1", new("A"), "x"}, Child{"c2", new("B"), "y"}, Child{"c3", new("C"), "z"}
		s.send(a)
		s.send(b)
		s.send(c)
		streamstest.Send(s.driver, s.parents, "A", ParentA{ParentID: "A", Name: "Ada"})
		streamstest.Send(s.driver, topic[ParentB](s.topics, "parents-b", "parent-b.avsc"), "B", ParentB{ParentID: "B", Amount: 7})
		streamstest.Send(s.driver, topic[ParentC](s.topics, "parents-c", "parent-c.avsc"), "C", ParentC{ParentID: "C", Active: true})

		expectOnly(s, "a", "A", ParentA{"A", "Ada", []Child{a}})
		expectOnly(s, "b", "B", ParentB{"B", 7, []Child{b}})
		expectOnly(s, "c", "C", ParentC{"C", true, []Child{c}})
	})
}

func TestMovedChildLeavesItsOldParent(t *testing.T) {
	inStyles(t, tableStyles, func(_ *testing.T, s *scenario) {
		s.parent("P")
		s.parent("Q")
		s.child("c1", "P")
		s.child("c2", "P")
		s.expect(childIDs{"P": {"c1", "c2"}, "Q": {}})
		s.child("c1", "Q")
		s.expect(childIDs{"P": {"c2"}, "Q": {"c1"}})
		s.child("c2", "Q")
		s.expect(childIDs{"P": {}, "Q": {"c1", "c2"}})
	})
}

func TestOrphanedOrDeletedChildLeavesItsParent(t *testing.T) {
	inStyles(t, tableStyles, func(_ *testing.T, s *scenario) {
		s.parent("P")
		s.child("c1", "P")
		s.child("c2", "P")
		s.expect(childIDs{"P": {"c1", "c2"}})
		s.orphan("c1")
		s.expect(childIDs{"P": {"c2"}})
		streamstest.Delete(s.driver, s.topics.children(), "c2")
		s.expect(childIDs{"P": {}})
	})
}

func TestStreamStyleCannotSeeAChildLeave(t *testing.T) {
	inStyles(t, []string{"stream"}, func(_ *testing.T, s *scenario) {
		s.parent("P")
		s.parent("Q")
		for _, id := range []string{"c1", "c2", "c3"} {
			s.child(id, "P")
		}
		s.child("c1", "Q")
		s.orphan("c2")
		streamstest.Delete(s.driver, s.topics.children(), "c3")
		s.expect(childIDs{"P": {"c1", "c2", "c3"}, "Q": {"c1"}})
	})
}

func TestDeletedParentGivesATombstoneAndReturnsWithItsChildren(t *testing.T) {
	inStyles(t, allStyles, func(t *testing.T, s *scenario) {
		s.parent("P")
		s.child("c1", "P")
		s.expect(childIDs{"P": {"c1"}})

		streamstest.Delete(s.driver, s.parents, "P")
		s.expect(childIDs{})
		records, err := streamstest.Read(s.driver, s.families)
		if err != nil {
			t.Fatal(err)
		}
		if last := records[len(records)-1]; last.Key != "P" || !last.NullValue {
			t.Errorf("the last output is %+v, want a tombstone for P", last)
		}

		s.child("c2", "P")
		s.expect(childIDs{})
		s.parent("P")
		s.expect(childIDs{"P": {"c1", "c2"}})
	})
}
