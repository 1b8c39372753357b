package streamstest_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// A relation is a table together with its batch twin.
type relation struct {
	table topology.Table[seat, string]
	rows  func() rows
}

// A theatre is a job whose tables are joined in place. Each function depends on its step's revision.
type theatre struct {
	*world
	switches, revisions map[string]int

	builder *topology.Builder
	inputs  []string
	outputs map[string]func() rows
	stored  func() rows // by Materialize, if the release has that
	seen    map[string]int
}

var (
	theatreSwitches = []string{"filter", "b", "b", "c", "moves c", "to table", "nested", "foreign", "sum", "loop", "second writer", "materialize", "skip", "copy"}
	theatreSteps    = []string{"from", "filter", "join b", "join c", "to table", "group", "collect", "outer group", "foreign", "sum", "map", "materialize", "to"}
)

func (j *theatre) on(name string) bool { return j.switches[name]%2 == 1 }

func (j *theatre) revision(step string) topology.Option { return topology.Revision(j.revisions[step]) }

// mark is what a step's function adds to a value.
func (j *theatre) mark(step string) string { return strings.Repeat("'", j.revisions[step]) }

func (j *theatre) from(topic string) relation {
	j.inputs = append(j.inputs, topic)
	return relation{ktable.From(j.builder, j.topic(topic)), func() rows { return latest(j.logs[topic]) }}
}

func encodable(t topology.Table[seat, string]) topology.Table[seat, string] {
	return ktable.WithValueSerde(t, serde.String())
}

func (r relation) mapped(suffix string, opts ...topology.Option) relation {
	return relation{encodable(ktable.MapValues(r.table, func(_ seat, v string) (string, error) { return v + suffix, nil }, opts...)), func() rows {
		table := r.rows()
		for key := range table {
			table[key] += suffix
		}
		return table
	}}
}

func (r relation) filtered(keep func(seat, string) bool, opts ...topology.Option) relation {
	return relation{ktable.Filter(r.table, keep, opts...), func() rows {
		table := r.rows()
		maps.DeleteFunc(table, func(key seat, value string) bool { return !keep(key, value) })
		return table
	}}
}

const (
	leftJoin = iota + 1
	innerJoin
	outerJoin
)

func (r relation) joined(kind int, other relation, mark string, opts ...topology.Option) relation {
	pair := func(left, right string) string { return "(" + left + " " + right + ")" + mark }
	var table topology.Table[seat, string]
	switch kind {
	case leftJoin:
		table = ktable.LeftJoin(r.table, other.table, func(_ seat, l, r string, _ bool) (string, error) { return pair(l, r), nil }, opts...)
	case innerJoin:
		table = ktable.Join(r.table, other.table, func(_ seat, l, r string) (string, error) { return pair(l, r), nil }, opts...)
	default:
		table = ktable.OuterJoin(r.table, other.table, func(_ seat, l string, _ bool, r string, _ bool) (string, error) { return pair(l, r), nil }, opts...)
	}
	return relation{encodable(table), func() rows {
		left, right, both := r.rows(), other.rows(), rows{}
		for n := range seatCount {
			l, r := left[seatOf(n)], right[seatOf(n)]
			if l != "" && (r != "" || kind != innerJoin) || r != "" && kind == outerJoin {
				both[seatOf(n)] = pair(l, r)
			}
		}
		return both
	}}
}

// A grouping is a GroupBy together with its batch twin.
type grouping struct {
	grouped ktable.Grouped[seat, string]
	lists   func() map[seat][]string
}

func (j *theatre) grouped(r relation, name, step string) grouping {
	shift := j.revisions[step]
	owner := func(_ seat, value string) (seat, bool) { return seatOf(versionOf(value)/2 + shift), true }
	return grouping{ktable.GroupBy(r.table, name, j.forms[0], owner, j.revision(step)), func() map[seat][]string {
		table, lists := r.rows(), map[seat][]string{}
		for n := range seatCount {
			if value := table[seatOf(n)]; value != "" {
				group, _ := owner(seatOf(n), value)
				lists[group] = append(lists[group], value)
			}
		}
		return lists
	}}
}

func (g grouping) folded(table topology.Table[seat, string], fold func([]string) string) relation {
	return relation{encodable(table), func() rows {
		folded := rows{}
		for key, list := range g.lists() {
			folded[key] = fold(list)
		}
		return folded
	}}
}

func (j *theatre) collected(g grouping, name string) relation {
	direction := 1 - 2*(j.revisions["collect"]%2)
	compare := func(a, b string) int { return direction * strings.Compare(a, b) }
	lists := ktable.Collect(g.grouped, name, ktable.OrderBy(compare), j.revision("collect"))
	return g.folded(ktable.MapValues(lists, func(_ seat, list []string) (string, error) { return fmt.Sprint(list), nil }), func(list []string) string {
		return fmt.Sprint(slices.SortedFunc(slices.Values(list), compare))
	})
}

func (j *theatre) summed(g grouping) relation {
	factor := 1 + j.revisions["sum"]
	sums := ktable.Aggregate(g.grouped, "sum", serde.JSON[int](), func() int { return 0 },
		func(_ seat, v string, sum int) (int, error) { return sum + factor*versionOf(v), nil },
		func(_ seat, v string, sum int) (int, error) { return sum - factor*versionOf(v), nil }, j.revision("sum"))
	return g.folded(ktable.MapValues(sums, func(_ seat, sum int) (string, error) { return fmt.Sprint(sum), nil }), func(list []string) string {
		sum := 0
		for _, v := range list {
			sum += factor * versionOf(v)
		}
		return fmt.Sprint(sum)
	})
}

func (j *theatre) referring(left, right relation) relation {
	shift := j.revisions["foreign"]
	ref := func(_ seat, value string) (seat, bool) { return seatOf(versionOf(value) + shift), true }
	table := ktable.ForeignKeyLeftJoin(left.table, right.table, "foreign", ref, func(_ seat, l, r string, _ bool) (string, error) { return l + ">" + r, nil }, j.revision("foreign"))
	return relation{encodable(table), func() rows {
		joined, others := left.rows(), right.rows()
		for key, value := range joined {
			other, _ := ref(key, value)
			joined[key] += ">" + others[other]
		}
		return joined
	}}
}

func (j *theatre) to(r relation, output string, opts ...topology.Option) {
	ktable.To(r.table, j.topic(output), opts...)
	others := j.outputs[output]
	j.outputs[output] = func() rows {
		table := r.rows()
		if others != nil {
			maps.Copy(table, others())
		}
		return table
	}
}

func (j *theatre) sideC() relation {
	if j.on("to table") {
		j.inputs = append(j.inputs, "c")
		mark := j.mark("to table")
		marked := kstream.MapValues(kstream.From(j.builder, j.topic("c")), func(_ seat, v string) (string, error) { return v + mark, nil })
		return relation{kstream.ToTable(kstream.WithValueSerde(marked, serde.String()), "c-table", j.revision("to table")), func() rows {
			table := latest(j.logs["c"])
			for key := range table {
				table[key] += mark
			}
			return table
		}}
	}
	c := j.from("c")
	if j.on("moves c") {
		c.table = ktable.Repartition(c.table, "c-moved")
	}
	return c
}

func (j *theatre) build() *topology.Topology {
	j.builder, j.inputs, j.outputs, j.stored = topology.New(), []string{"a"}, map[string]func() rows{}, nil
	j.note("release %v with revisions %v", set(j.switches), set(j.revisions))
	r := relation{ktable.From(j.builder, j.topic("a"), j.revision("from")), func() rows { return latest(j.logs["a"]) }}
	if j.on("copy") {
		j.to(r, "copy")
	}
	if shift := j.revisions["filter"]; j.on("filter") {
		r = r.filtered(func(_ seat, v string) bool { return (versionOf(v)+shift)%3 != 0 }, j.revision("filter"))
	}
	if kind := j.switches["b"] % 4; kind != 0 {
		r = r.joined(kind, j.from("b"), j.mark("join b"), j.revision("join b"))
	}
	if j.on("loop") {
		j.to(r, "middle")
		r.table = ktable.From(j.builder, j.topic("middle"))
	}
	if j.on("c") {
		r = r.joined(leftJoin, j.sideC(), j.mark("join c"), j.revision("join c"))
	}
	if j.on("foreign") {
		r = j.referring(r, j.from("f"))
	}
	if j.on("nested") || j.on("sum") {
		inner := j.grouped(j.from("d"), "d-by-owner", "group")
		if j.on("sum") {
			j.to(j.summed(inner), "sums")
		}
		if j.on("nested") {
			middle := j.from("e").joined(leftJoin, j.collected(inner, "ds"), "")
			r = r.joined(leftJoin, j.collected(j.grouped(middle, "e-by-owner", "outer group"), "es"), "")
		}
	}
	r = r.mapped(j.mark("map")+j.mark("materialize")+j.mark("to"), j.revision("map"))
	return j.finish(r)
}

func (j *theatre) finish(r relation) *topology.Topology {
	if j.on("materialize") {
		ktable.Materialize(r.table, "kept", topology.Revision(j.revisions["materialize"]+j.revisions["to"]))
		j.stored = r.rows
	}
	last := topology.Revision(j.revisions["materialize"] + j.revisions["to"])
	if j.on("skip") {
		r.table = ktable.SkipUnchanged(r.table, "changed", last)
	}
	if j.on("second writer") {
		j.to(j.from(balcony), "out")
	}
	j.to(r, "out", last)
	return operatortest.Build(j, j.builder)
}

var ownRows = regexp.MustCompile(`[abcg]\d+`)

// checkOrder fails if an output shows a row of a key's own that is older than one it has shown.
func (j *theatre) checkOrder() {
	for output := range j.outputs {
		records, err := streamstest.Read(j.driver, j.topic(output))
		j.must(err)
		for _, record := range records {
			for _, row := range ownRows.FindAllString(record.Value, -1) {
				at := fmt.Sprint(output, record.Key, row[:1])
				if versionOf(row) < j.seen[at] {
					j.must(fmt.Errorf("%s went back to %s from version %d for key %v", output, row, j.seen[at], record.Key))
				}
				j.seen[at] = versionOf(row)
			}
		}
	}
}

func (j *theatre) commit() {
	j.note("commit")
	j.must(j.driver.Commit())
	j.checkOrder()
	for output, want := range j.outputs {
		j.wantTable(output, want())
	}
	if j.stored != nil {
		got, err := streamstest.Store[seat, string](j.driver, "kept")
		j.must(err)
		j.must(differences("the store", got, j.stored()))
	}
}

func (j *theatre) step() {
	switch j.random.IntN(8) {
	case 0, 1:
		for range 1 + j.random.IntN(2) {
			j.switches[j.pick(theatreSwitches)]++
		}
		j.must(j.driver.Restart(j.build()))
	case 2:
		j.revisions[j.pick(theatreSteps)]++
		j.must(j.driver.Restart(j.build()))
	case 3, 4:
		j.moveKeys(j.pick(j.inputs))
	case 5:
		j.must(j.driver.Restart(j.build()))
	case 6:
		j.grow(j.pick(slices.Sorted(maps.Keys(j.outputs))))
	}
	for range j.random.IntN(30) {
		j.send(j.pick(j.inputs), j.chance(4))
	}
	switch j.random.IntN(6) {
	case 0: // so that the first start, too, may find keys in two partitions
	case 1, 2:
		j.must(j.commitPart(j.pick(j.inputs)))
		j.checkOrder()
	default:
		j.commit()
	}
}

func TestTablesWhoseKeysMoveEndAsTheLastReleaseWouldFromScratch(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		j := &theatre{world: newWorld(t, seed), switches: map[string]int{}, revisions: map[string]int{}, seen: map[string]int{}}
		for range j.random.IntN(6) {
			j.switches[j.pick(theatreSwitches)]++
		}
		j.start(j.build(), streamstest.Config{Seed: seed})
		for range 12 {
			j.step()
		}
		j.commit()
	})
}
