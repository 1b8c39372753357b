package admin

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/weirstreams/weir/internal/task"
)

func placed(first, n int, place func([]byte, int32) int32) keySample {
	s := keySample{partitions: 12}
	for i := range n {
		key := fmt.Appendf(nil, "key-%d", first+i)
		s.keys = append(s.keys, placedKey{string(key), place(key, s.partitions)})
	}
	return s
}

func TestOnlyEnoughKeysProveADifferentPartitioner(t *testing.T) {
	own := func(key []byte, n int32) int32 { return int32(key[len(key)-1]) % n }
	another := func(key []byte, n int32) int32 { return (own(key, n) + 1) % n }
	for name, c := range map[string]struct {
		a, b          keySample
		alike, proven bool
	}{
		"one known":               {placed(0, 50, task.FNV1a.Place), placed(100, 3, task.FNV1a.Place), true, true},
		"two known":               {placed(0, 50, task.Murmur2.Place), placed(100, 5, task.CRC32.Place), false, true},
		"too few":                 {placed(0, 3, task.Murmur2.Place), placed(100, 3, task.CRC32.Place), true, false},
		"the user's, shared keys": {placed(0, 50, own), placed(0, 50, own), true, true},
		"the user's, other keys":  {placed(0, 50, own), placed(100, 50, own), true, false},
		"two of the user's":       {placed(0, 50, own), placed(49, 50, another), false, true},
	} {
		if alike, proven := placedAlike(c.a, c.b); alike != c.alike || proven != c.proven {
			t.Errorf("%s: alike %v, proven %v", name, alike, proven)
		}
	}
}

func TestALongIsNotTakenForASchemaID(t *testing.T) {
	var longs, avro keySample
	for i := range 200 {
		longs.keys = append(longs.keys, placedKey{bytes: string(binary.BigEndian.AppendUint64(nil, uint64(1_700_000_000_000+i)))})
		avro.keys = append(avro.keys, placedKey{bytes: string(binary.AppendVarint([]byte{0, 0, 0, 0, 9}, int64(100_000+i)))})
	}
	if got := longs.schemaIDs(); got != nil {
		t.Errorf("big-endian longs have the ids %v", got)
	}
	if got := avro.schemaIDs(); !slices.Equal(got, []uint32{9}) {
		t.Errorf("Avro longs of 8 bytes have the ids %v", got)
	}
}
