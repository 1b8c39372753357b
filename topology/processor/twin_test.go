package processor_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology/processor"
)

// A machine is what the program below runs on: weir, or plain maps.
type machine interface {
	get(key string) int64
	put(key string, value int64) // 0 deletes
	scan(first, last string, visit func(key string, value int64))
	set(key string, at int64) // 0 cancels
	when(key string) int64
	say(words ...any)
}

// onRecord takes the record's value as the seed of what to do.
func onRecord(m machine, value string, now int64) error {
	random := rand.New(rand.NewPCG(uint64(len(value)), uint64(now)))
	key := func() string { return fmt.Sprint(random.IntN(20)) }
	for range random.IntN(8) {
		switch k := key(); random.IntN(6) {
		case 0, 1:
			m.put(k, m.get(k)+1)
		case 2:
			m.set(k, now+random.Int64N(30))
		case 3:
			m.say("was", k, m.when(k))
			m.set(k, 0)
		case 4:
			m.scan(k, key(), func(k string, v int64) {
				m.say("met", k, v)
				if random.IntN(3) == 0 {
					m.put(key(), random.Int64N(3))
				}
			})
		}
	}
	return failSometimes(random.Int64())
}

func onTimer(m machine, key string, at int64) error {
	m.say("fired", key, at, m.get(key))
	m.put(key, 0)
	if at%3 == 0 {
		m.set(key, at+4)
	}
	return failSometimes(at)
}

func onTick(m machine, now int64) error {
	m.scan("", "z", func(k string, v int64) { m.say("tick", now, k, v) })
	return failSometimes(now)
}

func failSometimes(n int64) error {
	if n%7 == 0 {
		return errors.New("refused")
	}
	return nil
}

type onWeir struct{ c keyed }

func (w onWeir) get(key string) int64 {
	value, _ := counts.Get(w.c, key)
	return value
}

func (w onWeir) put(key string, value int64) {
	if value == 0 {
		counts.Delete(w.c, key)
	} else {
		counts.Put(w.c, key, value)
	}
}

func (w onWeir) scan(first, last string, visit func(string, int64)) {
	for key, value := range counts.Range(w.c, first, last) {
		visit(key, value)
	}
}

func (w onWeir) set(key string, at int64) {
	if at == 0 {
		due.Cancel(w.c, key)
	} else {
		due.Set(w.c, key, time.UnixMilli(at))
	}
}

func (w onWeir) when(key string) int64 {
	if at, set := due.When(w.c, key); set {
		return at.UnixMilli()
	}
	return 0
}

func (w onWeir) say(words ...any) { w.c.Forward(fmt.Sprint(w.c.Partition()), fmt.Sprintln(words...)) }

type onMaps struct {
	rows, timers map[string]int64
	said         []string
	now, tickAt  int64 // tickAt is 0 if no record has come since the last tick
}

func (m *onMaps) get(key string) int64 { return m.rows[key] }

func (m *onMaps) when(key string) int64 { return m.timers[key] }

func (m *onMaps) say(words ...any) { m.said = append(m.said, fmt.Sprintln(words...)) }

func (m *onMaps) put(key string, value int64) {
	m.rows[key] = value
	if value == 0 {
		delete(m.rows, key)
	}
}

func (m *onMaps) set(key string, at int64) {
	m.timers[key] = at
	if at == 0 {
		delete(m.timers, key)
	}
}

func (m *onMaps) scan(first, last string, visit func(string, int64)) {
	for {
		keys := slices.Sorted(maps.Keys(m.rows))
		i, _ := slices.BinarySearch(keys, first)
		if i == len(keys) || keys[i] > last {
			return
		}
		first = keys[i] + "\x00"
		visit(keys[i], m.rows[keys[i]])
	}
}

func (m *onMaps) attempt(f func() error) {
	before := *m
	before.rows, before.timers = maps.Clone(m.rows), maps.Clone(m.timers)
	if f() != nil {
		*m = before
	}
}

func (m *onMaps) process(value string, at int64) {
	m.advance(at)
	m.attempt(func() error {
		m.tickAt = m.now/25*25 + 25
		return onRecord(m, value, at)
	})
	m.advance(at)
}

// advance fires what falls due in the order of its times, and a timer before a tick.
func (m *onMaps) advance(to int64) {
	m.now = max(m.now, to)
	for {
		key, at := "", m.now+1
		if len(m.timers) > 0 {
			key = slices.MinFunc(slices.Sorted(maps.Keys(m.timers)), func(a, b string) int { return cmp.Compare(m.timers[a], m.timers[b]) })
			at = min(at, m.timers[key])
		}
		switch tick := m.tickAt; {
		case tick > 0 && tick < at:
			m.tickAt = 0
			m.attempt(func() error { return onTick(m, tick) })
		case at <= m.now:
			delete(m.timers, key)
			m.attempt(func() error { return onTimer(m, key, at) })
		default:
			return
		}
	}
}

// idle is for a commit, after which every partition has come to the latest time of any.
func idle(twins []onMaps) {
	for i := range twins {
		twins[i].advance(max(twins[0].now, twins[1].now, twins[2].now))
	}
}

func TestStoresTimersAndPunctuationMatchPlainMaps(t *testing.T) {
	b := between(func(c keyed, r record) error { return onRecord(onWeir{c}, r.Value, r.Time.UnixMilli()) },
		processor.Uses(counts),
		processor.OnTimer(due, func(c keyed, key string, at time.Time) error { return onTimer(onWeir{c}, key, at.UnixMilli()) }),
		processor.Every(25*time.Millisecond, processor.StreamTime, func(c keyed, now time.Time) error { return onTick(onWeir{c}, now.UnixMilli()) }))
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := operatortest.Start(t, b, streamstest.Config{Seed: seed, OnFailure: streams.FailurePolicy{UserError: streams.Skip}})
			random, twins := rand.New(rand.NewPCG(seed, 0)), make([]onMaps, 3)
			for i := range twins {
				twins[i] = onMaps{rows: map[string]int64{}, timers: map[string]int64{}}
			}
			for i := range int64(150) {
				key, value, at := fmt.Sprint(random.IntN(9)), string(make([]byte, random.IntN(100))), 1+i+random.Int64N(10)
				sendAt(d, key, value, at)
				twins[task.Murmur2.Place([]byte(key), 3)].process(value, at)
				if random.IntN(10) == 0 {
					idle(twins)
					operatortest.Must(t, d.Commit())
				}
				if random.IntN(60) == 0 {
					operatortest.Must(t, d.Restart(operatortest.Build(t, b)))
				}
			}
			idle(twins)
			said := map[string][]string{}
			for _, r := range operatortest.Records(t, d, out) {
				said[r.Key] = append(said[r.Key], r.Value)
			}
			for i, twin := range twins {
				operatortest.WantEqual(t, said[fmt.Sprint(i)], twin.said)
			}
		})
	}
}

func BenchmarkStoreAndTimer(b *testing.B) {
	steps := between(func(c keyed, r record) error {
		n, _ := counts.Get(c, r.Key)
		counts.Put(c, r.Key, n+1)
		due.Set(c, r.Key, r.Time.Add(2*time.Second))
		c.Forward(r.Key, r.Value)
		return nil
	}, processor.Uses(counts), processor.OnTimer(due, announce))
	task := operatortest.StartTask(b, operatortest.Plan(b, steps).Subs[0], task.Env{})
	pairs := make([]string, 1000)
	for i := range pairs {
		pairs[i] = fmt.Sprint(i, "=v")
	}
	var next int64
	for ; b.Loop(); next += int64(len(pairs)) {
		operatortest.Must(b, task.Process(0, operatortest.Log(next, pairs...)...))
		task.Commit(operatortest.Unlimited)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(next), "ns/record")
}
