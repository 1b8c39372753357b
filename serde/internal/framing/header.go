package framing

import (
	"encoding/binary"
	"fmt"
)

const (
	magic      = 0
	headerSize = 5 // the magic byte and the schema id

	// qualified starts a value in a store or an internal topic whose id is of another
	// context than the client's own. A subject that finds the id follows, after its
	// length as an unsigned varint, and then the value with its usual header.
	qualified = 'q'
)

func appendHeader(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, magic), id)
}

func hasHeader(src []byte) bool { return len(src) >= headerSize && src[0] == magic }

func idOf(src []byte) uint32 { return binary.BigEndian.Uint32(src[1:]) }

func appendQualifier(dst []byte, subject string) []byte {
	if subject == "" {
		return dst
	}
	return append(binary.AppendUvarint(append(dst, qualified), uint64(len(subject))), subject...)
}

// cutQualifier returns src whole unless it has a qualifier and then a header.
func cutQualifier(src []byte) (subject, rest []byte) {
	if len(src) == 0 || src[0] != qualified {
		return nil, src
	}
	length, n := binary.Uvarint(src[1:])
	if n <= 0 || length > uint64(len(src)-1-n) || !hasHeader(src[1+n+int(length):]) {
		return nil, src
	}
	return src[1+n:][:length], src[1+n+int(length):]
}

func headerError(src []byte) error {
	const fix = "use the serde that matches the topic's producer, such as serde.String or serde.JSON"
	if len(src) > 0 && src[0] != magic {
		return fmt.Errorf("the record is not in Schema Registry framing: it starts with 0x%02x, not the magic byte 0; %s", src[0], fix)
	}
	return fmt.Errorf("the record is truncated or not in Schema Registry framing: it has %d of the header's %d bytes; %s", len(src), headerSize, fix)
}
