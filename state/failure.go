package state

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
)

// ErrCorrupt is wrapped by a DB's failure if its files cannot be trusted. The
// next [Open] starts without them.
var ErrCorrupt = errors.New("the local stores are corrupt")

// Err returns the failure that ended the DB's work, if there was one. From then
// on no store can be sealed, so that nothing that follows from a failed read is
// committed, whatever its caller made of the error.
func (db *DB) Err() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.failure
}

// Failed is closed once Err is not nil.
func (db *DB) Failed() <-chan struct{} { return db.failed }

// fail returns the DB's first failure, of which any later one may be an echo.
func (db *DB) fail(err error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.failure == nil {
		db.failure = err
		if errors.Is(err, ErrCorrupt) {
			db.dir.markCorrupt()
		}
		close(db.failed)
		db.room.Broadcast()
	}
	return db.failure
}

// failFromPebble fails the DB for an error from Pebble, or in what it holds. Pebble marks
// only some damage as corruption, so all counts as that which a rebuild might cure.
func (db *DB) failFromPebble(err error) error {
	if outlastsRebuild(err) {
		return db.fail(db.dir.unusable(err))
	}
	return db.fail(fmt.Errorf("state directory %s: %w: %w", db.dir.path, ErrCorrupt, err))
}

func outlastsRebuild(err error) bool {
	causes := []error{fs.ErrPermission, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// await runs a call to Pebble that may wait for its background work, and gives up
// on it if Pebble halts. An error fails the DB.
func (db *DB) await(call func() error) error {
	result := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				db.halt(fmt.Errorf("%v", cause))
			}
		}()
		result <- call()
	}()
	select {
	case err := <-result:
		if err != nil {
			return db.failFromPebble(err)
		}
	case <-db.halted:
	}
	return db.Err()
}

// halt gives up on a Pebble that has found its own invariants broken, and keeps
// what is left of it away from the files.
func (db *DB) halt(cause error) {
	_ = db.failFromPebble(cause)
	db.fuse.blown.Store(true)
	db.halting.Do(func() { close(db.halted) })
}

type pebbleLogger struct{ db *DB }

func (l pebbleLogger) Infof(format string, args ...any) { l.db.log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.db.log.Warn(fmt.Sprintf(format, args...)) }

// Fatalf must not return, and a library must not exit, so it parks the goroutine.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.db.halt(fmt.Errorf(format, args...))
	select {}
}
