package task

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Checked holds how far the tasks have come in the tables that streams look up in place. A row that
// is misplaced lies in another task's partition, so a lookup waits for the PlacementCheck of them all.
//
// The tasks of an instance share one, and add their own places. Its owner adds those that
// other instances have committed.
type Checked struct {
	// Wanted, if set, is called when a task begins to wait. It must not block.
	Wanted func()

	mu     sync.Mutex
	topics map[string][]checkedPartition
}

type checkedPartition struct {
	offset  int64
	waiters map[*checkWaiter]int64 // and the offset that each needs next
}

// A checkWaiter is a task, as those see it for which it waits.
type checkWaiter struct {
	woken atomic.Bool
	wake  func()
}

func (c *Checked) partitions(topic string, atLeast int) []checkedPartition {
	all := c.topics[topic]
	if len(all) < atLeast {
		all = append(all, make([]checkedPartition, atLeast-len(all))...)
		setEntry(&c.topics, topic, all)
	}
	return all
}

// Reach notes that a partition's records below an offset lie where they should.
func (c *Checked) Reach(at TopicPartition, offset int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.partitions(at.Topic, int(at.Partition)+1)[at.Partition]
	if offset <= p.offset {
		return
	}
	p.offset = offset
	maps.DeleteFunc(p.waiters, func(w *checkWaiter, needed int64) bool {
		if needed > offset {
			return false
		}
		if !w.woken.Swap(true) && w.wake != nil {
			w.wake()
		}
		return true
	})
}

// Awaited returns the partitions that a task waits for, each with the least offset that would wake one.
func (c *Checked) Awaited() map[TopicPartition]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	awaited := map[TopicPartition]int64{}
	for topic, partitions := range c.topics {
		for i, p := range partitions {
			for _, needed := range p.waiters {
				at := TopicPartition{topic, int32(i)}
				if least, found := awaited[at]; !found || needed < least {
					awaited[at] = needed
				}
			}
		}
	}
	return awaited
}

// lacks returns a partition that has yet to be checked to its end, and wakes the waiter once it is.
func (c *Checked) lacks(topic string, ends []int64, w *checkWaiter) (TopicPartition, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	partitions := c.partitions(topic, len(ends))
	for i, end := range ends {
		p := &partitions[i]
		if p.offset >= end {
			continue
		}
		if needed, waits := p.waiters[w]; !waits || end < needed {
			if p.waiters == nil {
				p.waiters = map[*checkWaiter]int64{}
			}
			p.waiters[w] = end
			if c.Wanted != nil {
				c.Wanted()
			}
		}
		return TopicPartition{topic, int32(i)}, true
	}
	return TopicPartition{}, false
}

// shareChecks adds the task's places in the tables that its streams look up.
func (s *Inputs) shareChecks() {
	for _, in := range s.all {
		if in.checked && s.checked != nil && len(in.timeline.awaitedBy) > 0 {
			s.checked.Reach(TopicPartition{in.Topic, s.partition}, in.position())
		}
	}
}
