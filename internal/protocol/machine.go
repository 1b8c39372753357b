package protocol

import (
	"errors"
	"iter"
	"slices"

	"github.com/weirstreams/weir/internal/task"
)

// A Machine is the protocol of one instance, from when it has a producer. Its driver must
// carry out the Actions of one event before it gives an event of a task.
type Machine struct {
	Ownership

	// Halts are the bad records that tasks must stop short of. Such a task's work is tainted
	// by half a record, so it recovers, runs up to that record and commits. An operator can
	// then skip exactly that one.
	Halts map[TaskID]*task.RecordError

	active  map[TaskID]*activeTask
	standby map[TaskID]bool
	actions []Action

	phase   phase
	awaited map[TaskID]bool // the tasks whose seals the commit waits for
	sealed  []Sealed        // work for the next transaction
	aborts  int             // in a row

	// These wait for the end of a commit.
	rebalance *Rebalance
	closing   bool
	restart   bool // a task has failed, or an abort has stopped them all

	applied    *Assignment // the one before, once the rebalance is applied
	lastCommit bool        // it has begun
}

type activeTask struct{ sealing, failed bool }

type phase int

const (
	idle phase = iota
	sealing
	transacting
	renewing
	exited
)

// NewMachine returns that of an instance which has yet to join its group.
func NewMachine(layout Layout) *Machine {
	return &Machine{
		Ownership: Ownership{layout: layout, partitions: map[task.TopicPartition]bool{}},
		Halts:     map[TaskID]*task.RecordError{}, active: map[TaskID]*activeTask{}, standby: map[TaskID]bool{}, awaited: map[TaskID]bool{},
	}
}

// Actions yields what is to be done, also for the answers that are given meanwhile.
func (m *Machine) Actions() iter.Seq[Action] {
	return func(yield func(Action) bool) {
		for len(m.actions) > 0 {
			next := m.actions[0]
			m.actions = m.actions[1:]
			if !yield(next) {
				return
			}
		}
	}
}

// Idle reports whether a commit may begin.
func (m *Machine) Idle() bool { return m.phase == idle }

// HasSealed reports whether work that was sealed too late for one commit waits for the next.
func (m *Machine) HasSealed() bool { return len(m.sealed) > 0 }

// Sealing reports whether a task has yet to answer a Seal.
func (m *Machine) Sealing(id TaskID) bool { return m.isActive(id) && m.active[id].sealing }

// Commit begins one. The machine must be Idle.
func (m *Machine) Commit() {
	m.phase = sealing
	tasks := m.tasks(func(id TaskID) bool { return m.isActive(id) && !m.active[id].sealing && !m.active[id].failed })
	for _, id := range tasks {
		m.active[id].sealing, m.awaited[id] = true, true
	}
	m.do(Seal{tasks})
	m.advance()
}

// Sealed takes a task's work, which is nil if it had none.
func (m *Machine) Sealed(id TaskID, work *task.Work) {
	m.active[id].sealing = false
	if work != nil {
		m.sealed = append(m.sealed, Sealed{id, work})
	}
	delete(m.awaited, id)
	m.advance()
}

// SealTimedOut lets a commit go on without the tasks that are slow.
func (m *Machine) SealTimedOut() {
	clear(m.awaited)
	m.advance()
}

// Ended takes a transaction that has come to its end.
func (m *Machine) Ended(t *Transaction) {
	if t.Err != nil {
		m.aborts++
		m.stop(Stop{Active: m.tasks(m.isActive)})
		m.phase, m.restart = renewing, true
		m.do(RenewProducer{t.Err, m.aborts})
	} else {
		m.phase, m.aborts = idle, 0
		for _, s := range t.Work {
			m.do(purgeBelow(s.Task, s.Checkpoint))
		}
	}
	m.advance()
}

// ProducerRenewed lets the tasks recover from an abort.
func (m *Machine) ProducerRenewed() {
	m.phase = idle
	m.advance()
}

// ErrOutOfRange ends a task whose position is not in its input. Records may be gone, or
// another instance may have taken the task over and purged them. Only a recovery can tell.
var ErrOutOfRange = errors.New("the position is out of range")

// TaskFailed takes the error that ended a task.
func (m *Machine) TaskFailed(id TaskID, err error) {
	switch bad, ok := errors.AsType[*task.RecordError](err); {
	case errors.Is(err, ErrOutOfRange):
	case ok && !errors.As(err, new(*task.MisplacedError)) && !id.Sub.ReadsRepartition(bad.Topic):
		m.Halts[id] = bad
	default:
		m.exit(Exit{Err: err})
	}
	m.active[id].failed, m.restart = true, true
	delete(m.awaited, id)
	m.advance()
}

// Halted says that a task has come to its record in Halts, and has nothing left to seal.
// It reports whether the instance now exits; if not, the driver says so again later.
func (m *Machine) Halted(id TaskID) bool {
	committed := m.phase == idle && !m.active[id].sealing && !m.HasSealed()
	if committed {
		m.exit(Exit{Halt: m.Halts[id]})
	}
	return committed
}

// Rebalance takes a change in the group. No other may come until this one is Rebalanced.
func (m *Machine) Rebalance(r Rebalance) {
	m.rebalance = &r
	m.advance()
}

// Close has the instance commit what it has processed, and exit.
func (m *Machine) Close() {
	m.closing = true
	m.advance()
}

// advance does whatever the events so far allow.
func (m *Machine) advance() {
	if m.phase == sealing && len(m.awaited) == 0 {
		m.phase = idle
		if m.HasSealed() {
			m.do(Transact{&Transaction{Work: m.sealed, epoch: m.epoch}})
			m.phase, m.sealed = transacting, nil
		}
	}
	switch {
	case m.phase == renewing && m.closing:
		m.exit(Exit{Err: ErrUncommitted})
	case m.phase != idle:
	case m.rebalance != nil:
		m.followRebalance()
	case m.closing:
		m.finish()
	case m.restart:
		m.reconcile()
	}
}

// followRebalance commits the work of revoked tasks before it lets them go. The tasks
// that stay are not touched.
func (m *Machine) followRebalance() {
	r := *m.rebalance
	if m.applied == nil {
		m.applied = new(m.Assignment)
		if continuous := m.apply(r); !continuous {
			m.stop(Stop{Active: m.tasks(m.isActive), Stale: true})
		}
		if len(m.tasks(m.isRevoked)) > 0 {
			m.Commit()
			return
		}
	}
	if departed := m.Assignment.departed(*m.applied); len(departed) > 0 {
		m.do(Fence{departed})
	}
	m.rebalance, m.applied = nil, nil
	m.reconcile()
	m.do(Rebalanced{r.Kind})
	m.advance()
}

func (m *Machine) finish() {
	switch {
	case !m.lastCommit:
		m.lastCommit = true
		m.Commit()
	case len(m.tasks(m.Sealing)) > 0:
		m.exit(Exit{Err: ErrUncommitted})
	default:
		m.exit(Exit{})
	}
}

// reconcile makes the tasks and standbys that run those that are assigned.
func (m *Machine) reconcile() {
	m.restart = false
	m.stop(Stop{
		Active:  m.tasks(func(id TaskID) bool { return m.isRevoked(id) || m.isActive(id) && m.active[id].failed }),
		Standby: m.tasks(func(id TaskID) bool { return m.standby[id] && !m.keepsStandby(id) }),
	})
	start := Start{Epoch: m.epoch}
	for id := range m.layout.Tasks() {
		switch {
		case m.isActive(id):
		case m.owns(id):
			m.active[id], start.Active = &activeTask{}, append(start.Active, id)
		default:
			delete(m.Halts, id) // its new owner will come to the same record
			if !m.standby[id] && m.keepsStandby(id) {
				m.standby[id], start.Standby = true, append(start.Standby, id)
			}
		}
	}
	if len(start.Active)+len(start.Standby) > 0 {
		start.Recovery = &Recovery{layout: m.layout, Tasks: start.Active}
		m.do(start)
	}
}

// stop also drops the tasks' sealed work.
func (m *Machine) stop(s Stop) {
	for _, id := range s.Active {
		delete(m.active, id)
	}
	for _, id := range s.Standby {
		delete(m.standby, id)
	}
	m.sealed = slices.DeleteFunc(m.sealed, func(s Sealed) bool { return !m.isActive(s.Task) })
	if len(s.Active)+len(s.Standby) > 0 {
		m.do(s)
	}
}

func (m *Machine) exit(e Exit) {
	m.do(e)
	m.phase = exited
}

func (m *Machine) do(a Action) { m.actions = append(m.actions, a) }

func (m *Machine) isActive(id TaskID) bool { return m.active[id] != nil }

func (m *Machine) isRevoked(id TaskID) bool { return m.isActive(id) && !m.owns(id) }

func (m *Machine) tasks(match func(TaskID) bool) (ids []TaskID) {
	for id := range m.layout.Tasks() {
		if match(id) {
			ids = append(ids, id)
		}
	}
	return ids
}
