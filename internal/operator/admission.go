package operator

import (
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
)

// An Admission stands where a record enters a table or a repartition. It refuses one
// that would fail further on, where the failure policy could no longer leave it out.
type Admission struct {
	scope *plan.Scope
	keys  *task.KeyCheck
	times *task.TimeCheck // nil if the times reach no output
}

// Check is given the canonical bytes of a record's key, and its time.
func (a *Admission) Check(id []byte, time int64) error {
	err := a.keys.Check(len(id))
	if err == nil && a.times != nil {
		err = a.times.Check(time)
	}
	if err != nil {
		a.scope.Enter()
	}
	return err
}

// NewAdmission returns the step's.
func NewAdmission(scope *plan.Scope) Admission {
	return Admission{scope, scope.KeyCheck(), scope.TimeCheck()}
}
