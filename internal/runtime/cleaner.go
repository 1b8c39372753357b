package runtime

import (
	"cmp"
	"time"

	"github.com/weirstreams/weir/internal/protocol"
)

// A cleaner deletes the local stores that no role has needed for Config.KeepState.
type cleaner struct {
	*env
	owner    *protocol.Ownership
	last     time.Time
	unneeded map[storeID]time.Time // since when
}

func (c *cleaner) clean(now time.Time) error {
	if c.owner.Assignment.Members == 0 {
		c.unneeded = nil // out of the group, it cannot know what it will need
		return nil
	}
	if now.Sub(c.last) < c.KeepState/10 {
		return nil
	}
	needed := map[storeID]bool{}
	for id := range c.layout.Tasks() {
		for _, store := range id.Sub.Stores {
			needed[storeID{store.Name, id.Partition}] = c.owner.Role(id) != ""
		}
	}
	for _, g := range c.Plan.Globals {
		needed[storeID{name: g.Store()}] = true
	}
	holdings, err := c.db.Positions()
	before := c.unneeded
	c.last, c.unneeded = now, map[storeID]time.Time{}
	for i := 0; i < len(holdings) && err == nil; i++ {
		id := storeID{holdings[i].Name, holdings[i].Partition}
		switch since := cmp.Or(before[id], now); {
		case needed[id]:
		case now.Sub(since) < c.KeepState:
			c.unneeded[id] = since
		default:
			c.Log.Info("removing a store that this instance no longer needs", "store", id.name, "partition", id.partition)
			err = c.db.Remove(id.name, id.partition)
		}
	}
	return err
}
