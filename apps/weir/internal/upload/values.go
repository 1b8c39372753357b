package upload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/apps/weir/internal/jsonavro"
	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/jsonschema"
)

// values writes those of a topic.
type values struct {
	avroWriter
	format    string
	validated serde.Codec // nil unless the subject has a JSON Schema
}

// choose goes by the flags, and then by the topic. Known is nil for a new one, which
// may have a subject all the same.
func (v *values) choose(cluster *record.Cluster, o *Options, known *record.Topic) error {
	registry := cluster.Registry
	var latest *record.Schema
	var ids []uint32
	var has string
	if known != nil {
		has = known.Format
		for _, row := range known.Sample {
			latest = cmp.Or(row.Schema, latest)
		}
	}
	if registry != nil {
		var err error
		ids, err = registry.Versions(o.Topic + "-value")
		if err == nil && len(ids) > 0 {
			latest, err = cluster.Under(o.Topic+"-value").ByID(ids[len(ids)-1], false)
			has = cmp.Or(has, record.FormatName(latest != nil))
		}
		if err != nil {
			return err
		}
	}

	v.format = cmp.Or(o.Format, has, record.FormatName(registry != nil))
	switch {
	case o.Schema != "" && v.format == "json":
		return fmt.Errorf("topic %q holds JSON, and --schema is for Avro; leave it out, or add --format avro to mix the two", o.Topic)
	case v.format == "json" && len(ids) > 0 && latest == nil:
		v.id = ids[len(ids)-1]
		schema, err := registry.Schema(o.Topic+"-value", v.id)
		v.validated = serde.ToCodec(jsonschema.Of[json.RawMessage](registry, jsonschema.Schema(schema.Text)), o.Topic)
		return err
	case v.format == "json":
	case o.Schema != "":
		v.text = o.Schema
	case latest != nil:
		v.avro, v.id = latest.Type, latest.ID
	default:
		v.inference = &jsonavro.Inference{}
	}
	return nil
}

func (v *values) encode(value *jsonline.Value) ([]byte, error) {
	switch {
	case v.validated != nil:
		return v.validated.Encode(json.RawMessage(value.Raw))
	case v.format == "json":
		var compact bytes.Buffer
		err := json.Compact(&compact, value.Raw)
		return slices.Clip(compact.Bytes()), err
	case v.avro == nil:
		return nil, errors.New("no schema can be inferred from null; give --schema FILE or --format json")
	}
	return v.write(value)
}
