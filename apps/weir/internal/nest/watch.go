package nest

import (
	"log/slog"
	"sync"

	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
)

// A watch tells when a topic's rows lack a field that the join names. It counts as null,
// so a foreign key that was renamed with no alias would empty the families in silence.
type watch struct {
	topic *record.Topic
	log   *slog.Logger
	named []namedField // does not change once the plan is made
	met   sync.Map     // of *record.Schema
}

type namedField struct {
	*record.Field
	path spec.Path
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
	w.named = append(w.named, namedField{f, path})
	return f, nil
}

// meet warns once for each schema. JSON has none, and may leave a null out.
func (w *watch) meet(schema *record.Schema) {
	if schema == nil {
		return
	}
	if _, again := w.met.LoadOrStore(schema, true); again {
		return
	}
	for _, f := range w.named {
		if f.LackedBy(schema) {
			w.log.Warn("some rows have a schema without a field, which counts as null in them; if it was renamed, it needs an alias",
				"at", f.path.At, "topic", w.topic.Name, "field", f.path.String(), "schema_id", schema.ID)
		}
	}
}
