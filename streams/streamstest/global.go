package streamstest

import (
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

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
