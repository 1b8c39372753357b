package task

// watched is what a task keeps only for the test driver.
type watched struct {
	exposed map[string]any
	caches  []Caching
}

// Caching is a Buffered step that keeps values decoded.
type Caching interface {
	// Watched reports whether it must be told to Uncache after each record.
	Watched() bool

	// Uncache makes it read its values through their serde again.
	Uncache() error
}

func (t *Task) uncache() error {
	for _, c := range t.watched.caches {
		if err := c.Uncache(); err != nil {
			return err
		}
	}
	return nil
}

// Expose keeps the means to read a store, whose types the engine does not know.
func (t *Task) Expose(store string, means any) {
	if t.watched.exposed == nil {
		t.watched.exposed = map[string]any{}
	}
	t.watched.exposed[store] = means
}

// Exposed returns what Expose kept, or nil.
func (t *Task) Exposed(store string) any { return t.watched.exposed[store] }
