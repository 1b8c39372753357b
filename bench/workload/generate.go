package workload

import (
	"cmp"
	"math/rand/v2"
)

const noParent = -1

// row is the whole state of a child or a parent. Its text is derived from its id
// and version when needed, which keeps millions of rows in a few megabytes. The
// zero row is one that does not exist.
type row struct {
	exists  bool
	version int32
	parent  int32 // of a child; noParent for an orphan
}

// event is one input record: the new state of a row.
type event struct {
	isParent bool
	id       int32
	row      row
}

func generate(spec Spec) []event {
	random := rand.New(rand.NewPCG(spec.Seed, 0))
	anyParent := func() int32 { return random.Int32N(int32(spec.Parents)) }
	pickParent := spec.parentPicker(random)
	shuffle := func(events []event) {
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	}

	childChanges := cmp.Or(spec.ChildChanges, spec.Children/10)
	events := make([]event, 0, spec.Children+spec.Parents+childChanges+spec.ParentChanges)
	children := make([]row, spec.Children)
	for id := range children {
		children[id] = row{exists: true, parent: pickParent()}
		events = append(events, event{id: int32(id), row: children[id]})
	}
	for id := range int32(spec.Parents) {
		events = append(events, event{isParent: true, id: id, row: row{exists: true}})
	}
	if spec.ParentsLast {
		shuffle(events[:spec.Children])
	} else {
		shuffle(events)
	}

	// Each change has a version of its own, so that no stale row looks current.
	for left := childChanges + spec.ParentChanges; left > 0; left-- {
		next := row{exists: true, version: int32(len(events))}
		if random.IntN(left) >= childChanges {
			next.exists = random.IntN(2) == 0
			events = append(events, event{isParent: true, id: anyParent(), row: next})
			continue
		}
		childChanges--
		id := random.Int32N(int32(spec.Children))
		children[id] = change(spec, children[id], next.version, random, pickParent)
		events = append(events, event{id: id, row: children[id]})
	}
	return events
}

// change returns a child after an edit, a move, an orphaning or a deletion.
func change(s Spec, child row, version int32, random *rand.Rand, pickParent func() int32) row {
	next := row{exists: true, version: version, parent: child.parent}
	switch die := random.IntN(6); {
	case s.InsertsAndEdits || die < 2:
	case die < 4:
		next.parent = pickParent()
	case die < 5:
		next.parent = noParent
	default:
		next.exists = false
	}
	return next
}

// batch is the batch computation: the last record of every key, joined.
type batch struct {
	children []row
	parents  []row
}

func newBatch(spec Spec) *batch {
	return &batch{children: make([]row, spec.Children), parents: make([]row, spec.Parents)}
}

func (r row) inFamily() bool { return r.exists && r.parent != noParent }

func (b *batch) apply(ev event) {
	if ev.isParent {
		b.parents[ev.id] = ev.row
	} else {
		b.children[ev.id] = ev.row
	}
}

// familySizes returns, by parent, how many children name it, whether or not it exists.
func (b *batch) familySizes() []int32 {
	sizes := make([]int32, len(b.parents))
	for _, child := range b.children {
		if child.inFamily() {
			sizes[child.parent]++
		}
	}
	return sizes
}
