package serde

// String returns the serde that writes a string's bytes as they are, like
// Java's StringSerde in UTF-8. Invalid UTF-8 is kept, not replaced, so distinct
// keys stay distinct.
func String() Serde[string] { return stringSerde{} }

type stringSerde struct{}

func (stringSerde) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }

func (stringSerde) Decode(src []byte) (string, error) { return string(src), nil }

// Bytes returns the serde that passes bytes through. It never decodes to nil,
// which Kafka clients take for a null.
func Bytes() Serde[[]byte] { return bytesSerde{} }

type bytesSerde struct{}

func (bytesSerde) Append(dst, v []byte) ([]byte, error) { return append(dst, v...), nil }

func (bytesSerde) Decode(src []byte) ([]byte, error) {
	v := make([]byte, len(src))
	copy(v, src)
	return v, nil
}
