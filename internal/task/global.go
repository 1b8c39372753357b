package task

import (
	"fmt"
	"slices"

	"github.com/weirstreams/weir/state"
)

// A Global is a table of which every instance keeps a whole copy. Its topic is its
// changelog.
type Global struct {
	Topic string
	Step  string // for errors and drops
	Keys  string // how its keys are encoded; a copy that was stored under another encoding is loaded again

	// Identify turns a key as it was written into its canonical bytes.
	Identify func(key []byte) ([]byte, error)
}

// Store returns the name of the copy's store, which no step can have. It has one
// partition, numbered 0.
func (g Global) Store() string { return "global/" + g.Topic }

// GlobalCopies are an instance's copies of the global tables.
type GlobalCopies []*GlobalCopy

// Readers returns what one task reads the copies through.
func (copies GlobalCopies) Readers() GlobalReaders {
	readers := GlobalReaders{}
	for _, c := range copies {
		readers[c.Topic] = &GlobalReader{store: c.store.Reader()}
	}
	return readers
}

// GlobalReaders are one task's, by topic.
type GlobalReaders map[string]*GlobalReader

// Release lets go of the files that they hold on to. It comes with each seal, and
// the task's caller must see to it when the task ends.
func (readers GlobalReaders) Release() {
	for _, r := range readers {
		r.store.Release()
	}
}

// A GlobalReader looks up the rows of a copy that is being kept up to date.
type GlobalReader struct {
	store *state.Reader
	key   []byte
	rows  []GlobalRow
}

// Lookup returns the row for a key's canonical bytes. Its Value is nil if there is
// none, and valid until the next call.
func (r *GlobalReader) Lookup(id []byte) (GlobalRow, error) {
	r.key = append(append(r.key[:0], tagGlobalRow), id...)
	stored, err := r.store.Get(r.key)
	if stored == nil || err != nil {
		return GlobalRow{}, err
	}
	if r.rows, err = readGlobalRows(r.rows[:0], stored); err != nil {
		return GlobalRow{}, fmt.Errorf("the stored row of key %s: %w", Quote(id), err)
	}
	return slices.MaxFunc(r.rows, compareGlobalRows), nil
}
