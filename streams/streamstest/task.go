package streamstest

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// An activeTask plays the part of the Kafka runtime for one task.
type activeTask struct {
	*task.Task
	driver    *Driver
	sub       *task.Sub
	partition int32
	topics    []string // of its inputs, and then of its backfills
	fed       []int64  // the next offset of each
	globals   task.GlobalReaders
}

func (t *activeTask) name() string { return t.sub.TaskKey(t.partition) }

// start drops what is not committed, and goes on from the checkpoint.
func (t *activeTask) start() error { return t.startFrom(task.IndexCheckpoints(t.driver.checkpoints)) }

func (t *activeTask) startFrom(committed *task.Checkpoints) (err error) {
	d := t.driver
	d.starts++
	t.stop()
	t.globals = d.globals.Readers()
	env := task.Env{
		Globals: t.globals, Describe: d.describe, Backpressure: d.backpressure, Checked: d.checked,

		Partitions: d.counts, Limits: d.config.MaxMessageBytes, Stores: map[string]*state.Store{}, CacheBytes: 1 << 20, Placements: d.placements, Applied: committed.Applied,
		WriterID:   binary.BigEndian.AppendUint64(nil, d.starts),
		Wait:       func(cause error, _ int) error { return cause },
		MergeBytes: 1 << 20, Spill: func() (task.SpillFile, error) { return d.db.TempFile() },
	}
	env.AppID = appID
	if d.chance(2) {
		env.CacheBytes, env.MergeBytes = 0, 0
	}
	if !d.config.WallClock.IsZero() {
		env.Today = func() int64 { return d.wall.UnixMilli() }
	}
	for _, store := range t.sub.Stores {
		if env.Stores[store.Name], err = t.restore(store); err != nil {
			return err
		}
	}
	from := committed.Of(t.sub, t.partition)
	from.Offsets, from.Backfills = maps.Collect(maps.All(from.Offsets)), maps.Collect(maps.All(from.Backfills))
	t.fed, t.topics = nil, t.sub.InputTopics()
	for _, in := range t.sub.Inputs {
		t.fed = append(t.fed, from.Offsets[in.Topic])
	}
	for _, b := range t.sub.Change.Backfills {
		if _, begun := from.Backfills[b.Name]; !begun {
			from.Backfills[b.Name] = d.topic(b.Topic).starts[t.partition]
		}
		t.fed, t.topics = append(t.fed, from.Backfills[b.Name]), append(t.topics, b.Topic)
	}
	if t.Task, err = task.NewTask(t.sub, t.partition, env, from); err == nil {
		t.Tick(d.wall)
		t.resumeReplay()
	}
	return err
}

func (t *activeTask) stop() {
	t.globals.Release()
	if t.Task != nil {
		t.Close()
	}
}

func (t *activeTask) restore(spec task.Store) (*state.Store, error) {
	store, err := t.driver.db.Store(spec.Name, t.partition)
	if err != nil {
		return nil, err
	}
	store.Abort()
	log := t.driver.topic(spec.Changelog).partitions[t.partition]
	from, err := store.Resume(state.Changelog{ID: spec.Changelog, End: int64(len(log)), DeleteRetention: time.Duration(math.MaxInt64)})
	if err != nil {
		return nil, err
	}
	return store, store.Restore(func(yield func(key, value []byte) bool) {
		for _, r := range log[from:] {
			if !yield(r.Key, r.Value) {
				return
			}
		}
	}, int64(len(log)))
}

func (t *activeTask) unfed(input int) []task.Record {
	if input >= len(t.sub.Inputs) && !t.BackfillWanted(input) || t.partition >= t.driver.counts[t.topics[input]] {
		return nil
	}
	return t.driver.readable(t.topics[input], t.partition, t.fed[input])
}

func (t *activeTask) busy() bool { return t.hasInput() || t.Ready() || t.Dirty() || t.WantsBarrier() }

func (t *activeTask) hasInput() bool {
	for i := range t.fed {
		if len(t.unfed(i)) > 0 {
			return true
		}
	}
	return false
}

func (t *activeTask) fetch() {
	for i := range t.fed {
		records := slices.Clone(t.unfed(i))
		t.Feed(i, records, false)
		t.fed[i] += int64(len(records))
	}
	if b := t.NewBarrier(func(i int) int64 { return t.fed[i] }); b != nil {
		b.Fill(t.driver.counts, t.driver.end)
		t.AwaitBarrier(b)
	}
}

func (t *activeTask) work() error {
	d := t.driver
	stopOdds := 1
	if d.random != nil {
		stopOdds = 1 << d.random.IntN(7)
	}
	more := func(int) bool { return !d.chance(stopOdds) }
	if err := t.Run(more); err != nil || !t.Dirty() || d.chance(4) {
		return err
	}
	work, err := t.Seal(more)
	switch {
	case err != nil:
		return err
	case d.chance(10): // an abort
		return t.start()
	}
	crash := d.chance(10) // after Kafka has committed, and before the stores know
	if err := t.commit(work, !crash); err != nil || !crash {
		return err
	}
	return t.start()
}

func (t *activeTask) commit(work *task.Work, tellStores bool) error {
	d := t.driver
	for _, write := range work.Writes {
		for _, r := range write.Records {
			d.topic(write.Topic).add(r)
		}
	}
	for _, changes := range work.Changes {
		log := d.topic(changes.Topic)
		for key, value := range changes.All() {
			log.add(task.Record{Key: key, Value: value, Partition: t.partition})
		}
		if tellStores {
			if err := changes.Commit(int64(len(log.partitions[t.partition]))); err != nil {
				return err
			}
		}
	}
	for drop, tally := range work.Dropped {
		d.dropped[drop.Reason] += tally.Count
	}
	d.checkpoints[t.name()] = work.Checkpoint
	return nil
}
