package operator

import (
	"bytes"
	"fmt"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/internal/task"
	"github.com/weirstreams/weir/serde"
)

// HeaderOf returns what a serde writes before a key's canonical bytes, such as a
// schema id. It returns none if the serde does not write keys in that way.
func HeaderOf[K any](keys serde.Serde[K], key K) ([]byte, error) {
	if wrapper, ok := keys.(interface{ WeirHeader(K) ([]byte, error) }); ok {
		return wrapper.WeirHeader(key)
	}
	framed, ok := keys.(serde.Canonical[K])
	if !ok {
		return nil, nil
	}
	written, err := keys.Append(nil, key)
	if err != nil {
		return nil, err
	}
	canonical, err := framed.AppendCanonical(nil, key)
	if header, ok := bytes.CutSuffix(written, canonical); ok {
		return header, err
	}
	return nil, err
}

// tableKeys encodes the keys of a table's output. Kafka knows a key by its bytes,
// so a row that was written under one schema id must stay under it, or a new
// release would leave a stale row beside each new one.
type tableKeys[K any] struct {
	*Codec[K]
	serde serde.Serde[K]
	topic string

	asked          bool
	current, first []byte // the serde's header, and the topic's; nil if they are the same
	rewritten      []byte
}

func newTableKeys[K any](scope *plan.Scope, keys serde.Serde[K], topic string) *tableKeys[K] {
	return &tableKeys[K]{Codec: topicKeys(scope, keys, topic), serde: Bind(keys, serde.Binding{Topic: topic, Key: true}), topic: topic}
}

func (t *tableKeys[K]) encode(key K) ([]byte, error) {
	written, err := t.Encode(key)
	if err == nil && !t.asked {
		err = t.compareHeaders(key)
	}
	if err != nil || t.current == nil {
		return written, err
	}
	return t.underFirstHeader(written)
}

func (t *tableKeys[K]) compareHeaders(key K) error {
	header, err := HeaderOf(t.serde, key)
	t.asked = err == nil
	if err != nil || len(header) == 0 {
		return err
	}
	first := t.scope.Task.Outputs.OutputHeader(t.topic, header)
	if !bytes.Equal(first, header) {
		t.current, t.first = header, first
	}
	return nil
}

// underFirstHeader makes sure of each key that the first schema reads it as the current one does.
func (t *tableKeys[K]) underFirstHeader(written []byte) ([]byte, error) {
	body := bytes.TrimPrefix(written, t.current)
	t.rewritten = append(append(t.rewritten[:0], t.first...), body...)
	key, err := t.Decode(t.rewritten)
	if err == nil {
		written, err = t.Encode(key)
	}
	if err == nil && !bytes.Equal(written[len(t.current):], t.rewritten[len(t.first):]) {
		err = fmt.Errorf("it would be read as %+v", key)
	}
	if err != nil {
		return nil, task.Blame(task.Blameless, plan.Incompatible(
			fmt.Errorf("output topic %q holds its rows under another key schema, which does not fit this key: %w", t.topic, err)))
	}
	return t.rewritten, nil
}
