package timetwin_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A run takes a scene's input through its topology along one rough road.
type run struct {
	*streamstest.Driver
	t        *testing.T
	scene    *scene
	topology *topology.Topology
	config   streamstest.Config
	random   *rand.Rand

	holdable []string // the inputs and the repartitions
	written  map[string][]event
	windows  map[string]map[topology.Windowed[string]]event
}

func startRun(t *testing.T, s *scene, built *topology.Topology, config streamstest.Config, seed uint64) *run {
	d, err := streamstest.New(built, config)
	operatortest.Must(t, err)
	t.Cleanup(func() { operatortest.Must(t, d.Close()) })
	r := &run{
		Driver: d, t: t, scene: s, topology: built, config: config, random: rand.New(rand.NewPCG(seed, 2)),
		written: map[string][]event{}, windows: map[string]map[topology.Windowed[string]]event{},
	}
	for _, sub := range (*plan.Graph)(built).Plan("app").Subs {
		for _, in := range sub.Inputs {
			r.holdable = append(r.holdable, strings.TrimSuffix(strings.TrimPrefix(in.Topic, "app-"), "-repartition"))
		}
	}
	return r
}

// An arrival is an input record, and the time by which it takes its place among all others.
type arrival struct {
	event
	topic textTopic
	place int64
}

// arrivals are never further behind the latest so far, in any partition, than the scene's disorder.
func (r *run) arrivals() (all []arrival) {
	for _, in := range r.scene.inputs {
		for _, e := range in.events {
			a := arrival{e, in.topic, e.time}
			if !in.inOrder {
				a.place += r.random.Int64N(r.scene.disorder + 1)
			}
			all = append(all, a)
		}
	}
	slices.SortStableFunc(all, func(a, b arrival) int { return cmp.Compare(a.place, b.place) })
	return all
}

func (r *run) send(topic textTopic, e event) {
	streamstest.SendRecord(r.Driver, topic, record{Key: e.key, Value: e.value, NullValue: e.value == deleted, Time: time.UnixMilli(e.time)})
}

// feed sends all input over a few commits, between which partitions stall and resume.
func (r *run) feed() {
	all := r.arrivals()
	commits := 1 + r.random.IntN(6)
	for left := commits; left > 0; left-- {
		n := len(all)
		if left > 1 {
			n = r.random.IntN(2*n/left + 1)
		}
		for _, a := range all[:n] {
			r.send(a.topic, a.event)
		}
		all = all[n:]
		r.stall()
		operatortest.Must(r.t, r.Commit())
		if r.random.IntN(5) == 0 {
			operatortest.Must(r.t, r.Restart(r.topology))
		}
	}
	for _, i := range r.random.Perm(len(r.holdable)) {
		r.Release(r.holdable[i])
		if r.random.IntN(3) == 0 {
			operatortest.Must(r.t, r.Commit())
		}
	}
	operatortest.Must(r.t, r.Commit())
}

func (r *run) stall() {
	for _, name := range r.holdable {
		switch r.random.IntN(8) {
		case 0:
			r.Hold(name)
		case 1, 2:
			r.Hold(name, r.random.Int32N(r.config.Partitions))
		case 3, 4, 5:
			r.Release(name)
		}
	}
}

// end moves time past all that any step holds back.
func (r *run) end() {
	for i, in := range r.scene.inputs {
		r.send(in.topic, at(endTime+int64(i), keys[0], "end"))
	}
	operatortest.Must(r.t, r.Commit())
}

// A reader gives all that an output has had in a run so far.
type reader func(*run) []event

func writeStream(name string, s topology.Stream[string, string]) reader {
	topic := operatortest.Strings(name + "-out")
	kstream.To(s, topic)
	return func(r *run) []event {
		for _, got := range operatortest.Records(r.t, r.Driver, topic) {
			if got.Time.UnixMilli() < cutoff {
				r.written[name] = append(r.written[name], at(got.Time.UnixMilli(), got.Key, got.Value))
			}
		}
		return r.written[name]
	}
}

// writeWindows' reader gives each window's last row.
func writeWindows(name string, t topology.Table[topology.Windowed[string], string]) reader {
	topic := topology.NewTopic(name+"-out", topology.WindowedSerde(text, topology.Sessions(0)), text)
	ktable.To(t, topic)
	return func(r *run) []event {
		if r.windows[name] == nil {
			r.windows[name] = map[topology.Windowed[string]]event{}
		}
		rows := r.windows[name]
		for _, got := range operatortest.Records(r.t, r.Driver, topic) {
			w := got.Key
			rows[w] = at(got.Time.UnixMilli(), w.Key, spellWindow(w.Start.UnixMilli(), w.End.UnixMilli(), got.Value))
			if got.NullValue || w.End.UnixMilli() > cutoff {
				delete(rows, w)
			}
		}
		return slices.Collect(maps.Values(rows))
	}
}
