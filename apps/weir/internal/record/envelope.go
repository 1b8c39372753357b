package record

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirstreams/weir/internal/avrowire"
)

// envelopeRow returns the type of the rows in Debezium's envelope, or nil for any other type.
func envelopeRow(t *avrowire.Type) *avrowire.Type {
	after := t.Index("after")
	if after < 0 || t.Index("before") < 0 || t.Index("op") < 0 || t.Index("source") < 0 {
		return nil
	}
	return t.Fields[after].Type.Option(avrowire.Record)
}

// A JSON producer may leave nulls out, so only one of the two images need be there.
func isEnvelope(value gjson.Result) bool {
	return strings.Contains(value.Raw, `"op"`) && member(value, "op").Type == gjson.String && member(value, "source").IsObject() &&
		(member(value, "after").Exists() || member(value, "before").Exists())
}

// payload takes off what Kafka Connect's JsonConverter puts around keys and values.
func payload(value gjson.Result) gjson.Result {
	if strings.Contains(value.Raw, `"payload"`) {
		members, inner := 0, member(value, "payload")
		value.ForEach(func(_, _ gjson.Result) bool { members++; return members < 3 })
		if schema := member(value, "schema"); members == 2 && inner.Exists() && (schema.Raw == "null" || member(schema, "type").Exists()) {
			return inner
		}
	}
	return value
}

// unwrap returns the row that a value gives, which has no Body if it deletes its key.
func unwrap(r Row, debezium bool) (_ Row, enveloped bool, err error) {
	root := r.root()
	if r.Schema == nil {
		root.json = payload(root.json)
		r, enveloped = jsonRow(root.json), debezium && isEnvelope(root.json)
	} else {
		enveloped = debezium && r.Schema.after != nil
	}
	if !enveloped {
		if debezium && markedDeleted(r, root) {
			r = Row{}
		}
		return r, false, nil
	}

	op, _ := root.member("op")
	after, _ := root.member("after")
	switch {
	case op.scalar().Text == "d":
		return Row{}, true, nil
	case after.json.IsObject():
		return jsonRow(after.json), true, nil
	case after.avro != nil:
		if t, body := after.avro.Branch(after.body); t == r.Schema.after.Type {
			body, _ = t.Cut(body)
			return Row{r.Schema.after, body}, true, nil
		}
	}
	return Row{}, true, fmt.Errorf(`the Debezium event has the op %.10q and no row in "after"; only c, r, u and d can be joined`, op.scalar().Text)
}

// deletedMark is the field by which Debezium's flattening rewrites a delete as a row.
const deletedMark = "__deleted"

func markedDeleted(r Row, root field) bool {
	if r.Schema != nil && !r.Schema.marksDeletes || r.Schema == nil && !strings.Contains(root.json.Raw, deletedMark) {
		return false
	}
	mark, _ := root.member(deletedMark)
	return mark.scalar().Text == "true"
}

func jsonRow(value gjson.Result) Row {
	if value.Type == gjson.Null {
		return Row{}
	}
	return Row{Body: []byte(strings.TrimSpace(value.Raw))}
}
