package state

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// Options say where a DB lives and how much memory it may use.
type Options struct {
	// Dir is the state directory, made if it is missing. With none, the files
	// are kept in memory.
	Dir string

	// Memory bounds the committed rows that are held in memory, together with
	// Pebble's block cache. The default is 256 MiB.
	Memory int64

	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// A DB holds all the stores of one instance in one Pebble database. A database
// per store would cost hundreds of goroutines, and no cache would bound them.
type DB struct {
	dir      *directory
	log      *slog.Logger
	options  *pebble.Options
	pebble   *pebble.DB
	rowBytes int64

	unsaved, saved atomic.Int64 // bytes in those runs of all stores

	tending                sync.Mutex // held to save, merge or drop committed runs
	wake, closing, stopped chan struct{}

	listed  sync.Once // every store on disk has been opened
	listErr error

	mu      sync.Mutex
	stores  map[string]*Store
	room    *sync.Cond // unsaved fell, or failure was set
	failure error
}

// Open locks the state directory and opens its stores. If they are corrupt it
// starts without them, so that they are rebuilt from their changelogs.
func Open(o Options) (*DB, error) {
	dir, err := openDirectory(o.Dir)
	if err != nil {
		return nil, err
	}
	memory := cmp.Or(o.Memory, 256<<20)
	db := &DB{
		dir: dir, log: cmp.Or(o.Logger, slog.Default()), rowBytes: memory - memory/5,
		wake: make(chan struct{}, 1), closing: make(chan struct{}), stopped: make(chan struct{}),
		stores: map[string]*Store{},
	}
	db.room = sync.NewCond(&db.mu)
	db.options = db.pebbleOptions(memory / 5)
	if err := db.openPebble(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the stores in %s: %w; deleting the directory is safe, as they are rebuilt from Kafka", o.Dir, err), dir.close())
	}
	go db.upkeep()
	return db, nil
}

func (db *DB) pebbleOptions(cacheSize int64) *pebble.Options {
	o := &pebble.Options{
		FS:                 db.dir.fs,
		FormatMajorVersion: pebble.FormatFlushableIngestExcises,
		CacheSize:          cacheSize,
		DisableWAL:         true,
		MemTableSize:       256 << 10, // never written to
		Logger:             pebbleLogger{db},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { db.fail(db.writeError(err)) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				db.fail(errors.Join(
					fmt.Errorf("state file %s is corrupt: %w; start again, and the stores are rebuilt from Kafka", info.Path, info.Details),
					db.dir.markCorrupt()))
			},
		},
	}
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	o.EnsureDefaults()
	return o
}

func (db *DB) openPebble() (err error) {
	if !db.dir.markedCorrupt() {
		db.pebble, err = pebble.Open(db.dir.stores(), db.options)
		if !pebble.IsCorruptionError(err) {
			return err
		}
	}
	db.log.Warn("the local stores are corrupt; rebuilding them from their changelogs", "dir", db.dir.path)
	if err := db.dir.removeStores(); err != nil {
		return err
	}
	db.failure = nil
	db.pebble, err = pebble.Open(db.dir.stores(), db.options)
	return err
}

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
	s.disk = diskReader{db: db.pebble, name: fmt.Sprintf("%s/%d", name, partition), lower: s.tagged(tagRow), upper: s.tagged(tagEnd)}
	at, found, err := s.readPosition() // outside the lock, which a report of corruption takes
	if s.disk.note(err); err != nil {
		return nil, cmp.Or(db.Err(), s.disk.err)
	}
	s.layers.Store(&layers{position: at, whole: !found})

	db.mu.Lock()
	defer db.mu.Unlock()
	s = cmp.Or(db.stores[string(prefix)], s)
	db.stores[string(prefix)] = s
	return s, nil
}

// Err returns the disk failure that ended the DB's work, if there was one.
func (db *DB) Err() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.failure
}

func (db *DB) fail(err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.failure = cmp.Or(db.failure, err)
	db.room.Broadcast()
}

// Close saves what is committed, drops what is not, and unlocks the directory.
// No store may be in use.
func (db *DB) Close() error {
	close(db.closing)
	if err := db.Err(); errors.Is(err, errPebbleHalted) {
		return errors.Join(err, db.dir.close())
	}
	<-db.stopped
	stores := db.allStores()
	for _, s := range stores {
		s.Abort()
	}
	err := db.Err()
	if err == nil {
		err = db.save(stores)
	}
	return errors.Join(err, db.pebble.Close(), db.dir.close())
}

var errPebbleHalted = errors.New("the storage engine halted")

type pebbleLogger struct{ db *DB }

func (l pebbleLogger) Infof(format string, args ...any) { l.db.log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.db.log.Warn(fmt.Sprintf(format, args...)) }

// Fatalf must not return, and a library must not exit, so it reports the
// failure and parks the goroutine.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.db.fail(l.db.writeError(fmt.Errorf("%w: %s", errPebbleHalted, fmt.Sprintf(format, args...))))
	select {}
}
