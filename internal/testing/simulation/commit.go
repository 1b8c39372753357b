package simulation

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/weirstreams/weir/internal/kafka/meta"
	"github.com/weirstreams/weir/internal/task"
)

// The steps of a commit.
const (
	stepSeal    = "a seal"
	stepProduce = "a write"
	stepOffsets = "the offsets"
	stepEnd     = "the end of the transaction"
	stepConfirm = "a store's commit"
	stepRenew   = "a new producer"
	stepPurge   = "a purge"
)

// A report is a task's sealed work.
type report struct {
	task *activeTask
	work *task.Work
}

// A batch is what one transaction writes to one partition.
type batch struct {
	to      *partition
	entries []entry
	base    int64
}

// A receipt says where a store's changes end in their batch.
type receipt struct {
	changes task.Changes
	batch   *batch
	end     int
}

func (in *instance) keepCommitting() {
	due := func() bool {
		return in.stopping || len(in.sealed) > 0 || slices.ContainsFunc(in.copies, (*activeTask).dirty)
	}
	for {
		in.inLoop(due, func() {
			stopping := in.stopping
			in.commit()
			if stopping {
				in.leave()
			}
		})
	}
}

func (in *instance) leave() {
	in.count("clean stop")
	in.stop(func(*activeTask) bool { return true })
	in.must(in.disk.Maintain(true))
	in.halt()
	in.group.expel(in.name)
	in.spawn(nil, "operator", slow, func() { in.start(in.machine) })
}

// commit lets the tasks go on working between any two of its steps.
func (in *instance) commit() {
	for _, t := range slices.Clone(in.copies) {
		if t.dirty() && !in.chance(8) { // or it is too slow for this commit
			in.reach(stepSeal)
			in.seal(t)
		}
	}
	if len(in.sealed) == 0 || in.chance(8) { // or the work came too late, and goes with the next
		return
	}
	sealed := in.sealed
	in.sealed = nil
	batches, receipts := in.pack(sealed)
	if err := in.transact(batches, receipts); err != nil {
		in.note("the commit failed: %v", err)
		in.aborts++
		in.stop(func(t *activeTask) bool { return t.active })
		in.reach(stepRenew)
		in.producer = in.broker.fence(in.name)
		in.startTasks()
		return
	}
	in.aborts = 0
	if in.bug != storeBeforeKafka {
		in.confirm(receipts)
	}
	for _, r := range sealed {
		in.allowPurge(r.task.taskID, r.work.Checkpoint)
	}
}

func (in *instance) seal(t *activeTask) {
	patience := 1 << in.random.IntN(6)
	work, err := t.engine.Seal(func(int) bool { return !in.chance(patience) })
	in.must(err)
	if t.engine.Dirty() {
		in.count("keys left owed")
	}
	in.note("seals %v at %v %v", t.taskID, work.Checkpoint.Offsets, work.Checkpoint.Rows)
	in.sealed = append(in.sealed, report{t, work})
	if in.bug == purgeBeforeCommit {
		in.allowPurge(t.taskID, work.Checkpoint)
	}
}

// pack sorts work by partition. A client sends those in any order.
func (in *instance) pack(sealed []report) (batches []*batch, receipts []receipt) {
	add := func(to *partition, e entry) *batch {
		i := slices.IndexFunc(batches, func(b *batch) bool { return b.to == to })
		if i < 0 {
			i, batches = len(batches), append(batches, &batch{to: to})
		}
		batches[i].entries = append(batches[i].entries, e)
		return batches[i]
	}
	for _, r := range sealed {
		for _, write := range r.work.Writes {
			for _, record := range write.Records {
				add(in.broker.topics[write.Topic][record.Partition], entry{Record: record})
			}
		}
		for _, changes := range r.work.Changes {
			var last *batch
			for key, value := range changes.All() {
				last = add(in.broker.topics[changes.Topic][r.task.Partition], entry{Record: task.Record{Key: key, Value: value}})
			}
			receipts = append(receipts, receipt{changes, last, len(last.entries)})
		}
		add(in.meta(), entry{Record: task.Record{Key: []byte(meta.TaskKey(r.task.sub, r.task.Partition))}, checkpoint: &r.work.Checkpoint})
	}
	in.random.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
	return batches, receipts
}

func (in *instance) transact(batches []*batch, receipts []receipt) error {
	p := in.producer
	for _, b := range batches {
		err := in.request(stepProduce, func() (err error) {
			b.base, err = in.broker.produce(p, b.to, b.entries)
			return err
		})
		if err != nil {
			return err
		}
		in.note("writes %d to %s at %d, crc %08x", len(b.entries), b.to.name, b.base, b.checksum())
	}
	if in.bug == storeBeforeKafka {
		in.confirm(receipts)
	}
	if err := in.sendOffsets(p); err != nil && in.bug != noFencing {
		return err
	}
	err := in.request(stepEnd, func() error { return in.broker.commit(p) })
	if errors.Is(err, errNoReply) && in.bug == lostReplyTakenForSuccess {
		return nil
	}
	if err == nil && !in.group.has(in.member) {
		in.count("zombie committed what the group had accepted")
	}
	return err
}

func (b *batch) checksum() (sum uint32) {
	for _, e := range b.entries {
		sum = crc32.Update(crc32.Update(sum, crc32.IEEETable, e.Key), crc32.IEEETable, e.Value)
	}
	return sum
}

func (in *instance) sendOffsets(p producer) (err error) {
	for range 3 {
		m, generation := in.member, in.generation
		err = in.request(stepOffsets, func() error { return errors.Join(in.broker.admit(p), in.group.acceptOffsets(m, generation)) })
		if errors.Is(err, errUnknownMember) {
			in.count("zombie refused")
		}
		if !errors.Is(err, errIllegalGeneration) {
			break
		}
		in.count("commit raced a rebalance")
	}
	return err
}

func (in *instance) confirm(receipts []receipt) {
	for _, r := range receipts {
		in.reach(stepConfirm)
		in.must(r.changes.Commit(r.batch.base + int64(r.end)))
	}
}

// A purge is the part of a repartition topic that is done with.
type purge struct {
	of    *partition
	below int64
}

func (in *instance) allowPurge(id taskID, committed task.Checkpoint) {
	for _, input := range id.sub.Inputs {
		if offset := committed.Offsets[input.Topic]; input.Repartition && offset > 0 {
			in.purgeable = append(in.purgeable, purge{in.broker.topics[input.Topic][id.Partition], offset})
		}
	}
}

func (in *instance) keepPurging() {
	for {
		in.await(func() bool { return len(in.purgeable) > 0 })
		due := in.purgeable
		in.purgeable = nil
		in.reach(stepPurge)
		for _, p := range due {
			in.note("purges %s below %d", p.of.name, p.below)
			p.of.purge(p.below)
		}
	}
}
