package ktable_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// Few keys make rows collide. The empty one is easily mistaken for a null.
var keys = []string{"", "a", "ab", "b", "c"}

type rows = map[string]int64

// A twin is a table together with the batch computation that defines it. Every
// operator gives numbers by string again, so that any can follow any other.
type twin struct {
	*world
	table topology.Table[string, int64]
	batch func() rows
}

// A world is a topology of twins, and all that was sent to it.
type world struct {
	builder *topology.Builder
	inputs  []*input
	outputs []output
	names   int
}

type input struct {
	topic topology.Topic[string, int64]
	sent  []topology.Record[string, int64]
}

type output struct {
	topic topology.Topic[string, int64]
	batch func() rows
}

func (w *world) name(kind string) string {
	w.names++
	return fmt.Sprint(kind, "-", w.names)
}

func (w *world) input(opts ...topology.TopicOption) *input {
	in := &input{topic: topology.NewTopic(w.name("in"), serde.String(), serde.Int64(), opts...)}
	w.inputs = append(w.inputs, in)
	return in
}

func (in *input) latest() rows {
	out := rows{}
	for _, r := range in.sent {
		out[r.Key] = r.Value
		if r.NullValue {
			delete(out, r.Key)
		}
	}
	return out
}

func (w *world) source(opts ...topology.TopicOption) twin {
	in := w.input(opts...)
	return twin{w, ktable.From(w.builder, in.topic), in.latest}
}

// check writes the table to a topic, to be compared with its batch result.
func (t twin) check(opts ...topology.Option) twin {
	topic := operatortest.Numbers(t.name("out"))
	ktable.To(t.table, topic, opts...)
	t.outputs = append(t.outputs, output{topic, t.batch})
	return t
}

// mix folds a value into a digest that depends on the order of its values.
func mix(digest, value int64) int64 { return (digest*31 + value + 1) % 1_000_003 }

func digest(values []int64) (sum int64) {
	for _, v := range values {
		sum = mix(sum, v)
	}
	return sum
}

// digested gives a table of other values a serde unlike that of the inputs, so
// that bytes wrongly passed on from upstream cannot be decoded.
func digested[V any](table topology.Table[string, V], f func(V) int64) topology.Table[string, int64] {
	mapped := ktable.MapValues(table, func(_ string, v V) (int64, error) { return f(v), nil })
	return ktable.WithValueSerde(mapped, serde.JSON[int64]())
}

func (t twin) filter() twin {
	drop := func(key string, v int64) bool { return (v+int64(len(key)))%3 == 0 }
	return twin{t.world, ktable.Filter(t.table, func(key string, v int64) bool { return !drop(key, v) }), func() rows {
		out := t.batch()
		maps.DeleteFunc(out, drop)
		return out
	}}
}

func (t twin) mapValues() twin {
	return twin{t.world, digested(t.table, func(v int64) int64 { return mix(v, 7) }), func() rows {
		out := t.batch()
		for key, v := range out {
			out[key] = mix(v, 7)
		}
		return out
	}}
}

func (t twin) withValueSerde() twin {
	return twin{t.world, ktable.WithValueSerde(t.table, serde.JSON[int64]()), t.batch}
}

func (t twin) repartition() twin {
	return twin{t.world, ktable.Repartition(t.table, t.name("moved")), t.batch}
}

func (t twin) skipUnchanged() twin {
	return twin{t.world, ktable.SkipUnchanged(t.table, t.name("changed")), t.batch}
}

// expire outlasts the run. TestExpireEqualsItsBruteForceTwin lets time pass.
func (t twin) expire() twin {
	return twin{t.world, ktable.Expire(t.table, t.name("fresh"), time.Hour), t.batch}
}

func (t twin) throughStream() twin {
	return twin{t.world, kstream.ToTable(ktable.ToStream(t.table), t.name("latest")), t.batch}
}

func (t twin) throughTopic() twin {
	t.check()
	return twin{t.world, ktable.From(t.builder, t.outputs[len(t.outputs)-1].topic), t.batch}
}

// rotate gives each row the next key. No two rows meet, so the order in which
// partitions are read is no matter.
func (t twin) rotate() twin {
	next := func(key string) string { return keys[(slices.Index(keys, key)+1)%len(keys)] }
	s := kstream.Transform(ktable.ToStream(t.table), func(r topology.Record[string, int64]) ([]topology.Record[string, int64], error) {
		r.Key = next(r.Key)
		return []topology.Record[string, int64]{r}, nil
	})
	s = kstream.WithValueSerde(kstream.WithKeySerde(s, serde.String()), serde.Int64())
	return twin{t.world, kstream.ToTable(s, t.name("rotated")), func() rows {
		out := rows{}
		for key, v := range t.batch() {
			out[next(key)] = v
		}
		return out
	}}
}

// A grouping is the twin of a Grouped. Its batch result has each group's values
// in the order of their keys.
type grouping struct {
	*world
	grouped ktable.Grouped[string, int64]
	batch   func() map[string][]int64
}

func (t twin) groupBy() grouping {
	pick := func(_ string, v int64) (string, bool) { return keys[v%4], v%7 != 6 }
	return grouping{t.world, ktable.GroupBy(t.table, t.name("groups"), serde.String(), pick), func() map[string][]int64 {
		in, out := t.batch(), map[string][]int64{}
		for _, key := range slices.Sorted(maps.Keys(in)) {
			if group, ok := pick(key, in[key]); ok {
				out[group] = append(out[group], in[key])
			}
		}
		return out
	}}
}

func (g grouping) twin(table topology.Table[string, int64], f func([]int64) int64) twin {
	return twin{g.world, table, func() rows {
		out := rows{}
		for group, values := range g.batch() {
			out[group] = f(values)
		}
		return out
	}}
}

func length(values []int64) int64 { return int64(len(values)) }

func (g grouping) count() twin { return g.twin(ktable.Count(g.grouped, g.name("count")), length) }

// aggregate keeps a bag of the values, which it changes in place, and fails if
// it is asked to take back a value that it was not given.
func (g grouping) aggregate() twin {
	bags := ktable.Aggregate(g.grouped, g.name("bag"), serde.JSON[[]int64](), func() []int64 { return nil },
		func(_ string, v int64, bag []int64) ([]int64, error) {
			i, _ := slices.BinarySearch(bag, v)
			return slices.Insert(bag, i, v), nil
		},
		func(_ string, v int64, bag []int64) ([]int64, error) {
			i, found := slices.BinarySearch(bag, v)
			if !found {
				return nil, fmt.Errorf("%d is not in %v", v, bag)
			}
			return slices.Delete(bag, i, i+1), nil
		})
	return g.twin(digested(bags, digest), func(values []int64) int64 {
		slices.Sort(values)
		return digest(values)
	})
}

func (g grouping) collect() twin {
	return g.twin(digested(ktable.Collect(g.grouped, g.name("list")), digest), digest)
}

func (g grouping) collectInOrder() twin {
	withTies := func(a, b int64) int { return cmp.Compare(b%3, a%3) }
	return g.twin(digested(ktable.Collect(g.grouped, g.name("list"), ktable.OrderBy(withTies)), digest), func(values []int64) int64 {
		slices.SortStableFunc(values, withTies)
		return digest(values)
	})
}

// collectTwice regroups the lists themselves, and collects those.
func (g grouping) collectTwice() twin {
	pick := func(_ string, list []int64) (string, bool) { return keys[len(list)%2], true }
	outer := ktable.GroupBy(ktable.Collect(g.grouped, g.name("list")), g.name("groups"), serde.String(), pick)
	return twin{g.world, digested(ktable.Collect(outer, g.name("lists")), func(lists [][]int64) (sum int64) {
		for _, list := range lists {
			sum = mix(sum, digest(list))
		}
		return sum
	}), func() rows {
		in, out := g.batch(), rows{}
		for _, key := range slices.Sorted(maps.Keys(in)) {
			group, _ := pick(key, in[key])
			out[group] = mix(out[group], digest(in[key]))
		}
		return out
	}}
}

func pair(left int64, hasLeft bool, right int64, hasRight bool) int64 {
	sides := map[bool]int64{true: 1}
	return digest([]int64{left, sides[hasLeft], right, sides[hasRight]})
}

func (t twin) joined(other twin, table topology.Table[string, int64], keep func(hasLeft, hasRight bool) bool) twin {
	return twin{t.world, ktable.WithValueSerde(table, serde.Int64()), func() rows {
		left, right, out := t.batch(), other.batch(), rows{}
		for _, key := range keys {
			l, hasLeft := left[key]
			if r, hasRight := right[key]; keep(hasLeft, hasRight) {
				out[key] = pair(l, hasLeft, r, hasRight)
			}
		}
		return out
	}}
}

func (t twin) join(other twin) twin {
	table := ktable.Join(t.table, other.table, func(_ string, l, r int64) (int64, error) { return pair(l, true, r, true), nil })
	return t.joined(other, table, func(left, right bool) bool { return left && right })
}

func (t twin) leftJoin(other twin) twin {
	table := ktable.LeftJoin(t.table, other.table, func(_ string, l, r int64, has bool) (int64, error) { return pair(l, true, r, has), nil })
	return t.joined(other, table, func(left, _ bool) bool { return left })
}

func (t twin) outerJoin(other twin) twin {
	table := ktable.OuterJoin(t.table, other.table, func(_ string, l int64, hasLeft bool, r int64, hasRight bool) (int64, error) {
		return pair(l, hasLeft, r, hasRight), nil
	})
	return t.joined(other, table, func(left, right bool) bool { return left || right })
}

func reference(_ string, v int64) (string, bool) { return keys[v%5], v%7 != 6 }

func (t twin) referring(other twin, table topology.Table[string, int64], needsRight bool) twin {
	return twin{t.world, ktable.WithValueSerde(table, serde.Int64()), func() rows {
		right, out := other.batch(), rows{}
		for key, l := range t.batch() {
			ref, refers := reference(key, l)
			if r, found := right[ref]; refers && found {
				out[key] = pair(l, true, r, true)
			} else if !needsRight {
				out[key] = pair(l, true, 0, false)
			}
		}
		return out
	}}
}

func (t twin) foreignKeyJoin(other twin) twin {
	return t.referring(other, ktable.ForeignKeyJoin(t.table, other.table, t.name("referred"), reference,
		func(_ string, l, r int64) (int64, error) { return pair(l, true, r, true), nil }), true)
}

func (t twin) foreignKeyLeftJoin(other twin) twin {
	return t.referring(other, ktable.ForeignKeyLeftJoin(t.table, other.table, t.name("referred"), reference,
		func(_ string, l, r int64, has bool) (int64, error) { return pair(l, true, r, has), nil }), false)
}

// streamAggregates returns the Count, Reduce and Aggregate of a stream that has
// the records of an input.
func (w *world) streamAggregates(in *input, s topology.Stream[string, int64]) []twin {
	grouped := kstream.GroupByKey(s, w.name("by-key"))
	g := grouping{world: w, batch: func() map[string][]int64 {
		out := map[string][]int64{}
		for _, r := range in.sent {
			if !r.NullValue {
				out[r.Key] = append(out[r.Key], r.Value)
			}
		}
		return out
	}}
	reduced := kstream.Reduce(grouped, w.name("reduced"), func(_ string, result, v int64) (int64, error) { return mix(result, v), nil })
	lists := kstream.Aggregate(grouped, w.name("history"), serde.JSON[[]int64](), func() []int64 { return nil },
		func(_ string, v int64, list []int64) ([]int64, error) { return append(list, v), nil })
	return []twin{
		g.twin(kstream.Count(grouped, w.name("count")), length),
		g.twin(reduced, func(values []int64) int64 {
			values[0]-- // the first value starts the result as it is
			return digest(values)
		}),
		g.twin(digested(lists, digest), digest),
	}
}
