package streams

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// counters count what an app has committed, over all its runs. They are told once
// for each commit, so the tasks share no counter.
type counters struct {
	mu          sync.Mutex
	topics      map[string]*topicCounters
	stores      map[string]*StoreStatus
	drops       map[task.Drop]int64
	deadLetters int64
	aborts      int64
	commits     durations
	diskBytes   int64
}

type topicCounters struct {
	TopicStatus
	latency durations
}

func newCounters(plan *plan.Plan) *counters {
	c := &counters{topics: map[string]*topicCounters{}, stores: map[string]*StoreStatus{}, drops: map[task.Drop]int64{}}
	c.SetPlan(plan)
	return c
}

// SetPlan lists all that a plan names, so that each count is there from zero. What it no longer names is left out.
func (c *counters) SetPlan(plan *plan.Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	topics, stores := c.topics, c.stores
	c.topics, c.stores = map[string]*topicCounters{}, map[string]*StoreStatus{}
	defer func() {
		for name, counted := range topics {
			if c.topics[name] != nil || counted.Role == RoleOutput || counted.Role == RoleMeta {
				c.topics[name] = counted
			}
		}
		for name := range c.stores {
			c.stores[name] = cmp.Or(stores[name], c.stores[name])
		}
	}()
	for _, sub := range plan.Subs {
		for _, output := range sub.Outputs {
			c.topic(output.Topic, RoleOutput)
		}
		for _, topic := range sub.Repartitions {
			c.topic(topic, RoleRepartition)
		}
		for _, store := range sub.Stores {
			c.topic(store.Changelog, RoleChangelog)
			c.stores[store.Name] = &StoreStatus{Name: store.Name}
		}
	}
	for _, topic := range plan.InputTopics() {
		c.topic(topic, RoleInput)
	}
	for _, g := range plan.Globals {
		c.topic(g.Topic, RoleGlobal)
		c.stores[g.Store()] = &StoreStatus{Name: g.Store()}
	}
}

// topic gives a role only to a topic that has none yet.
func (c *counters) topic(name string, role TopicRole) *topicCounters {
	if c.topics[name] == nil {
		c.topics[name] = &topicCounters{TopicStatus: TopicStatus{Name: name, Role: role}}
	}
	return c.topics[name]
}

func (c *counters) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

// Committed counts a commit that began at some time, and has just ended.
func (c *counters) Committed(sealed []protocol.Sealed, began time.Time, limit func(topic string) int) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commits.add(now.Sub(began))
	for _, r := range sealed {
		sub := r.Task.Sub
		for i, taken := range r.Taken {
			c.topics[sub.Inputs[i].Topic].Read += taken
		}
		for i, reads := range r.Reads {
			store := c.stores[sub.Stores[i].Name]
			store.Hits, store.Misses = store.Hits+reads.Hits, store.Misses+reads.Misses
		}
		for _, changes := range r.Changes {
			c.topics[changes.Topic].Written += int64(changes.Len())
		}
		for _, write := range r.Writes {
			if write.Repartition {
				c.topics[write.Topic].Written += write.Rows
				continue
			}
			output := c.topic(write.Topic, RoleOutput) // a record may have chosen it
			output.Limit = int64(limit(write.Topic))
			output.wrote(write.Records, now.UnixMilli())
			if write.Topic == sub.Policy.Topic {
				c.deadLetters += task.CountDeadLetters(write.Records)
			}
		}
	}
}

func (o *topicCounters) wrote(records []task.Record, now int64) {
	o.Written += int64(len(records))
	for i := range records {
		r := &records[i]
		o.Largest = max(o.Largest, int64(r.MessageBytes()))
		if r.Time >= 0 {
			o.latency.add(time.Duration(max(now-r.Time, 0)) * time.Millisecond)
		}
	}
}

func (c *counters) Aborted() { c.change(func() { c.aborts++ }) }

func (c *counters) Repaired(topic string) { c.change(func() { c.topic(topic, RoleMeta).Repairs++ }) }

func (c *counters) Loaded(topic string, records int64) {
	c.change(func() { c.topics[topic].Read += records })
}

func (c *counters) Dropped(tallies map[task.Drop]task.Tally) {
	c.change(func() {
		for drop, tally := range tallies {
			c.drops[drop] += tally.Count
		}
	})
}

func (c *counters) SetLimits(limits map[string]int) {
	c.change(func() {
		for name, limit := range limits {
			if topic := c.topics[name]; topic != nil && topic.Role == RoleOutput {
				topic.Limit = int64(limit)
			}
		}
	})
}

func (c *counters) SetUsage(usage state.Usage) {
	c.change(func() {
		c.diskBytes = usage.Disk
		for name, store := range c.stores {
			store.Bytes = usage.Stores[name]
		}
	})
}

func (c *counters) fill(s *Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.DeadLetters, s.Aborts, s.CommitTime, s.DiskBytes = c.deadLetters, c.aborts, c.commits.histogram(), c.diskBytes
	s.Stores, s.Drops = []StoreStatus{}, []DropStatus{}
	for _, name := range slices.Sorted(maps.Keys(c.topics)) {
		topic := c.topics[name].TopicStatus
		if topic.Role == RoleOutput {
			topic.Latency = c.topics[name].latency.histogram()
		}
		s.Topics = append(s.Topics, topic)
	}
	for _, name := range slices.Sorted(maps.Keys(c.stores)) {
		s.Stores = append(s.Stores, *c.stores[name])
	}
	for drop, count := range c.drops {
		s.Drops = append(s.Drops, DropStatus{Step: drop.Step, Reason: drop.Reason, Count: count})
	}
	slices.SortFunc(s.Drops, func(a, b DropStatus) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Reason, b.Reason)) })
}

// A Histogram counts durations.
type Histogram struct {
	Count   int64    `json:"count"`
	Seconds float64  `json:"seconds"` // their sum
	Buckets []Bucket `json:"buckets"` // by rising bound; Count includes those above the last
}

// A Bucket counts all the durations up to its bound, so also those of the buckets before it.
type Bucket struct {
	Seconds float64 `json:"seconds"`
	Count   int64   `json:"count"`
}

var bucketBounds = [...]time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 5 * time.Minute, time.Hour,
}

// durations is a Histogram in the making.
type durations struct {
	counts  [len(bucketBounds) + 1]int64
	seconds float64
	last    int // the bucket of the last one, and so most likely of the next
}

func (h *durations) add(d time.Duration) {
	for h.last > 0 && d <= bucketBounds[h.last-1] {
		h.last--
	}
	for h.last < len(bucketBounds) && d > bucketBounds[h.last] {
		h.last++
	}
	h.counts[h.last]++
	h.seconds += float64(d) / float64(time.Second)
}

func (h *durations) histogram() Histogram {
	out := Histogram{Seconds: h.seconds, Buckets: make([]Bucket, len(bucketBounds))}
	for i, count := range h.counts {
		out.Count += count
		if i < len(bucketBounds) {
			out.Buckets[i] = Bucket{bucketBounds[i].Seconds(), out.Count}
		}
	}
	return out
}
