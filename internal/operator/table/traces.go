package table

import (
	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/task"
)

// traces holds, for each key that has yet to settle, the trace of the last change
// that had one. They are not stored: a key that is owed over a restart settles without.
type traces struct {
	byKey map[string][]byte
	bytes int
}

const traceOverhead = 96

// note keeps the trace of the record at hand.
func (t *traces) note(task *task.Context, id []byte) {
	trace := task.Trace()
	if len(trace) == 0 {
		return
	}
	key := string(id)
	if task.Undo.Active() {
		before := t.byKey[key]
		task.Undo.Log(func() error {
			t.set(key, before)
			return nil
		})
	}
	t.set(key, operator.AppendWaitingHeaders(nil, trace))
}

func (t *traces) set(key string, encoded []byte) {
	if before, ok := t.byKey[key]; ok {
		delete(t.byKey, key)
		t.bytes -= traceOverhead + len(key) + cap(before)
	}
	if encoded == nil {
		return
	}
	if t.byKey == nil {
		t.byKey = map[string][]byte{}
	}
	t.byKey[key] = encoded
	t.bytes += traceOverhead + len(key) + cap(encoded)
}

// take returns a key's trace, if it has one, and forgets it.
func (t *traces) take(id []byte) []task.Header {
	encoded := t.byKey[string(id)]
	if encoded == nil {
		return nil
	}
	t.set(string(id), nil)
	if len(t.byKey) == 0 {
		t.byKey = nil // a map never shrinks
	}
	trace, _ := operator.WaitingHeaders(encoded) // note wrote it
	return trace
}
