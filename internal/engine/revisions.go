package engine

// withdrawn is the Partition of an output that is not to be sent after all.
const withdrawn = -1

// An output is the place of a record that waits for the seal.
type output struct {
	writer *writer
	index  int
}

// Revisions lets the outputs that a key gives replace those that it gave earlier
// in the same commit.
type Revisions struct {
	task    *Task
	earlier map[string][]output
}

// Revisions returns a new set of keys whose outputs can be replaced.
func (t *Task) Revisions() *Revisions {
	r := &Revisions{task: t}
	t.revisions = append(t.revisions, r)
	return r
}

// Begin withdraws a key's outputs. What sinks are given until End takes their place.
func (r *Revisions) Begin(key []byte) {
	for _, o := range r.earlier[string(key)] {
		o.writer.records[o.index].Partition = withdrawn
	}
	r.task.revising = true
}

// End closes what Begin opened.
func (r *Revisions) End(key []byte) {
	if outputs := r.task.revised; len(outputs) > 0 {
		if r.earlier == nil {
			r.earlier = map[string][]output{}
		}
		r.earlier[string(key)] = outputs
	}
	r.task.revising, r.task.revised = false, nil
}
