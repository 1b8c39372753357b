package nest

import (
	"bytes"
	"errors"
	"sync"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
	"github.com/weirstreams/weir/topology/processor"
)

// rows may have a node with no Body, which stands for a deletion.
type rows = topology.Table[scalar.Key, node]

var errOnlyRead = errors.New("a join does not write its inputs")

// storedKeys keeps a key as its own bytes.
type storedKeys struct{}

func (storedKeys) Append(dst []byte, key scalar.Key) ([]byte, error) { return append(dst, key...), nil }
func (storedKeys) Decode(src []byte) (scalar.Key, error)             { return scalar.Key(src), nil }

// inputKeys gives the engine the same bytes for a key whichever way a topic writes it.
type inputKeys struct {
	*record.Topic
	plain bool // as a key_format says, so a long that starts with a zero byte has no schema id
}

func (k inputKeys) WeirPlainKeys() bool                           { return k.plain }
func (inputKeys) Append(dst []byte, _ scalar.Key) ([]byte, error) { return dst, errOnlyRead }
func (k inputKeys) Decode(src []byte) (scalar.Key, error)         { return k.Key(src) }
func (inputKeys) DecodeCanonical(src []byte) (scalar.Key, error)  { return storedKeys{}.Decode(src) }

func (inputKeys) AppendCanonical(dst []byte, key scalar.Key) ([]byte, error) {
	return storedKeys{}.Append(dst, key)
}

type inputRows struct {
	*watch
	avroOnly bool
}

func (inputRows) Append(dst []byte, _ node) ([]byte, error) { return dst, errOnlyRead }

func (v inputRows) Decode(src []byte) (node, error) {
	row, err := v.topic.Row(src)
	if err == nil {
		err = v.meet(row.Schema)
	}
	if v.avroOnly && row.Body != nil && row.Schema == nil {
		return node{}, errors.New("it is JSON, and the join writes Avro; to write JSON, give json as a topic's format")
	}
	row.Body = bytes.Clone(row.Body)
	return node{Row: row}, err
}

func (w *wiring) source(t *record.Topic) rows {
	b := w.builder
	topic := topology.NewTopic[scalar.Key, node](t.Name, inputKeys{t, w.join.Sources[t.Name].KeyFormat != ""}, inputRows{w.watches[t.Name], w.output.avro})
	if !t.Debezium {
		return ktable.From(b, topic, w.edits.ofSource(t))
	}

	// A table would see only a key's last record in each commit, and the value that a
	// placeholder stands for may be in one before.
	stored := nodeSerde{t.Schemas}
	last := processor.NewStore[scalar.Key, node](t.Name+"-earlier", storedKeys{}, stored)
	placeholders := t.Placeholders()
	var warned sync.Map
	filled := processor.ProcessValues(kstream.From(b, topic), t.Name+"-unchanged",
		func(c *processor.ValueContext[node], r topology.Record[scalar.Key, node]) error {
			if r.NullKey || r.Value.Body == nil {
				if !r.NullKey {
					last.Delete(c, r.Key)
				}
				c.ForwardRecord(processor.ValueRecord[node]{NullValue: true})
				return nil
			}
			row, unknown, err := placeholders.Fill(r.Value.Row, func() record.Row {
				earlier, _ := last.Get(c, r.Key)
				return earlier.Row
			})
			if err != nil {
				return err
			}
			for _, field := range unknown {
				if _, again := warned.LoadOrStore(field, true); !again {
					w.log.Warn("a row keeps Debezium's placeholder, as the topic has no earlier value for it, and others may too; take a snapshot of the table",
						"topic", t.Name, "field", field, "key", r.Key.String())
				}
			}
			last.Put(c, r.Key, node{Row: row})
			c.Forward(node{Row: row})
			return nil
		}, processor.Uses(last), w.edits.ofSource(t))
	return kstream.ToTable(kstream.WithValueSerde[scalar.Key, node](filled, stored), t.Name+"-rows")
}
