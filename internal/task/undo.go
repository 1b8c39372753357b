package task

import (
	"slices"

	"github.com/weirstreams/weir/state"
)

// Undo takes back what a failed record has done, if the policy goes on without it.
//
// The stores need no help: each takes a savepoint. Only state in memory must be logged,
// by whoever owns it, and only while Undo is Active. Under the default policy it never is.
//
// Going back to the last commit would need no log, but would cost each bad record a
// commit's work, and a topic of them would never drain.
type Undo struct {
	active bool
	log    []func() error
	stores []*state.Store
}

// Active reports whether a step must now log the inverse of each change to its memory.
func (u *Undo) Active() bool { return u.active }

// Log adds to what is run, last first, should the work under way be taken back.
func (u *Undo) Log(inverse func() error) { u.log = append(u.log, inverse) }

// Save logs a variable's present value, if undo is active.
func Save[T any](u *Undo, variable *T) {
	if u.active {
		old := *variable
		u.Log(func() error {
			*variable = old
			return nil
		})
	}
}

// saveLength is Save for a slice that is only appended to, which then keeps the room that it has grown.
func saveLength[T any](u *Undo, list *[]T) {
	if n := len(*list); u.active {
		u.Log(func() error {
			*list = slices.Delete(*list, n, len(*list))
			return nil
		})
	}
}

// try runs work, and takes back all that it did unless it returns true. Calls may nest.
func (u *Undo) try(work func() (keep bool)) (err error) {
	nested, start := u.active, len(u.log)
	for _, s := range u.stores {
		s.Savepoint()
	}
	u.active = true
	keep := work()
	u.active = false
	for i := len(u.log) - 1; !keep && i >= start && err == nil; i-- {
		err = Catch(u.log[i])
	}
	for _, s := range u.stores {
		if !keep {
			s.Rollback()
		}
		s.Release()
	}
	if !keep || !nested {
		u.log = slices.Delete(u.log, start, len(u.log))
	}
	u.active = nested
	return err
}
