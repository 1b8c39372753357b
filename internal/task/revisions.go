package task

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
	earlier := r.earlier[string(key)]
	if earlier != nil {
		toggle(earlier)
		delete(r.earlier, string(key))
	}
	if r.task.undoable {
		r.protect(string(key), earlier)
	}
	r.task.revising = true
}

// toggle withdraws outputs, or puts them back. One whose Partition is negative
// is not sent.
func toggle(outputs []output) {
	for _, o := range outputs {
		r := &o.writer.records[o.index]
		r.Partition = ^r.Partition
	}
}

func (r *Revisions) protect(key string, earlier []output) {
	r.task.OnUndo(func() error {
		toggle(earlier)
		delete(r.earlier, key)
		if earlier != nil {
			r.earlier[key] = earlier
		}
		return nil
	})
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
