package state

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func FuzzSplitPrefix(f *testing.F) {
	f.Add(append(prefixOf("totals", 3), tagRow, 'k'))
	f.Add(prefixOf(strings.Repeat("n", 200), 0)[:203])
	f.Add(bytes.Repeat([]byte{0xff}, 12))
	f.Add([]byte("\x80\x000000"))
	f.Fuzz(func(t *testing.T, key []byte) {
		name, partition, ok := splitPrefix(key)
		// Holdings seeks past a store by this prefix, and would never get past any other.
		if ok && !bytes.HasPrefix(key, prefixOf(name, partition)) {
			t.Fatalf("%q is taken for a key of store %q partition %d", key, name, partition)
		}
	})
}

func FuzzHeadOfChunks(f *testing.F) {
	value := []byte("onetwo")
	head := binary.BigEndian.AppendUint32([]byte{own, chunkFormat}, crc32.ChecksumIEEE(value))
	f.Add(binary.AppendUvarint(slices.Clip(head), 6), value[:3], value[3:])
	f.Add(binary.AppendUvarint(slices.Clip(head), 6), value[:3], []byte{})
	f.Add(binary.AppendUvarint(slices.Clip(head), largestValue), value[:3], value[3:])
	f.Fuzz(func(t *testing.T, head, first, second []byte) {
		if len(head) > 1 && head[1] > chunkFormat {
			t.Skip("a newer format ends the DB's work")
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, err := new(Store).gather([]byte("k"), head, func(key []byte) ([]byte, error) {
			return [][]byte{first, second, nil}[key[len(key)-1]], nil
		})
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err != nil || taken > 16<<20 {
			t.Fatalf("it took %d bytes, and gave %v", taken, err)
		}
		if got != nil && (!bytes.HasPrefix(slices.Concat(first, second), got) || crc32.ChecksumIEEE(got) != binary.BigEndian.Uint32(head[2:])) {
			t.Fatalf("%q is not what the head stands for", got)
		}
	})
}

// A line is a changelog's record, "key=value" or a deletion. An empty one ends a fetch.
func FuzzRestoreKeepsTheLastOfEachKey(f *testing.F) {
	f.Add("a=1\nb=2\n\nb\na=\nc=3")
	f.Add("b=1\na=2\na=3\n\n\na\n\na=4")
	f.Fuzz(func(t *testing.T, records string) {
		if strings.Contains(records, "\xff") {
			t.Skip("such keys and values are the store's own")
		}
		db, s := open("", 0)
		defer func() { check(t, db.Close()) }()
		want := map[string]string{}
		for i, fetch := range strings.Split(records, "\n\n") {
			check(t, s.Restore(func(yield func(key, value []byte) bool) {
				for line := range strings.SplitSeq(fetch, "\n") {
					key, value, put := strings.Cut(line, "=")
					delete(want, key)
					if put {
						want[key] = value
						yield([]byte(key), []byte(value))
					} else {
						yield([]byte(key), nil)
					}
				}
			}, int64(i+1)))
		}
		var keys []string
		check(t, s.Scan(nil, func(key, value []byte) error {
			keys = append(keys, string(key))
			if want[string(key)] != string(value) {
				t.Errorf("key %q has %q, want %q", key, value, want[string(key)])
			}
			return nil
		}))
		if !slices.Equal(keys, slices.Sorted(maps.Keys(want))) {
			t.Errorf("the keys are %q, want those of %q", keys, want)
		}
	})
}
