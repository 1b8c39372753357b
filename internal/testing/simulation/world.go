package simulation

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/topology"
)

const appID = "app"

// A job is a topology, its input, and what its output must be.
type job interface {
	define(b *topology.Builder)

	// draw returns the next record of input.
	draw(random *rand.Rand) record

	// probe returns input that brings to the output whatever the stores hold.
	probe() []record

	// check is given each topic's committed records, and all the input among them.
	check(read func(topic string) []record) error
}

// A record is one of a job's. An empty value is null.
type record struct {
	topic, key, value string
	time              int64
}

// A scenario is all that decides a run.
type scenario struct {
	seed   uint64
	job    func() job
	traced bool
}

// An outcome is what a run came to.
type outcome struct {
	err   error
	trace string
	seen  map[string]int
}

// A world is one run.
type world struct {
	scheduler
	plan     *plan.Plan
	layout   protocol.Layout
	meta     *partition
	limits   map[string]int
	internal []*partition // all that the cleaner may visit
	standbys int

	broker  broker
	group   coordinator
	hosts   []*host
	stormy  bool  // faults may begin
	mishaps int   // one request or step of a commit in so many meets with one
	clock   int64 // the event time of the last input
	wall    time.Time
	writers uint64
}

// The speeds of the world's processes. Those of an instance's lie in between.
const (
	slow = 1
	fast = 64
)

func (s scenario) run() outcome {
	w := &world{
		scheduler: scheduler{random: rand.New(rand.NewPCG(s.seed, 0)), seen: map[string]int{}},
		broker:    broker{topics: map[string][]*partition{}, epochs: map[string]int{}, running: map[string]*transaction{}, offsets: map[task.TopicPartition]protocol.GroupOffset{}},
		meta:      &partition{name: "meta"}, stormy: true, wall: time.Unix(1e9, 0),
	}
	if s.traced {
		w.trace = &strings.Builder{}
	}
	err := w.play(s.job())
	w.endAll()
	for _, h := range w.hosts {
		err = errors.Join(err, h.discardDisk())
	}
	result := outcome{err: err, seen: w.seen}
	if s.traced {
		result.trace = w.trace.String()
	}
	return result
}

func (w *world) play(j job) error {
	if err := w.createTopics(j); err != nil {
		return err
	}
	w.standbys, w.mishaps = w.random.IntN(2), 16<<w.random.IntN(4)
	for _, name := range []string{"x", "y", "z"}[:2+w.random.IntN(2)] {
		h := &host{name: name}
		w.hosts = append(w.hosts, h)
		w.spawn(nil, "operator", slow, func() { w.start(h) })
	}
	w.spawn(nil, "transactions", w.speed(), w.writeMarkers)
	w.spawn(nil, "group", fast, w.runRounds)
	w.spawn(nil, "faults", slow, w.causeFaults)
	w.spawn(nil, "input", slow, func() {
		for range 12 {
			for range 1 + w.random.IntN(4) {
				w.feed(j.draw(w.random))
			}
			w.pause()
		}
		w.stormy = false
	})
	if err := w.runAndCheck(j); err != nil {
		return err
	}
	w.spawn(nil, "probe", fast, func() {
		for _, r := range j.probe() {
			w.feed(r)
		}
	})
	return w.runAndCheck(j)
}

// speed is drawn for each process, so that some schedules starve it.
func (w *world) speed() int { return 4 << w.random.IntN(5) }

func (w *world) createTopics(j job) error {
	b := topology.New()
	j.define(b)
	built, err := b.Build()
	if err != nil {
		return err
	}
	w.plan, w.limits = (*plan.Graph)(built).Plan(appID), map[string]int{}
	existing := map[string]int32{}
	for _, topic := range w.plan.InputTopics() {
		existing[topic] = 1 + w.random.Int32N(2)
	}
	w.layout.Subs = w.plan.Subs
	if w.layout.Partitions, err = w.plan.Partitions(existing); err != nil {
		return err
	}
	for topic, n := range w.layout.Partitions {
		w.broker.create(topic, n)
	}

	w.internal = append(w.internal, w.meta)
	for _, sub := range w.plan.Subs {
		written := append([]string(nil), sub.Repartitions...)
		for _, store := range sub.Stores {
			written = append(written, store.Changelog)
		}
		for _, topic := range written {
			w.limits[topic], w.internal = smallLimit, append(w.internal, w.broker.topics[topic]...)
		}
	}
	return nil
}

// smallLimit is the max.message.bytes of the internal topics. A value with this
// much padding crosses them in several records.
const smallLimit = 256

func (w *world) feed(r record) {
	w.clock += 1 + w.random.Int64N(300)
	e := entry{Record: task.Record{Key: []byte(r.key), Time: w.clock}}
	if r.value != "" {
		e.Value = []byte(r.value)
	}
	to := w.broker.topics[r.topic][task.Murmur2.Place(e.Key, w.layout.Partitions[r.topic])]
	to.append(e)
	w.note("%s gets %s=%.20s", to.name, r.key, r.value)
}

func (w *world) runAndCheck(j job) error {
	if err := w.runToRest(); err != nil {
		return err
	}
	return j.check(func(topic string) (records []record) {
		for _, p := range w.broker.topics[topic] {
			for _, r := range p.fetch(0, len(p.entries)) {
				if !r.Control {
					records = append(records, record{topic, string(r.Key), string(r.Value), r.Time})
				}
			}
		}
		return records
	})
}

func (w *world) writeMarkers() {
	for {
		w.await(func() bool { return len(w.broker.unmarked) > 0 })
		for n := 1 + w.random.IntN(len(w.broker.unmarked)); n > 0; n-- {
			i := w.random.IntN(len(w.broker.unmarked))
			s := w.broker.unmarked[i]
			w.note("marks %s at %d for %s, committed %t", s.in.name, s.in.end, s.id, s.committed)
			w.broker.mark(i)
		}
	}
}

func (w *world) runRounds() {
	for {
		w.await(w.group.allJoined)
		w.endRound()
	}
}

func (w *world) endRound() {
	w.group.endRound()
	for _, m := range w.group.members {
		w.note("generation %d gives %s %v", w.group.generation, m.instance, m.assignment.Roles)
	}
}

// tick lets up to a second and a half pass on the wall clock.
func (w *world) tick() time.Time {
	w.wall = w.wall.Add(time.Duration(w.random.IntN(1500)) * time.Millisecond)
	return w.wall
}

// portion returns how many records a fetch brings.
func (w *world) portion() int { return 1 << w.random.IntN(7) }
