package streams

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/state"
)

// A tally counts what an app has committed, over all its runs. It is told once
// for each commit, so the tasks share no counter.
type tally struct {
	mu          sync.Mutex
	topics      map[string]*topicTally
	stores      map[string]*StoreStatus
	drops       map[task.Drop]int64
	deadLetters int64
	aborts      int64
	commits     durations
	diskBytes   int64
}

type topicTally struct {
	TopicStatus
	latency durations
}

// newTally lists all that the plan names, so that each count is there from zero.
func newTally(plan *task.Plan) *tally {
	t := &tally{topics: map[string]*topicTally{}, stores: map[string]*StoreStatus{}, drops: map[task.Drop]int64{}}
	for _, sub := range plan.Subs {
		for _, output := range sub.Outputs {
			t.topic(output.Topic, RoleOutput)
		}
		for _, topic := range sub.Repartitions {
			t.topic(topic, RoleRepartition)
		}
		for _, store := range sub.Stores {
			t.topic(store.Changelog, RoleChangelog)
			t.stores[store.Name] = &StoreStatus{Name: store.Name}
		}
	}
	for _, topic := range plan.InputTopics() {
		t.topic(topic, RoleInput)
	}
	for _, g := range plan.Globals {
		t.topic(g.Topic, RoleGlobal)
		t.stores[g.Store()] = &StoreStatus{Name: g.Store()}
	}
	return t
}

// topic gives a role only to a topic that has none yet.
func (t *tally) topic(name string, role TopicRole) *topicTally {
	if t.topics[name] == nil {
		t.topics[name] = &topicTally{TopicStatus: TopicStatus{Name: name, Role: role}}
	}
	return t.topics[name]
}

func (t *tally) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
}

// committed counts a commit that began at some time, and has just ended.
func (t *tally) committed(sealed []report, began time.Time, limit func(topic string) int) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commits.add(now.Sub(began))
	for _, r := range sealed {
		sub := r.task.sub
		for i, taken := range r.work.Taken {
			t.topics[sub.Inputs[i].Topic].Read += taken
		}
		for i, reads := range r.work.Reads {
			store := t.stores[sub.Stores[i].Name]
			store.Hits, store.Misses = store.Hits+reads.Hits, store.Misses+reads.Misses
		}
		for _, changes := range r.work.Changes {
			t.topics[changes.Topic].Written += int64(changes.Len())
		}
		for _, write := range r.work.Writes {
			if write.Repartition {
				t.topics[write.Topic].Written += write.Rows
				continue
			}
			output := t.topic(write.Topic, RoleOutput) // a record may have chosen it
			output.Limit = int64(limit(write.Topic))
			output.wrote(write.Records, now.UnixMilli())
			if write.Topic == sub.Policy.Topic {
				t.deadLetters += task.CountDeadLetters(write.Records)
			}
		}
	}
}

func (o *topicTally) wrote(records []task.Record, now int64) {
	o.Written += int64(len(records))
	for i := range records {
		r := &records[i]
		o.Largest = max(o.Largest, int64(r.MessageBytes()))
		if r.Time >= 0 {
			o.latency.add(time.Duration(max(now-r.Time, 0)) * time.Millisecond)
		}
	}
}

func (t *tally) aborted() { t.change(func() { t.aborts++ }) }

func (t *tally) repaired(topic string) { t.change(func() { t.topic(topic, RoleMeta).Repairs++ }) }

func (t *tally) loaded(topic string, records int64) {
	t.change(func() { t.topics[topic].Read += records })
}

func (t *tally) dropped(tallies map[task.Drop]task.Tally) {
	t.change(func() {
		for drop, tally := range tallies {
			t.drops[drop] += tally.Count
		}
	})
}

func (t *tally) limited(limits map[string]int) {
	t.change(func() {
		for name, limit := range limits {
			if topic := t.topics[name]; topic != nil && topic.Role == RoleOutput {
				topic.Limit = int64(limit)
			}
		}
	})
}

func (t *tally) measured(usage state.Usage) {
	t.change(func() {
		t.diskBytes = usage.Disk
		for name, store := range t.stores {
			store.Bytes = usage.Stores[name]
		}
	})
}

func (t *tally) fill(s *Status) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.DeadLetters, s.Aborts, s.CommitTime, s.DiskBytes = t.deadLetters, t.aborts, t.commits.histogram(), t.diskBytes
	s.Stores, s.Drops = []StoreStatus{}, []DropStatus{}
	for _, name := range slices.Sorted(maps.Keys(t.topics)) {
		topic := t.topics[name].TopicStatus
		if topic.Role == RoleOutput {
			topic.Latency = t.topics[name].latency.histogram()
		}
		s.Topics = append(s.Topics, topic)
	}
	for _, name := range slices.Sorted(maps.Keys(t.stores)) {
		s.Stores = append(s.Stores, *t.stores[name])
	}
	for drop, count := range t.drops {
		s.Drops = append(s.Drops, DropStatus{Step: drop.Step, Reason: drop.Reason, Count: count})
	}
	slices.SortFunc(s.Drops, func(a, b DropStatus) int { return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Reason, b.Reason)) })
}
