package operator

import (
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// An EntryCheck stands where a record enters a table or a repartition. It refuses one
// that would fail further on, where the failure policy could no longer leave it out.
type EntryCheck struct {
	scope *plan.Scope
	keys  *task.KeyCheck
	times *task.TimeCheck // nil if the times reach no output
}

// Check is given the canonical bytes of a record's key, and its time.
func (a *EntryCheck) Check(id []byte, time int64) error {
	err := a.keys.Check(len(id))
	if err == nil && a.times != nil {
		err = a.times.Check(time)
	}
	if err != nil {
		a.scope.Enter()
	}
	return err
}

// NewEntryCheck returns the step's.
func NewEntryCheck(scope *plan.Scope) EntryCheck {
	return EntryCheck{scope, scope.KeyCheck(), scope.TimeCheck()}
}
