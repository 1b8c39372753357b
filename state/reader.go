package state

import "github.com/weirstreams/weir/internal/block"

// A Reader sees what a store has committed, while another goroutine goes on using
// the store. One goroutine at a time may use a Reader, and a store may have many.
type Reader struct {
	store *Store
	disk  diskReader
}

// Reader returns a new reader. Any goroutine may call it.
func (s *Store) Reader() *Reader {
	return &Reader{store: s, disk: diskReader{db: s.db, name: s.disk.name, lower: s.disk.lower, upper: s.disk.upper}}
}

// Get returns the committed value of key, or nil. It is valid until the next call
// to the reader.
func (r *Reader) Get(key []byte) ([]byte, error) {
	if isOwn(key) {
		return nil, nil
	}
	l, err := r.layers()
	if err != nil {
		return nil, err
	}
	value, err := r.find(l, key)
	if err == nil && isOwn(value) {
		return r.store.assemble(key, value, func(chunkKey []byte) ([]byte, error) { return r.find(l, chunkKey) })
	}
	return value, err
}

// layers returns those that fit the reader's iterator: whatever Pebble had gained
// since their last save, when the iterator was made, they still hold as unsaved.
// An iterator made after them could show the chunks of a later value.
func (r *Reader) layers() (*layers, error) {
	for {
		l := r.store.layers.Load()
		if l.whole || r.disk.iter != nil && r.disk.saves == l.saves {
			return l, r.disk.err
		}
		if err := r.disk.prepare(nil, l.saves); err != nil {
			return nil, err
		}
	}
}

func (r *Reader) find(l *layers, key []byte) ([]byte, error) {
	hash := block.Hash(key)
	for _, layer := range [...]runs{l.unsaved, l.saved} {
		if value, found := layer.get(key, hash); found {
			return value, nil
		}
	}
	if l.whole {
		return nil, nil
	}
	return r.disk.get(key, l.saves)
}

// Release lets go of the files that the reader holds on to. It must come before the
// DB is closed, and the reader may be used again.
func (r *Reader) Release() { r.disk.release() }
