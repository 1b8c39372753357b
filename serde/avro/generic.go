package avro

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/linkedin/goavro/v2"
	tavro "github.com/twmb/avro"

	"github.com/weirstreams/weir/internal/avrowire"
	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/internal/framing"
	"github.com/weirstreams/weir/serde/schemaregistry"
)

// Generic returns the Avro serde for records in goavro's native form, where a
// union is nil or what goavro.Union returns. It needs a record schema from
// [Schema] or [SchemaFile], and is otherwise like [Of].
func Generic(registry *schemaregistry.Client, opts ...Option) serde.Serde[map[string]any] {
	d, err := collect(opts).define(target{fit: checkRecord, derive: func(string) (*tavro.Schema, error) {
		return nil, errors.New("avro.Generic has no type to derive a schema from; pass avro.Schema or avro.SchemaFile")
	}})
	if err != nil {
		return framing.Broken[map[string]any](err)
	}
	native, err := compileNative(d.reader.parsed.String())
	if err != nil {
		return framing.Broken[map[string]any](fmt.Errorf("goavro cannot use the schema: %w; change the schema, or use avro.Of", err))
	}
	return newSerde[map[string]any](registry, d, &genericCodec{reader: d.reader, native: native})
}

type genericCodec struct {
	reader *schema
	native *goavro.Codec
}

func checkRecord(s *schema) error {
	if s.root.Kind != avrowire.Record {
		return errors.New("avro.Generic needs a record schema; for any other, use avro.Of")
	}
	return nil
}

// compileNative guards against goavro's panic on some valid schemas, such as
// one whose second decimal has no scale.
func compileNative(text string) (c *goavro.Codec, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v (a decimal needs both precision and scale)", r)
		}
	}()
	return goavro.NewCodec(text)
}

func (c *genericCodec) append(dst []byte, v map[string]any) ([]byte, error) {
	return c.native.BinaryFromNative(dst, v)
}

func (c *genericCodec) decoder(writer *schema, resolved *tavro.Schema) decoder[map[string]any] {
	// goavro returns bytes and fixed values as parts of its input.
	mustCopy := c.reader.has(avrowire.Bytes, avrowire.Fixed)

	return func(src []byte) (map[string]any, error) {
		// goavro allocates whatever a count claims and recurses without limit.
		err := writer.root.Check(src)
		switch {
		case err != nil:
			return nil, err
		case resolved != nil:
			if src, err = c.rewrite(resolved, src); err != nil {
				return nil, errors.New(cause(err))
			}
		case mustCopy:
			src = bytes.Clone(src)
		}
		v, _, err := c.native.NativeFromBinary(src)
		if err != nil {
			return nil, errors.New(cause(err))
		}
		record, _ := v.(map[string]any)
		return record, nil
	}
}

// rewrite gives the writer's bytes in the reader's schema, because goavro
// cannot resolve one to the other. Tags keep each union on its branch.
func (c *genericCodec) rewrite(resolved *tavro.Schema, src []byte) ([]byte, error) {
	var v any
	if _, err := resolved.Decode(src, &v, tavro.TaggedUnions()); err != nil {
		return nil, err
	}
	return c.reader.parsed.AppendEncode(make([]byte, 0, len(src)), v)
}
