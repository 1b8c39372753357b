package streamstest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
)

// appID starts the names of the internal topics.
const appID = "test"

// Config holds a driver's settings.
type Config struct {
	// Partitions is the partition count of each input topic. The default is 3.
	Partitions int32

	// TopicPartitions gives some topics another count. A topic that only
	// kstream.Route writes exists if it is listed here.
	TopicPartitions map[string]int32

	// MaxMessageBytes gives some outputs a max.message.bytes. The others have none.
	MaxMessageBytes map[string]int

	// OnFailure is the app's failure policy. See [Driver.DeadLetters].
	OnFailure streams.FailurePolicy
	// RetiredOutputs is as in an app's Config, for every release.
	RetiredOutputs []string

	// WallClock is where the wall clock starts. If it is set, a record dated ahead of
	// that clock does not move event time, as in an app. The default is the Unix epoch,
	// and no record then counts as ahead.
	WallClock time.Time

	// Seed, unless 0, makes each Commit inject faults, the same ones for the
	// same seed: tasks run in any order, commit part of their work, crash, wait
	// for each other, and have too little memory. The tables must come out the same.
	Seed uint64
}

// A Driver runs one topology. It is not safe for concurrent use.
type Driver struct {
	config Config
	random *rand.Rand // nil without a seed
	plan   *plan.Plan
	db     *state.DB
	tasks  []*activeTask
	release

	globals task.GlobalCopies

	held      map[task.TopicPartition]bool
	pressures map[string]*atomic.Bool // by repartition topic
	time      eventTime

	partitions  map[string]int32
	topics      map[string]*topicLog
	checkpoints map[string]task.Checkpoint
	placements  *task.Placements
	checked     *task.Checked
	readers     map[storeID]any // each an operator.StoreReader
	dropped     map[string]int64
	deadLetters string              // their topic, if the policy has any
	replay      *task.ReplayRequest // the latest

	clock  int64 // the time of the last record sent
	wall   time.Time
	starts uint64
	err    error // what stopped the driver
	unsent error // why a record could not be sent, which no restart fixes
}

// New starts a topology on empty topics.
func New(t *topology.Topology, config Config) (*Driver, error) {
	d := &Driver{
		config: config, wall: time.UnixMilli(0), partitions: map[string]int32{}, topics: map[string]*topicLog{},
		checkpoints: map[string]task.Checkpoint{}, dropped: map[string]int64{}, held: map[task.TopicPartition]bool{},
	}
	if !config.WallClock.IsZero() {
		d.wall = config.WallClock
	}
	d.time.advanced = task.NoTime
	if config.Seed != 0 {
		d.random = rand.New(rand.NewPCG(config.Seed, 0))
	}
	if config.Partitions < 0 {
		return nil, fmt.Errorf("streamstest: Config.Partitions is %d; it must not be negative", config.Partitions)
	}
	for topic, n := range config.TopicPartitions {
		if n < 1 {
			return nil, fmt.Errorf("streamstest: Config.TopicPartitions gives %q %d partitions; it needs at least 1", topic, n)
		}
		d.partitions[topic] = n
	}
	if err := d.Restart(t); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Commit processes all that was sent as one commit, and then whatever that
// commit sent on through internal topics, until nothing is left. By then every partition
// that is not held is idle, and has come to the latest event time of those that it meets.
// It returns the error that would have stopped an app, now and at every later call.
func (d *Driver) Commit() error {
	const mostRounds = 100_000
	if d.unsent != nil {
		return d.unsent
	}
	for round := 0; d.err == nil && d.busy(); round++ {
		if round == mostRounds {
			d.err = errors.New("streamstest: the topology keeps feeding itself; its loop needs a way out")
			break
		}
		d.err = d.round()
	}
	return d.err
}

// AdvanceWallClock commits what was sent, lets some time pass, and commits what
// falls due by it. The wall clock starts at Config.WallClock, and moves only so.
func (d *Driver) AdvanceWallClock(by time.Duration) error {
	if err := d.Commit(); err != nil {
		return err
	}
	d.wall = d.wall.Add(max(0, by))
	for _, t := range d.tasks {
		t.Tick(d.wall)
	}
	return d.Commit()
}

func (d *Driver) busy() bool {
	d.updateBackpressure()
	if d.globalsBehind() || d.changeMoves() || slices.ContainsFunc(d.tasks, (*activeTask).busy) {
		return true
	}
	d.passTime()
	d.passTime() // by which what the first has seen has aged
	return slices.ContainsFunc(d.tasks, (*activeTask).busy)
}

// round lets each task work on what was committed before the round began.
func (d *Driver) round() error {
	if err := d.advance(); err != nil {
		return err
	}
	if err := d.loadGlobals(); err != nil {
		return err
	}
	if d.chance(2) {
		d.passTime()
	}
	for _, t := range d.tasks {
		t.fetch()
	}
	for _, t := range d.tasks {
		if d.chance(3) {
			continue
		}
		if err := t.work(); err != nil {
			return d.followKeys(err)
		}
	}
	return nil
}

// chance is true once in n times with a seed, and never without.
func (d *Driver) chance(n int) bool { return d.random != nil && d.random.IntN(n) == 0 }

// Dropped returns the number of records that steps have left out, by reason,
// such as "no key" or "user error, skipped".
func (d *Driver) Dropped() map[string]int64 { return maps.Clone(d.dropped) }

// Close frees the stores. What was committed can still be read.
func (d *Driver) Close() error {
	db := d.db
	if db == nil {
		return nil
	}
	d.db, d.err = nil, errors.New("streamstest: the driver is closed")
	for _, t := range d.tasks {
		t.stop()
	}
	return db.Close()
}

// eventTime plays the part of an app's watch for idle partitions.
type eventTime struct {
	watch     *task.IdleWatch
	now       int64     // of the watch, for which each look takes as long as a partition needs to be idle
	advanced  int64     // by AdvanceStreamTime
	lastInput time.Time // by the driver's wall clock
}

// AdvanceStreamTime commits what was sent, moves the event time of every input partition
// that is not held up to a time, as a record of that time would, and commits what falls due
// by it. Send then dates its records from that time on.
func (d *Driver) AdvanceStreamTime(to time.Time) error {
	if err := d.Commit(); err != nil {
		return err
	}
	d.clock, d.time.advanced = max(d.clock, to.UnixMilli()), max(d.time.advanced, to.UnixMilli())
	return d.Commit()
}

func (d *Driver) end(at task.TopicPartition) int64 {
	return int64(len(d.topic(at.Topic).partitions[at.Partition]))
}

// passTime tells the tasks how their sources stand, a little later.
func (d *Driver) passTime() {
	if !d.plan.GoesByTime() {
		return
	}
	readings := map[task.TopicPartition]task.SourceReading{}
	for _, t := range d.tasks {
		committed := d.checkpoints[t.name()]
		for _, in := range t.sub.InputsAt(t.partition, d.counts) {
			at := task.TopicPartition{Topic: in.Topic, Partition: t.partition}
			readings[at] = task.SourceReading{End: d.end(at), Offset: committed.Offsets[in.Topic], Last: committed.Last(in.Topic)}
		}
	}
	d.time.now += task.IdleAfter
	sources := d.time.watch.Add(d.time.now, d.time.now, d.counts, func(at task.TopicPartition) task.SourceReading { return readings[at] })
	for at, state := range sources.Partitions {
		if d.held[at] {
			state.Watched, state.Idle = false, false
			sources.Partitions[at] = state
		}
	}
	for i := range sources.Groups {
		group := &sources.Groups[i]
		group.Lead = max(group.Lead, task.InstantOf(d.time.advanced))
		if group.Quiet > 0 {
			group.Quiet = d.wall.Sub(d.time.lastInput).Milliseconds()
		}
	}
	for _, t := range d.tasks {
		t.Observe(sources)
	}
}

func (d *Driver) backpressure(topic string) *atomic.Bool {
	if d.pressures == nil {
		d.pressures = map[string]*atomic.Bool{}
	}
	if d.pressures[topic] == nil {
		d.pressures[topic] = new(atomic.Bool)
	}
	return d.pressures[topic]
}

// updateBackpressure, with a seed, takes any reader with input to be far behind.
func (d *Driver) updateBackpressure() {
	for topic, pressure := range d.pressures {
		behind := false
		for _, t := range d.tasks {
			behind = behind || t.sub.ReadsRepartition(topic) && t.hasInput()
		}
		pressure.Store(behind && d.random != nil)
	}
}

// openGlobals starts the copies of the global tables on an empty disk.
func (d *Driver) openGlobals() error {
	d.globals = nil
	for _, g := range d.plan.Globals {
		log := task.GlobalLog{Starts: make([]int64, d.partitions[g.Topic])}
		for _, records := range d.topic(g.Topic).partitions {
			log.Ends = append(log.Ends, int64(len(records)))
		}
		c, err := d.plan.OpenGlobal(g, d.db, log)
		if err != nil {
			return err
		}
		c.Wait = func(cause error, _ int) error { return cause }
		d.globals = append(d.globals, c)
	}
	return nil
}

// nextFor returns the earliest record that a copy lacks, if any.
func (d *Driver) nextFor(c *task.GlobalCopy) (next []task.Record) {
	for partition, offset := range c.Next {
		if records := d.readable(c.Topic, int32(partition), offset); len(records) > 0 && (next == nil || records[0].Time < next[0].Time) {
			next = records[:1]
		}
	}
	return next
}

func (d *Driver) globalsBehind() bool {
	return slices.ContainsFunc(d.globals, func(c *task.GlobalCopy) bool { return d.nextFor(c) != nil })
}

func (d *Driver) loadGlobals() error {
	for _, c := range d.globals {
		for next := d.nextFor(c); next != nil; next = d.nextFor(c) {
			dropped, err := c.Apply(next[0].Partition, next)
			if err != nil {
				return err
			}
			for drop, tally := range dropped {
				d.dropped[drop.Reason] += tally.Count
			}
		}
	}
	return nil
}
