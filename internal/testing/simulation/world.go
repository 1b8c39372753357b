package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol/assign"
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
type record struct{ topic, key, value string }

// A bug is a departure from the protocol, planted to show that it would be caught.
type bug int

const (
	noBug bug = iota
	storeBeforeKafka
	noFencing
	cacheKeptAcrossMove
	purgeBeforeCommit
	lostReplyTakenForSuccess
	restoreStopsAtOpenTransaction
	horizonIgnored
)

// A scenario is all that decides a run.
type scenario struct {
	seed   uint64
	job    func() job
	bug    bug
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
	bug      bug
	plan     *plan.Plan
	tasks    []taskID
	counts   map[string]int32 // of each topic's partitions
	limits   map[string]int
	internal []*partition // all that the cleaner may visit
	standbys int

	broker   broker
	group    coordinator
	machines []*machine
	stormy   bool // faults may begin
	mishaps  int  // one request or step of a commit in so many meets with one
	clock    int64
	writers  uint64
}

// The speeds of the world's processes. Those of an instance's lie in between.
const (
	slow = 1
	fast = 64
)

func (s scenario) run() outcome {
	w := &world{
		scheduler: scheduler{random: rand.New(rand.NewPCG(s.seed, 0)), seen: map[string]int{}},
		broker:    broker{topics: map[string][]*partition{}, epochs: map[string]int{}, running: map[string]*transaction{}},
		bug:       s.bug, stormy: true,
	}
	if s.traced {
		w.trace = &strings.Builder{}
	}
	err := w.play(s.job())
	w.endAll()
	for _, m := range w.machines {
		err = errors.Join(err, m.discardDisk())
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
		m := &machine{name: name}
		w.machines = append(w.machines, m)
		w.spawn(nil, "operator", slow, func() { w.start(m) })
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
	if err := w.settleAndJudge(j); err != nil {
		return err
	}
	w.spawn(nil, "probe", fast, func() {
		for _, r := range j.probe() {
			w.feed(r)
		}
	})
	return w.settleAndJudge(j)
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
	existing := map[string]int32{meta.Topic(appID): 1}
	for _, topic := range w.plan.InputTopics() {
		existing[topic] = 1 + w.random.Int32N(2)
	}
	if w.counts, err = w.plan.Partitions(existing); err != nil {
		return err
	}
	for topic, n := range w.counts {
		w.broker.create(topic, n)
	}

	w.internal = append(w.internal, w.meta())
	for _, sub := range w.plan.Subs {
		for partition := range w.counts[sub.Name()] {
			w.tasks = append(w.tasks, taskID{assign.Task{Sub: sub.Name(), Partition: partition}, sub})
		}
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

func (w *world) meta() *partition { return w.broker.topics[meta.Topic(appID)][0] }

func (w *world) feed(r record) {
	w.clock++
	e := entry{Record: task.Record{Key: []byte(r.key), Time: w.clock}}
	if r.value != "" {
		e.Value = []byte(r.value)
	}
	to := w.broker.topics[r.topic][task.Murmur2.Place(e.Key, w.counts[r.topic])]
	to.append(e)
	w.note("%s gets %s=%.20s", to.name, r.key, r.value)
}

func (w *world) settleAndJudge(j job) error {
	if err := w.settle(); err != nil {
		return err
	}
	return j.check(func(topic string) (records []record) {
		for _, p := range w.broker.topics[topic] {
			for _, r := range p.fetch(0, len(p.entries)) {
				if !r.Control {
					records = append(records, record{topic, string(r.Key), string(r.Value)})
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
		w.group.deal()
		for _, m := range w.group.members {
			w.note("generation %d gives %s %v", m.generation, m.instance, m.share)
		}
	}
}

// A taskID is a task of the plan.
type taskID struct {
	assign.Task
	sub *task.Sub
}

func (id taskID) String() string { return fmt.Sprint(id.Sub, "/", id.Partition) }
