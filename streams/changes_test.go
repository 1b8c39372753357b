package streams_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

var changeSeeds = flag.Int("change-seeds", 2, "how many random histories of changes to run")

// A shopRelease sums the rows of "in" by group, joins the sums to "names", and copies "events".
type shopRelease struct {
	groups  int // a row's group is its value modulo this
	hidden  int // the value that is filtered out, or 0
	counted bool
}

func (s shopRelease) groupOf(_, v string) (string, bool) {
	return fmt.Sprint(int(v[0]-'0') % s.groups), true
}

func (s shopRelease) keeps(_, v string) bool { return v != fmt.Sprint(s.hidden) }

func (s shopRelease) define(f *fixture) func(*topology.Builder) {
	return func(b *topology.Builder) {
		rows := ktable.From(b, f.topic("in"))
		if s.hidden > 0 {
			rows = ktable.Filter(rows, s.keeps, topology.Revision(s.hidden))
		}
		grouped := ktable.GroupBy(rows, "groups", serde.String(), s.groupOf, topology.Revision(s.groups))
		out := ktable.Join(ktable.From(b, f.topic("names")), ktable.Collect(grouped, "members"), func(_, name string, values []string) (string, error) {
			return fmt.Sprint(name, slices.Sorted(slices.Values(values))), nil
		})
		if s.counted {
			out = ktable.Join(out, ktable.Count(grouped, "counts"), func(_, row string, n int64) (string, error) { return fmt.Sprint(row, n), nil })
		}
		ktable.To(out, f.topic("out"))
		kstream.To(kstream.Repartition(kstream.From(b, f.topic("events")), "spread"), f.topic("copy"))
	}
}

func (s shopRelease) want(rows, names map[string]string) map[string]string {
	members, want := map[string][]string{}, map[string]string{}
	for _, v := range slices.Sorted(maps.Values(rows)) {
		if group, _ := s.groupOf("", v); s.keeps("", v) {
			members[group] = append(members[group], v)
		}
	}
	for group, values := range members {
		if name, named := names[group]; named && s.counted {
			want[group] = fmt.Sprint(fmt.Sprint(name, values), len(values))
		} else if named {
			want[group] = fmt.Sprint(name, values)
		}
	}
	return want
}

// A shop is an app on two instances, and all that has been sent to it.
type shop struct {
	*fixture
	random      *rand.Rand
	release     shopRelease
	nodes       [2]*node
	dirs        [2]string
	rows, names [][]string
	events      int
}

func (s *shop) feed() {
	var rows, events []string
	for range 10 {
		rows = append(rows, []string{fmt.Sprint(s.random.IntN(40)), fmt.Sprint(s.random.IntN(40), "=", 1+s.random.IntN(9))}[min(1, s.random.IntN(4))])
		events = append(events, fmt.Sprint(s.events, "=1"))
		s.events++
	}
	names := []string{fmt.Sprint(s.random.IntN(7), "=name", s.events)}
	s.rows, s.names = append(s.rows, rows), append(s.names, names)
	s.send("in", rows...)
	s.send("names", names...)
	s.send("events", events...)
	time.Sleep(time.Duration(2+s.random.IntN(150)) * time.Millisecond) // so that a key's next record is dated later, and the next step comes at any point
}

func (s *shop) deploy(i int) {
	if s.nodes[i] != nil {
		s.nodes[i].stop()
	}
	if s.dirs[i] == "" || s.random.IntN(4) == 0 {
		s.dirs[i] = s.t.TempDir()
	}
	s.nodes[i] = s.node("", s.dirs[i], s.release.define(s.fixture))
}

func (s *shop) started() {
	for _, n := range s.nodes {
		n.until("it has started", func() bool { return n.count("msg=started") > 0 })
	}
}

func (s *shop) step() {
	next := shopRelease{groups: 3 + s.random.IntN(2)*4, hidden: s.random.IntN(3), counted: s.random.IntN(2) == 0}
	switch kind := s.random.IntN(7); kind {
	case 0, 1:
		s.config.Logger.Info("TEST: a release", "release", next)
		s.release = next
		s.deploy(0)
		s.feed()
		s.deploy(1)
	case 2, 3:
		topic := []string{"in", "names", "events", "in", "out"}[s.random.IntN(5)]
		s.config.Logger.Info("TEST: growth", "topic", topic)
		s.started()
		s.grow(topic, 1)
	case 4:
		s.config.Logger.Info("TEST: a generation", "release", next)
		old := s.nodes
		s.started()
		s.release, s.nodes = next, [2]*node{}
		s.config.Generation, s.config.InternalPartitions = max(1, s.config.Generation)+1, 1+s.random.IntN(3)
		s.deploy(0)
		s.deploy(1)
		s.feed()
		s.deploy(s.random.IntN(2))
		s.nodes[0].until("it has taken over", func() bool { s.feed(); return old[0].ended() && old[1].ended() && s.nodes[0].Status().NotReady == "" })
		old[0].handsOver()
		old[1].handsOver()
	default:
		s.config.Logger.Info("TEST: a restart")
		s.deploy(kind % 2)
	}
}

func TestKafkaRandomChangesUnderTwoInstancesEndExact(t *testing.T) {
	for seed := range *changeSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &shop{fixture: setup(t, 2), random: rand.New(rand.NewPCG(uint64(seed), 0)), release: shopRelease{groups: 3}}
			s.CreateTopic(t, "names", 1)
			s.CreateTopic(t, "events", 2)
			s.config.Standbys = seed % 2
			s.deploy(0)
			s.deploy(1)
			for range 6 {
				s.feed()
				s.step()
			}
			s.feed()
			s.started()
			want := s.release.want(asTable(s.rows...), asTable(s.names...))
			for _, n := range s.nodes {
				n.holds("out", want)
				n.until("it has caught up", func() bool { return n.Status().CaughtUp })
			}
			s.nodes[0].holds("out", want)
			s.nodes[0].holds("copy", asTable(numbered(s.events, "1")))
			if got := len(s.read("copy")); got != s.events {
				t.Errorf("%d events were copied as %d", s.events, got)
			}
		})
	}
}
