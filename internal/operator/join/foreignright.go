package join

import (
	"bytes"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/state"
)

// The most answers, and about the most bytes of them, that are sent with no chance
// of a commit between them.
const (
	answersAtOnce     = 256
	answerBytesAtOnce = 256 << 10
)

// An answerer is the right half of a foreign-key join. It stores a row for each
// subscription, under the right key and then the left. A subscription has a Value
// to begin and none to end. An answer's Value is the right row, if there is one.
type answerer[K, F, R any] struct {
	scope  *plan.Scope
	rows   *table.Cell[F, R]
	keys   *operator.Codec[F]
	values *operator.Codec[R]
	out    outbox[K]

	unfinished *fanOuts

	key, subscribed []byte
}

// WireForeignRight sets up the right half of a foreign-key join.
func WireForeignRight[K, F, R any](values serde.Serde[R]) func(*plan.Scope) error {
	return func(scope *plan.Scope) (err error) {
		a := &answerer[K, F, R]{
			scope: scope, rows: table.Table[F, R](scope, 1), keys: operator.Keys[F](scope), values: operator.Values(scope, values, scope.Changelog()),
			subscribed: operator.AppendStamp(nil, 0),
		}
		scope.Provide(&a.out)
		operator.ListenToRows(scope, 0, a.subscribe)

		// A row that came and went without settling may have been an answer meanwhile,
		// so every deletion counts.
		changes := &table.Cell[F, R]{Settler: a.rows.Settler, Changed: a.rows.Changed, Load: a.rows.Load, Existed: func(*table.Key[F]) (bool, error) { return true, nil }}
		changes.OnChange(func(key *table.Key[F], row *table.Row[R]) error { return a.change(key.ID, row) })
		a.unfinished, err = openFanOuts(scope, a.resume)
		return err
	}
}

func (a *answerer[K, F, R]) subscribe(s *task.Row) error {
	a.key = append(operator.GroupKey(a.key, s.Key), s.Member...)
	if s.Value == nil {
		a.scope.Store.Put(a.key, nil)
		return nil
	}
	a.scope.Store.Put(a.key, a.subscribed)
	row, err := a.lookup(s.Key, s.Time)
	if err != nil {
		return err
	}
	answer, err := a.answer(s.Key, &row)
	if err != nil {
		return err
	}
	answer.Key = s.Member
	return a.out.Write(&answer)
}

// lookup returns a right row. One that is absent gets the time given.
func (a *answerer[K, F, R]) lookup(id []byte, time int64) (row table.Row[R], err error) {
	key, err := a.keys.Decode(id)
	if err != nil {
		return row, err
	}
	row, err = a.rows.Lookup(id, key)
	if !row.Present {
		row.Time = time
	}
	return row, err
}

func (a *answerer[K, F, R]) answer(id []byte, row *table.Row[R]) (answer task.Row, err error) {
	answer = task.Row{Member: id, Time: row.Time, Headers: a.scope.Task.Trace()}
	if row.Present {
		answer.Value, err = a.values.Reuse(row.Value, row.Raw)
	}
	return answer, err
}

func (a *answerer[K, F, R]) change(id []byte, row *table.Row[R]) error {
	a.scope.Enter()
	queued, err := a.unfinished.postpone(id, row.Time)
	if queued || err != nil {
		return err
	}
	return a.tell(fanOut{round: a.unfinished.nextRound(), time: row.Time, id: id}, row)
}

// tell answers the next of a row's subscribers, and queues the others.
func (a *answerer[K, F, R]) tell(f fanOut, row *table.Row[R]) error {
	answer, err := a.answer(f.id, row)
	if err != nil {
		return err
	}
	a.key = operator.GroupKey(a.key, f.id)
	prefix := len(a.key)
	a.key, f.from = append(a.key, f.from...), nil
	room := min(answersAtOnce, 1+answerBytesAtOnce/(1+len(answer.Value)))
	err = a.scope.Store.ScanFrom(a.key[:prefix], a.key, func(key, _ []byte) error {
		answer.Key = key[prefix:]
		if room == 0 {
			f.from = bytes.Clone(answer.Key)
			return state.ErrStopScan
		}
		room--
		return a.out.Write(&answer)
	})
	if f.from != nil && err == nil {
		a.unfinished.put(f)
	}
	return err
}

func (a *answerer[K, F, R]) resume(f fanOut) error {
	row, err := a.lookup(f.id, f.time)
	if err != nil {
		return err
	}
	return a.tell(f, &row)
}
