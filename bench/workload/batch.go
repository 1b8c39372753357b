package workload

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
