package serde_test

import (
	"errors"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/serde/avro"
	"github.com/weirstreams/weir/serde/internal/serdetest"
)

// asItIs is a codec for []byte that returns what it is given.
type asItIs struct{}

func (asItIs) Encode(value any) ([]byte, error) {
	if data, ok := value.([]byte); ok {
		return data, nil
	}
	return nil, errors.New("these are no bytes")
}

func (asItIs) Decode(data []byte) (any, error) {
	if string(data) == "null" {
		return nil, nil
	}
	return data, nil
}

func TestAValueFromACodecSharesNothingWithItsRecord(t *testing.T) {
	s := serde.FromCodec[[]byte](asItIs{})
	record, err := s.Append([]byte("a"), []byte("b"))
	serdetest.NoError(t, err)
	value := serdetest.Decode(t, s, record)
	clear(record)
	serdetest.Equal(t, string(value), "ab")
}

func TestACodecOfAnotherTypeStopsTheApp(t *testing.T) {
	s := serde.FromCodec[string](asItIs{})
	serdetest.Misconfigured(t, serdetest.ErrOf(s.Decode([]byte("a"))), "serde.FromCodec[[]uint8]")
	serdetest.Permanent(t, serdetest.ErrOf(s.Append(nil, "a")), "these are no bytes")
	serdetest.Permanent(t, serdetest.ErrOf(s.Decode([]byte("null"))), "gave nil")
	serdetest.Misconfigured(t, serdetest.ErrOf(serde.FromCodec[string](nil).Decode([]byte("a"))), "nil codec")
}

func TestASerdeAsACodec(t *testing.T) {
	texts := serde.ToCodec(serde.String(), "")
	for _, value := range []any{"", new("")} {
		record, err := texts.Encode(value)
		serdetest.NoError(t, err)
		serdetest.Equal(t, record, []byte{})
	}
	serdetest.Mentions(t, serdetest.ErrOf(texts.Encode(7)), "for string", "given a int")
	serdetest.Mentions(t, serdetest.ErrOf(texts.Encode((*string)(nil))), "nil pointer")

	f := serdetest.NewRegistry(t)
	counts := serde.ToCodec(avro.Of[int64](f.Client), "group-table")
	record, err := counts.Encode(int64(7))
	serdetest.NoError(t, err)
	value, err := counts.Decode(record)
	serdetest.NoError(t, err)
	serdetest.Equal(t, value, any(int64(7)))
	serdetest.Equal(t, f.Server.SubjectExists("group-table-value"), true)
}
