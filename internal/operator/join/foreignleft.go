package join

import (
	"bytes"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/operator/table"
	"github.com/weirstreams/weir/internal/operator/timer"
	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// leftHalf is the left half of a foreign-key join.
//
// Responses from different right keys arrive in any order, and those from one key in
// the order of its changes. So a response counts if it is from the key that the row
// refers to now. It may be for an earlier subscription to that key, but then the
// response to the latest is still to come.
type leftHalf[K, L, F, R any] struct {
	Kind
	scope  *plan.Scope
	root   *table.Root[K]
	ref    func(K, L) (F, bool)
	out    *outbox[F]
	queue  *leftQueue
	keys   *operator.Codec[K]
	lefts  *operator.Codec[L]
	rights *operator.Codec[R]

	key, value []byte
}

// A leftState is what is stored for a left key.
type leftState struct {
	ref         []byte       // the key that it is subscribed to, whatever the function would say now
	left, right table.RawRow // what its result is made of
	waiting     table.RawRow // a newer left row, for which no response has come
	since       int64        // the earliest time of that row and of those that it took the place of
}

// WireForeignLeft sets up the left half of a foreign-key join.
func WireForeignLeft[K, L, F, R any](scope *plan.Scope, kind Kind, lefts serde.Serde[L], rights serde.Serde[R], ref func(K, L) (F, bool)) (err error) {
	j := &leftHalf[K, L, F, R]{
		Kind: kind, scope: scope, ref: ref, keys: operator.Keys[K](scope),
		lefts: operator.Values(scope, lefts, scope.Changelog()), rights: operator.Values(scope, rights, scope.Changelog()),
	}
	operator.Listen(scope, j.takeLeft)
	j.out, _ = scope.Parent(1).(*outbox[F])
	operator.ListenToRows(scope, 2, j.takeResponse)
	j.root, err = table.NewRoot[K](scope, j.load)
	if err != nil {
		return err
	}
	j.queue, err = openLeftQueue(scope, func(id []byte, now leftState) error { return j.applyLeft(id, nil, now) })
	return err
}

func (j *leftHalf[K, L, F, R]) takeLeft(m *operator.Message[K, L]) error {
	id, err := j.keys.Encode(m.Key)
	if err != nil {
		return err
	}
	now, err := j.arrival(m)
	if now.ref != nil && err == nil {
		err = j.out.keyCheck.Check(len(now.ref) + len(id)) // a subscription is stored under both
	}
	if err != nil {
		return err
	}
	if !j.queue.MustWait() {
		return j.applyLeft(id, m, now)
	}
	queued, ref, err := j.queue.last(id)
	if queued == nil && err == nil {
		var before leftState
		before, err = j.get(id)
		ref = before.ref
	}
	if err == nil {
		err = j.subscribe(id, ref, now.ref, m.Time)
	}
	if err == nil {
		j.queue.add(id, now)
	}
	return err
}

// subscribe moves a left key's subscription, if its row refers to another key than it did.
func (j *leftHalf[K, L, F, R]) subscribe(id, from, to []byte, time int64) (err error) {
	if sameField(from, to) {
		return nil
	}
	if from != nil {
		err = j.out.Write(&task.Row{Key: from, Member: id, Time: time})
	}
	if to != nil && err == nil {
		err = j.out.Write(&task.Row{Key: to, Member: id, Value: []byte{}, Time: time, Headers: j.scope.Task.Trace()})
	}
	return err
}

// applyLeft changes a left row. With no message it comes from the queue, and has subscribed already.
func (j *leftHalf[K, L, F, R]) applyLeft(id []byte, m *operator.Message[K, L], now leftState) error {
	var key *K
	before, err := j.get(id)
	if m != nil && err == nil {
		key, err = &m.Key, j.subscribe(id, before.ref, now.ref, m.Time)
	}
	switch {
	case err != nil:
		return err
	case now.ref == nil:
	case !sameField(before.ref, now.ref) || before.waiting.Value != nil:
		if before.waiting.Value == nil || now.left.Time < before.since {
			before.since = now.left.Time
		}
		before.ref, before.waiting = now.ref, now.left
		return j.put(id, before, before.since)
	default:
		now.right = before.right
	}
	return j.change(id, key, before, now, now.left.Time)
}

// arrival returns a left row as it is with no partner.
func (j *leftHalf[K, L, F, R]) arrival(m *operator.Message[K, L]) (r leftState, err error) {
	r.left.Time, r.right.Time = m.Time, m.Time
	if m.NullValue {
		return r, nil
	}
	j.scope.Enter()
	watch := operator.WatchValue(j.scope, &m.Value)
	ref, ok := j.ref(m.Key, m.Value)
	err = watch.End(nil)
	if ok && err == nil {
		r.ref, err = j.out.keys.Encode(ref)
	}
	if (ok || !j.NeedsRight) && err == nil {
		r.left.Value, err = j.lefts.Reuse(m.Value, m.Raw)
	}
	return r, err
}

func (j *leftHalf[K, L, F, R]) takeResponse(response *task.Row) error {
	before, err := j.get(response.Key)
	if err != nil || !sameField(before.ref, response.Member) {
		return err
	}
	now := leftState{ref: before.ref, left: before.left, right: table.RawRow{Value: response.Value, Time: response.Time}}
	since := response.Time
	if before.waiting.Value != nil {
		now.left, since = before.waiting, before.since
	} else if sameField(before.right.Value, now.right.Value) && (now.right.Value == nil || before.right.Time == now.right.Time) {
		return nil // one change was told twice: to the new subscriber, and then to all
	}
	return j.change(response.Key, nil, before, now, since)
}

// change is told the time of what caused it. If the two sides are out of order, a stream
// may then see a row too soon, but never misses one.
func (j *leftHalf[K, L, F, R]) change(id []byte, key *K, before, now leftState, since int64) error {
	if before.left.Value == nil && before.ref == nil && now.left.Value == nil {
		return nil
	}
	existed := j.hasResult(before)
	if err := j.put(id, now, since); err != nil || !existed && !j.hasResult(now) {
		return err
	}
	return j.root.Touch(id, key, existed, now.time())
}

func (j *leftHalf[K, L, F, R]) hasResult(r leftState) bool {
	return j.hasRow(r.left.Value != nil, r.right.Value != nil)
}

func (j *leftHalf[K, L, F, R]) load(id []byte, row *table.Row[Match[L, R]]) error {
	r, err := j.get(id)
	if err != nil || !j.hasResult(r) {
		return err
	}
	row.Present, row.Time, row.Value.HasRight = true, r.time(), r.right.Value != nil
	row.Value.Left, err = j.lefts.Decode(r.left.Value)
	if row.Value.HasRight && err == nil {
		row.Value.Right, err = j.rights.Decode(r.right.Value)
	}
	return err
}

// get returns bytes that last until the store is next used.
func (j *leftHalf[K, L, F, R]) get(id []byte) (leftState, error) {
	j.scope.Enter()
	j.key = operator.RowKey(j.key, id)
	stored, err := j.root.History.Get(j.key)
	if stored == nil || err != nil {
		return leftState{}, err
	}
	return decodeLeftState(stored)
}

// put is told the time of the change.
func (j *leftHalf[K, L, F, R]) put(id []byte, r leftState, time int64) error {
	var stored []byte
	if r.ref != nil || r.left.Value != nil {
		j.value = r.appendTo(j.value[:0]) // first, as r may lie in the store's memory
		stored = j.value
	}
	j.key = operator.RowKey(j.key, id)
	err := j.root.History.Before(j.key, time)
	j.scope.Store.Put(j.key, stored)
	return err
}

func (r leftState) time() int64 { return max(r.left.Time, r.right.Time) }

func (r leftState) appendTo(dst []byte) []byte {
	for _, s := range [...]table.RawRow{r.left, r.right, r.waiting} {
		dst = task.AppendField(operator.AppendStamp(dst, s.Time), s.Value)
	}
	dst = task.AppendField(dst, r.ref)
	if r.waiting.Value != nil && r.since != r.waiting.Time {
		dst = operator.AppendStamp(dst, r.since)
	}
	return dst
}

func decodeLeftState(stored []byte) (r leftState, err error) {
	for _, s := range [...]*table.RawRow{&r.left, &r.right, &r.waiting} {
		if s.Time, stored, err = operator.CutRecord(stored, &s.Value); err != nil {
			return r, err
		}
	}
	r.since = r.waiting.Time
	r.ref, stored, err = task.CutField(stored)
	if len(stored) > 0 && err == nil {
		r.since, _, err = operator.CutStamp(stored)
	}
	return r, err
}

// sameField tells a field that is absent from one that is empty.
func sameField(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// tagQueued starts the store key of a left key that has changes in the queue.
const tagQueued = 'u'

// A leftQueue keeps the changes to a foreign-key join's left rows until the responses have come
// as far in event time. The result then changes in time order, as a step downstream that goes
// by time needs. The subscriptions go out at once, or the responses would never come that far.
//
// An entry holds the key and the row as it is with no partner.
type leftQueue struct {
	timer.Alignment
	changes *timer.Deferral
	scope   *plan.Scope

	key, value []byte
}

func openLeftQueue(scope *plan.Scope, apply func(id []byte, now leftState) error) (*leftQueue, error) {
	serials, err := timer.OpenSerials(scope)
	if err != nil {
		return nil, err
	}
	q := &leftQueue{scope: scope, Alignment: timer.Alignment{Needed: scope.Timed(), Own: scope.Instant(0), Other: scope.Instant(2)}}
	scope.Task.Buffers.CountPending(func() task.Pending {
		if q.changes.Earliest() == task.Never {
			return task.Pending{}
		}
		return task.Pending{Keys: 1} // it would take a scan to count them
	})
	q.changes, err = timer.NewDeferral(scope, 0, serials, q.Until, func(_ int64, serial, entry []byte) error {
		id, now, err := q.leave(serial, entry)
		if err != nil {
			return err
		}
		return apply(id, now)
	})
	return q, err
}

// last returns the serial of a key's last change in the queue, or nil, and the key that it refers to.
func (q *leftQueue) last(id []byte) (serial, ref []byte, err error) {
	q.key = append(append(q.key[:0], tagQueued), id...)
	stored, err := q.scope.Store.Get(q.key)
	if stored == nil || err != nil {
		return nil, nil, err
	}
	_, _, err = operator.CutRecord(bytes.Clone(stored), &serial, &ref)
	return serial, ref, err
}

func (q *leftQueue) add(id []byte, now leftState) {
	q.value = now.appendTo(task.AppendField(q.value[:0], id))
	serial := q.changes.Add(int64(q.Own()), q.value)
	q.key = append(append(q.key[:0], tagQueued), id...)
	q.value = task.AppendField(task.AppendField(operator.AppendStamp(q.value[:0], 0), serial), now.ref)
	q.scope.Store.Put(q.key, q.value)
}

func (q *leftQueue) leave(serial, entry []byte) (id []byte, now leftState, err error) {
	id, entry, err = task.CutField(entry)
	if err != nil {
		return nil, now, err
	}
	last, _, err := q.last(id)
	if err != nil {
		return nil, now, err
	}
	if bytes.Equal(last, serial) {
		q.scope.Store.Put(q.key, nil)
	}
	now, err = decodeLeftState(entry)
	return id, now, err
}
