package state

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options say where a DB lives and how much memory it may use.
type Options struct {
	// Dir is the state directory, made if it is missing. With none, the files
	// are kept in memory.
	Dir string

	// Memory bounds the committed rows that are held in memory, together with
	// the filters of their keys and Pebble's block cache. The default is 256 MiB.
	Memory int64

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// A DB holds all the stores of one instance in one Pebble database. A database
// per store would cost hundreds of goroutines, and no cache would bound them.
type DB struct {
	dir      *directory
	log      *slog.Logger
	fuse     *fuse
	options  *pebble.Options
	pebble   *pebble.DB
	rowBytes int64

	unsaved, saved    atomic.Int64 // bytes in those runs of all stores
	filters, reserved atomic.Int64 // bytes of rowBytes that saved runs must leave to those

	maintaining            sync.Mutex // held to save, merge or drop committed runs
	wake, closing, stopped chan struct{}

	listed  sync.Once // every store on disk has been opened
	listErr error

	failed, halted chan struct{}
	halting        sync.Once

	mu      sync.Mutex
	stores  map[string]*Store
	room    *sync.Cond // unsaved fell, or failure was set
	failure error
	tail    tail
}

// Open locks the state directory and opens its stores. If they are corrupt it
// starts without them, so that they are rebuilt from their changelogs.
func Open(o Options) (*DB, error) {
	if o.Dir == "" {
		return openOn(vfs.NewMem(), o)
	}
	return openOn(vfs.Default, o)
}

func openOn(fs vfs.FS, o Options) (*DB, error) {
	o.Logger, o.Memory = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.Memory, 256<<20)
	dir, err := openDirectory(fs, o.Dir)
	if err != nil {
		return nil, err
	}
	var db *DB
	if err = dir.distrust; err == nil {
		db, err = openStores(dir, o)
	}
	if errors.Is(err, ErrCorrupt) {
		o.Logger.Warn("rebuilding the local stores from their changelogs", "dir", dir.path, "cause", err)
		if err = dir.removeStores(); err == nil {
			db, err = openStores(dir, o)
		}
	}
	if err != nil {
		return nil, errors.Join(err, dir.close())
	}
	go db.runMaintenance()
	return db, nil
}

func openStores(dir *directory, o Options) (*DB, error) {
	db := &DB{
		dir: dir, log: o.Logger, rowBytes: o.Memory - o.Memory/5,
		wake: make(chan struct{}, 1), closing: make(chan struct{}), stopped: make(chan struct{}),
		failed: make(chan struct{}), halted: make(chan struct{}),
		stores: map[string]*Store{}, tail: tail{saved: time.Now()},
	}
	db.room = sync.NewCond(&db.mu)
	db.fuse = &fuse{FS: dir.fs, report: func(err error) { _ = db.fail(dir.unusable(err)) }}
	db.options = db.pebbleOptions(o.Memory / 5)
	err := db.await(func() (err error) {
		db.pebble, err = pebble.Open(dir.stores(), db.options)
		return err
	})
	if err != nil {
		return nil, db.closePebble()
	}
	return db, nil
}

// closePebble returns the DB's failure, if any.
func (db *DB) closePebble() error {
	select {
	case <-db.halted:
		return db.Err()
	default:
	}
	return db.await(func() error {
		if db.pebble == nil {
			return nil
		}
		if err := db.pebble.Close(); err != nil { // which says nothing against the files
			return db.fail(fmt.Errorf("cannot close the stores in %s: %w", db.dir.path, err))
		}
		return nil
	})
}

func (db *DB) pebbleOptions(cacheSize int64) *pebble.Options {
	o := &pebble.Options{
		FS:                 footerCheck{db.fuse},
		FormatMajorVersion: pebbleFormat,
		CacheSize:          cacheSize,
		DisableWAL:         true,
		MemTableSize:       256 << 10, // never written to
		Logger:             pebbleLogger{db},
		// Each save is a sublevel, and half this many set off a compaction. Fewer
		// would rewrite the rows more often, and more would slow the reads.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 1000,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { _ = db.trouble(err) },
			DataCorruption:  func(info pebble.DataCorruptionInfo) { _ = db.trouble(fmt.Errorf("%s: %w", info.Path, info.Details)) },
		},
	}
	o.Experimental.ReadSamplingMultiplier = -1 // a flush of a backlog reads all, and would set off a rewrite of all
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	// Compression would add a quarter to the cost of a compaction, and more to a read's.
	o.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	o.EnsureDefaults()
	return o
}

// Reserve makes the DB keep fewer saved rows in memory, by that many bytes, until the
// next call.
func (db *DB) Reserve(bytes int64) { db.reserved.Store(bytes) }

// Identity returns a random name that lasts as long as the state directory.
func (db *DB) Identity() string { return db.dir.identity }

// Store returns one partition of a named store, the same one at every call.
func (db *DB) Store(name string, partition int32) (*Store, error) {
	prefix := prefixOf(name, partition)
	db.mu.Lock()
	s := db.stores[string(prefix)]
	db.mu.Unlock()
	if s != nil {
		return s, nil
	}

	s = &Store{db: db, prefix: prefix}
	s.disk = diskReader{db: db, name: fmt.Sprintf("%s/%d", name, partition), lower: s.tagged(tagRow), upper: s.tagged(tagEnd)}
	at, found, err := s.readPosition() // outside the lock, which a report of corruption takes
	s.disk.note(err)
	if err != nil {
		return nil, s.disk.err
	}
	s.layers.Store(&layers{position: at, whole: !found})

	db.mu.Lock()
	defer db.mu.Unlock()
	s = cmp.Or(db.stores[string(prefix)], s)
	db.stores[string(prefix)] = s
	return s, nil
}

// Close saves what is committed, drops what is not, and unlocks the directory.
// No store may be in use. It returns the DB's failure, if there was one.
func (db *DB) Close() error {
	close(db.closing)
	<-db.stopped
	stores := db.allStores()
	for _, s := range stores {
		s.Abort()
	}
	_ = db.save(stores) // an error fails the DB
	err := db.closePebble()
	if unlockErr := db.dir.close(); unlockErr != nil {
		return errors.Join(err, unlockErr)
	}
	return err
}
