package display

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
	"github.com/weirstreams/weir/streams"
)

// A Layout says what a line shows of a record.
type Layout struct {
	KeySchemas, ValueSchemas *record.Schemas

	KeyFormat string
	Meta      bool // the partition, the offset and the time too
	Values    bool // nothing but the value
}

// Append writes a record's line, with its end.
func (l Layout) Append(dst []byte, r *kgo.Record) (_ []byte, err error) {
	if !l.Values {
		if dst, err = l.appendKey(append(dst, `{"key":`...), r.Key); err != nil {
			return nil, fmt.Errorf("its key: %w", err)
		}
		dst = append(dst, `,"value":`...)
	}
	start := len(dst)
	if dst, err = appendValue(dst, l.ValueSchemas, r.Value); err != nil {
		return nil, fmt.Errorf("its value: %w", err)
	}
	if l.Values {
		return append(dst, '\n'), nil
	}
	if r.Value != nil && string(dst[start:]) == "null" {
		dst = append(dst, `,"tombstone":false`...) // or a copy would delete the key
	}
	dst = appendHeaders(dst, r.Headers)
	if l.Meta {
		dst = fmt.Appendf(dst, `,"partition":%d,"offset":%d,"time":%q`, r.Partition, r.Offset, streams.Timestamp(r).Format(time.RFC3339Nano))
	}
	return append(dst, "}\n"...), nil
}

func appendValue(dst []byte, schemas *record.Schemas, raw []byte) ([]byte, error) {
	if raw == nil {
		return append(dst, "null"...), nil
	}
	row, err := schemas.Read(raw)
	switch {
	case err != nil:
		return nil, err
	case row.Schema != nil:
		return row.AppendJSON(dst), nil
	}
	compact := bytes.NewBuffer(dst) // a producer may have indented it
	err = json.Compact(compact, row.Body)
	return compact.Bytes(), err
}

func (l Layout) appendKey(dst, raw []byte) ([]byte, error) {
	structured := record.Framed(raw) || len(raw) > 0 && (raw[0] == '{' || raw[0] == '"') && json.Valid(raw)
	if raw == nil || l.KeyFormat == "" && structured {
		return appendValue(dst, l.KeySchemas, raw)
	}
	key, err := l.KeySchemas.Key(raw, l.KeyFormat)
	switch {
	case err != nil:
		return nil, err
	case l.KeyFormat == "int", l.KeyFormat == "long":
		return key.Parts()[0].AppendJSON(dst), nil
	case !utf8.Valid(raw):
		return nil, errors.New("it is not UTF-8 text; change --key-format, or leave keys out with --values")
	}
	return scalar.AppendQuoted(dst, string(raw)), nil
}

// appendHeaders writes a list, since a name may be repeated.
func appendHeaders(dst []byte, headers []kgo.RecordHeader) []byte {
	if len(headers) == 0 {
		return dst
	}
	dst = append(dst, `,"headers":[`...)
	for _, header := range headers {
		dst = scalar.AppendQuoted(append(dst, `{"key":`...), header.Key)
		switch {
		case header.Value == nil:
			dst = append(dst, `,"value":null`...)
		case utf8.Valid(header.Value):
			dst = scalar.AppendQuoted(avroconv.AppendMember(dst, "value"), string(header.Value))
		default:
			dst = scalar.AppendQuoted(avroconv.AppendMember(dst, "base64"), base64.StdEncoding.EncodeToString(header.Value))
		}
		dst = append(dst, "},"...)
	}
	return append(dst[:len(dst)-1], ']')
}
