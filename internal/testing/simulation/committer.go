package simulation

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
)

// The steps of a commit, as the faults know them.
const (
	stepSeal    = "a seal"
	stepProduce = "a write"
	stepOffsets = "the offsets"
	stepEnd     = "the end of the transaction"
	stepStore   = "a store's commit"
	stepRenew   = "a new producer"
	stepPurge   = "a purge"
)

// A committer takes one transaction through its steps.
type committer struct {
	*instance
	*protocol.Transaction
	batches  []*batch
	receipts []receipt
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

func (c *committer) run() {
	for p := c.producer; c.Step != protocol.Finished; {
		err := c.step(p)
		c.Advance(err, c.consumer.observe())
	}
	c.tell(func() { c.machine.Ended(c.Transaction) })
}

func (c *committer) step(p producer) (err error) {
	switch c.Step {
	case protocol.Produce:
		c.pack()
		for _, b := range c.batches {
			if err := c.request(stepProduce, func() error { return c.write(p, b) }); err != nil {
				return err
			}
		}
	case protocol.SendOffsets:
		as := c.Member
		err = c.request(stepOffsets, func() error {
			if err := c.group.acceptOffsets(as); err != nil {
				return err
			}
			return c.broker.sendOffsets(p, c.Offsets())
		})
		if errors.Is(err, kerr.UnknownMemberID) {
			c.count("zombie refused")
		}
	case protocol.Backoff:
		c.count("commit raced a rebalance")
		c.pause()
	case protocol.End:
		err = c.request(stepEnd, func() error { return c.broker.commit(p) })
		if err == nil && !c.group.has(c.consumer.member) {
			c.count("zombie committed what the group had accepted")
		}
	case protocol.CommitStores:
		for _, r := range c.receipts {
			c.reach(stepStore)
			c.must(r.changes.Commit(r.batch.base + int64(r.end)))
		}
	}
	return err
}

// pack sorts the work by partition. A client sends those in any order.
func (c *committer) pack() {
	add := func(to *partition, e entry) *batch {
		i := slices.IndexFunc(c.batches, func(b *batch) bool { return b.to == to })
		if i < 0 {
			i, c.batches = len(c.batches), append(c.batches, &batch{to: to})
		}
		c.batches[i].entries = append(c.batches[i].entries, e)
		return c.batches[i]
	}
	for _, s := range c.Work {
		for _, write := range s.Writes {
			for _, record := range write.Records {
				add(c.broker.topics[write.Topic][record.Partition], entry{Record: record})
			}
		}
		for _, changes := range s.Changes {
			var last *batch
			for key, value := range changes.All() {
				last = add(c.broker.log(s.Task.In(changes.Topic)), entry{Record: task.Record{Key: key, Value: value}})
			}
			c.receipts = append(c.receipts, receipt{changes, last, len(last.entries)})
		}
		add(c.meta, entry{Record: task.Record{Key: []byte(s.Task.String())}, checkpoint: &s})
	}
	c.random.Shuffle(len(c.batches), func(i, j int) { c.batches[i], c.batches[j] = c.batches[j], c.batches[i] })
}

func (c *committer) write(p producer, b *batch) (err error) {
	var sum uint32
	for _, e := range b.entries {
		sum = crc32.Update(crc32.Update(sum, crc32.IEEETable, e.Key), crc32.IEEETable, e.Value)
	}
	b.base, err = c.broker.produce(p, b.to, b.entries)
	c.note("writes %d to %s at %d, crc %08x: %v", len(b.entries), b.to.name, b.base, sum, err)
	return err
}
