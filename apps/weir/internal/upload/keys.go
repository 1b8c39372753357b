package upload

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/avroconv"
	"github.com/weirstreams/weir/apps/weir/internal/jsonavro"
	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/apps/weir/internal/record"
	"github.com/weirstreams/weir/apps/weir/internal/scalar"
)

// keys writes those of a topic. Kafka compares and places keys by their bytes, so a new
// one must be spelled just as those that are there, down to the schema id.
type keys struct {
	avroWriter
	format string           // as --key-format has it
	shape  *record.KeyShape // nil if the topic has no keys yet
}

func (k *keys) choose(cluster *record.Cluster, o *Options, known *record.Topic, valueFormat string) error {
	k.format = o.KeyFormat
	if k.format != "" {
		return nil
	}
	if known != nil && known.Keys != nil {
		k.shape = known.Keys
		if k.shape.Schema != nil {
			k.avro, k.id = k.shape.Schema.Type, k.shape.Schema.ID
		}
		return nil
	}
	latest, err := cluster.Latest(o.Topic + "-key")
	if latest != nil {
		k.avro, k.id = latest.Type, latest.ID
	} else if valueFormat == "avro" {
		k.inference = &jsonavro.Inference{}
	}
	return err
}

func (k *keys) learn(line int, key *jsonline.Value) error {
	if key == nil {
		return nil
	}
	if _, _, err := partsOf(key); err != nil {
		return err
	}
	if err := k.avroWriter.learn(line, key); err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	return nil
}

func (k *keys) encode(key *jsonline.Value) ([]byte, error) {
	if k.avro != nil {
		encoded, err := k.write(key)
		if err == nil {
			return encoded, nil
		}
		// 7 will do for {"id": 7}, and a shape also takes it for "7".
		if k.shape == nil && key.Kind != jsonline.Object && len(k.avro.Fields) == 1 {
			only := *key
			only.Name = k.avro.Fields[0].Name
			return k.encode(&jsonline.Value{Kind: jsonline.Object, Raw: key.Raw, Items: []*jsonline.Value{&only}})
		} else if k.shape == nil {
			return nil, fmt.Errorf("the key does not fit the topic's key schema: %w", err)
		}
	}
	switch {
	case k.shape != nil:
		return k.inShape(key)
	case k.format == "int", k.format == "long":
		return binaryKey(key, k.format)
	case key.Kind == jsonline.Object, key.Kind == jsonline.Number:
		return appendJSONKey(nil, key), nil
	}
	return []byte(key.Text), nil
}

// appendJSONKey spells numbers as a shape will, so that 12.0 in a topic's first file and in
// its next are one key.
func appendJSONKey(dst []byte, key *jsonline.Value) []byte {
	switch {
	case key.Kind == jsonline.Number:
		return append(dst, scalar.KeyOf(key.Scalar()).Parts()[0].Text...)
	case key.Kind == jsonline.Array: // in the schema of Kafka Connect's envelope
		compact := bytes.NewBuffer(dst)
		_ = json.Compact(compact, key.Raw) // it has been parsed
		return compact.Bytes()
	case key.Kind != jsonline.Object:
		return key.Scalar().AppendJSON(dst)
	}
	dst = append(dst, '{')
	for _, member := range key.Items {
		dst = appendJSONKey(avroconv.AppendMember(dst, member.Name), member)
	}
	return append(dst, '}')
}

// binaryKey writes as Java's IntegerSerializer and LongSerializer do.
func binaryKey(key *jsonline.Value, format string) ([]byte, error) {
	size := 8
	if format == "int" {
		size = 4
	}
	n, err := strconv.ParseInt(key.Text, 10, 8*size)
	if err != nil {
		return nil, fmt.Errorf("the key %.60s is not a whole number of %d bits; correct it, or change --key-format", key.Raw, 8*size)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(n))[8-size:], nil
}

func (k *keys) inShape(key *jsonline.Value) ([]byte, error) {
	names, parts, err := partsOf(key)
	if err != nil {
		return nil, err
	}
	if len(parts) > 1 || len(k.shape.Names) != 1 {
		if parts, err = arrange(k.shape.Names, names, parts); err != nil {
			return nil, err
		}
	}
	return k.shape.Append([]byte{}, scalar.KeyOf(parts...)) // nil would be no key, and not an empty one
}

// arrange puts a key's parts in the order of the topic's. Those with other names fill the
// places that are left, in their own order.
func arrange(wanted, names []string, parts []scalar.Value) ([]scalar.Value, error) {
	switch {
	case len(wanted) == 1:
		return nil, fmt.Errorf("the key has %d parts, and the topic's keys have one; give one", len(parts))
	case len(wanted) != len(parts):
		return nil, fmt.Errorf("the topic's keys have %d parts, and this one has %d; give %s", len(wanted), len(parts), strings.Join(wanted, ","))
	}
	var others []scalar.Value
	for i, name := range names {
		if !slices.Contains(wanted, name) || slices.Index(names, name) != i {
			others = append(others, parts[i])
		}
	}
	arranged := make([]scalar.Value, len(wanted))
	for at, name := range wanted {
		if i := slices.Index(names, name); i >= 0 {
			arranged[at] = parts[i]
		} else {
			arranged[at], others = others[0], others[1:]
		}
	}
	return arranged, nil
}

// partsOf lists a key's single values, with their paths.
func partsOf(key *jsonline.Value) (names []string, parts []scalar.Value, err error) {
	var visit func(path string, v *jsonline.Value, depth int)
	visit = func(path string, v *jsonline.Value, depth int) {
		err = record.CheckKeySize(len(path)-1, depth, len(parts))
		if err != nil {
			return
		}
		switch v.Kind {
		case jsonline.Array:
			err = errors.New("the key holds an array; make it of single values")
		case jsonline.Object:
			for i := 0; i < len(v.Items) && err == nil; i++ {
				visit(path+"."+v.Items[i].Name, v.Items[i], depth+1)
			}
		default:
			names, parts = append(names, strings.TrimPrefix(path, ".")), append(parts, v.Scalar())
		}
	}
	if payload := key.Member("payload"); payload != nil && key.Member("schema") != nil {
		key = payload // Kafka Connect's envelope is no part of the key
	}
	visit("", key, 0)
	return names, parts, err
}
