package record

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/apps/weir/internal/spec"
	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde"
)

// sampleSize is how many rows are read to learn about a topic. Deletions do not count: they
// show no format, and a compacted topic may start with any number of them.
const sampleSize = 200

// A Topic is what has been learnt of one from its first records and its subjects. Once an
// Ordering has chosen, it does not change, and is safe for concurrent use.
type Topic struct {
	Name    string
	Extent  Extent
	Schemas *Schemas // of its values

	Format   string    // "avro", "json", or "" if nothing shows it yet
	Debezium bool      // as the user has said, or else whether it has envelopes
	Keys     *KeyShape // nil if nothing shows it yet
	Sample   []Row

	// Type holds the Avro rows of all the versions that were known, and Current is the one in use.
	Type    *avrowire.Type
	Current *Schema

	source     spec.Source
	keySchemas *Schemas
	sampleKeys [][]byte  // of the Sample's rows
	versions   []*Schema // those that Type holds
	announced  *Schema   // the table's, if no row has been written under it yet
	tail       *tail

	keyOrder    order
	fieldOrders map[string]order // of the foreign keys, by path
}

// Inspect reads a few records of a topic.
func (c *Cluster) Inspect(ctx context.Context, name string, source spec.Source) (t *Topic, err error) {
	t = &Topic{Name: name, Schemas: c.Under(name + "-value"), keySchemas: c.Under(name + "-key"), Format: source.Format, source: source, fieldOrders: map[string]order{}}
	t.tail = &tail{cluster: c, topic: t}
	if t.Extent, err = c.Extent(ctx, name); err != nil {
		return nil, err
	}
	var first error // a few bad records are the failure policy's matter, but not all
	good, bad := 0, 0
	err = c.Scan(ctx, t.Extent, func(r *kgo.Record) bool {
		if err := t.learn(r); err == nil {
			good++
		} else {
			bad++
			if first == nil || IsRegistryError(err) {
				first = fmt.Errorf("topic %q partition %d offset %d: %w", name, r.Partition, r.Offset, err)
			}
		}
		return len(t.Sample)+bad < sampleSize && !IsRegistryError(first)
	})
	if good == 0 || IsRegistryError(first) {
		err = cmp.Or(err, first)
	}
	if err == nil {
		err = t.askRegistry(ctx)
	}
	if source.Debezium != nil {
		t.Debezium = *source.Debezium
	}
	return t, err
}

// IsRegistryError reports whether an error is the registry's doing, and no record's.
func IsRegistryError(err error) bool {
	return errors.Is(err, serde.ErrUnavailable) || errors.Is(err, serde.ErrMisconfigured)
}

func (t *Topic) learn(r *kgo.Record) (err error) {
	if r.Key != nil && t.Keys == nil {
		if t.Keys, err = t.keySchemas.shapeOf(slices.Clone(r.Key), t.source.KeyFormat); err != nil {
			t.Keys = nil
			return err
		}
	}
	if r.Value == nil {
		return nil
	}
	row, enveloped, err := t.read(r.Value)
	t.Debezium = t.Debezium || enveloped
	if err == nil && row.Body != nil {
		t.Sample, t.sampleKeys, t.Format = append(t.Sample, row), append(t.sampleKeys, slices.Clone(r.Key)), cmp.Or(t.Format, FormatName(row.Schema != nil))
	}
	return err
}

// FormatName returns what flags and reports call Avro, or else JSON.
func FormatName(avro bool) string {
	if avro {
		return "avro"
	}
	return "json"
}

func (t *Topic) askRegistry(ctx context.Context) error {
	if t.Format == "json" && t.Keys != nil {
		return nil
	}
	versions, err := t.Schemas.Versions(t.Name + "-value")
	if err != nil {
		return err
	}
	if len(versions) > 0 {
		latest := versions[len(versions)-1]
		t.Format, t.Debezium = cmp.Or(t.Format, FormatName(latest != nil)), t.Debezium || latest != nil && latest.after != nil
	}
	if t.Format == "avro" {
		if err := t.learnTypes(ctx); err != nil {
			return err
		}
	}
	if t.Keys == nil && t.source.KeyFormat != "" {
		t.Keys = plainShape(keySizes[t.source.KeyFormat])
	} else if t.Keys == nil {
		t.Keys, err = t.LatestKeys()
	}
	return err
}

func (t *Topic) unwraps() bool { return t.source.Debezium == nil || *t.source.Debezium }

// LatestKeys is Keys with the newest Avro schema that the registry has for them, which
// may hold more, as when an int has become a long.
func (t *Topic) LatestKeys() (*KeyShape, error) {
	if t.Keys != nil && t.Keys.Schema == nil {
		return t.Keys, nil
	}
	latest, err := t.Schemas.Latest(t.Name + "-key")
	if latest == nil {
		return t.Keys, err
	}
	return avroShape(latest)
}

// Key reads a record's key, which is not null.
func (t *Topic) Key(raw []byte) (scalar.Key, error) {
	return t.keySchemas.key(raw, t.source.KeyFormat, &t.keyOrder)
}

// keysOfSample has "" where a row has no key that can be read.
func (t *Topic) keysOfSample() []scalar.Key {
	keys := make([]scalar.Key, len(t.sampleKeys))
	for i, raw := range t.sampleKeys {
		if raw != nil {
			keys[i], _ = t.Key(raw) // a bad one is the failure policy's matter
		}
	}
	return keys
}

// Row reads a record's value, which is not null, and takes it out of any envelope. A row
// with no Body deletes its key. It may share raw's memory.
func (t *Topic) Row(raw []byte) (Row, error) {
	row, enveloped, err := t.read(raw)
	if enveloped && !t.Debezium {
		return Row{}, fmt.Errorf("%w: the record is in Debezium's envelope, and the topic's first ones were not; set `debezium` for the topic under `topics`", serde.ErrMisconfigured)
	}
	return row, err
}

func (t *Topic) read(raw []byte) (row Row, enveloped bool, err error) {
	if row, err = t.Schemas.Read(raw); err != nil {
		return Row{}, false, err
	}
	return unwrap(row, t.unwraps())
}

// Placeholders returns the topic's.
func (t *Topic) Placeholders() Placeholders {
	text := cmp.Or(t.source.Placeholder, "__debezium_unavailable_value")
	quote := func(s string) string { return string(scalar.AppendQuoted(nil, s)) }
	var codes []string
	for _, b := range []byte(text) {
		codes = append(codes, strconv.Itoa(int(b)))
	}
	forms := Placeholders{
		quote(text), quote(base64.StdEncoding.EncodeToString([]byte(text))), quote(hex.EncodeToString([]byte(text))),
		"[" + strings.Join(codes, ",") + "]",
		"{" + quote(text) + ":" + quote(text) + "}", quote("{" + quote(text) + ":" + quote(text) + "}"),
	}
	return append(forms, "["+forms[0]+"]", "["+forms[1]+"]")
}
