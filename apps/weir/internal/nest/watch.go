package nest

import (
	"context"
	"log/slog"
	"sync"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// A watch stops the join when a topic has lost a field that the join names. A field that rows lack
// counts as null, so a foreign key that was dropped would empty the families in silence.
type watch struct {
	topic *record.Topic
	log   *slog.Logger
	named []*record.Field // does not change once the plan is made

	lacked sync.Map // for each *record.Schema that is met, the []*record.Field that its rows must be checked for
}

// field checks a path, and watches it from then on.
func (w *watch) field(path spec.Path) (*record.Field, error) {
	f, err := w.topic.Field(path)
	if err != nil {
		return nil, err
	}
	if f.Unseen(w.topic) {
		w.log.Warn("none of a topic's first rows has a field; where it is missing it counts as null", "at", path.At, "topic", w.topic.Name, "field", path.String())
	}
	w.named = append(w.named, f)
	return f, nil
}

// meet is given each row's schema. JSON has none, and may leave a null out.
func (w *watch) meet(schema *record.Schema) error {
	if schema == nil {
		return nil
	}
	known, again := w.lacked.Load(schema)
	fields := w.named
	if again {
		fields, _ = known.([]*record.Field)
	}
	var unsettled []*record.Field
	for _, f := range fields {
		if !again && !f.LackedBy(schema) {
			continue
		}
		lasting, err := w.topic.CheckLack(context.Background(), f, schema) // a serde has no context
		if err != nil {
			return err
		}
		if !lasting {
			unsettled = append(unsettled, f)
		}
		if !again {
			w.log.Warn("some rows have an earlier schema without a field, which counts as null in them; if it was renamed, it needs an alias",
				"at", f.Path().At, "topic", w.topic.Name, "field", f.Path().String(), "schema_id", schema.ID)
		}
	}
	if !again {
		w.lacked.Store(schema, unsettled)
	}
	return nil
}
