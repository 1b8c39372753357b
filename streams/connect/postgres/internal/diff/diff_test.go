package diff

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDifferenceIsThatOfTwoMaps(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := New(random.Int64N(5 * recordsPerBucket))
		d.topic.blockSize, d.table.blockSize, d.changed.blockSize = 1+random.IntN(300), 1+random.IntN(300), 1+random.IntN(30)
		d.table.count = rowsPerBitmap - 50 // so that the rows lie in two bitmaps
		first := d.table.count
		values := []Digest{Tombstone, Unknown, Sum([]byte("a")), Sum([]byte("b"))}

		topic := map[string]Digest{}
		for range 1000 {
			partition, key, value := random.Int32N(2), strings.Repeat("k", random.IntN(200)), values[random.IntN(4)]
			topic[fmt.Sprint(partition, " ", key)] = value
			check(t, d.AddRecord(partition, []byte(key), value))
		}
		var want []bool
		values[0] = Disregarded
		for _, n := range random.Perm(300)[:150] {
			partition, key, value := int32(n%2), strings.Repeat("k", n), values[random.IntN(4)]
			place := fmt.Sprint(partition, " ", key)
			want = append(want, value == Unknown || value != Disregarded && value != topic[place])
			delete(topic, place)
			check(t, d.AddRow(partition, []byte(key), value))
		}
		maps.DeleteFunc(topic, func(_ string, value Digest) bool { return value == Tombstone })

		changed, err := d.Compare(t.Context(), func(partition int32, key []byte) error {
			place := fmt.Sprint(partition, " ", string(key))
			if _, live := topic[place]; !live {
				t.Errorf("seed %d: %q is taken for gone", seed, place)
			}
			delete(topic, place)
			return nil
		})
		check(t, err)
		for i := range want {
			got, err := d.Changed(first + int64(i))
			check(t, err)
			if got != want[i] {
				t.Errorf("seed %d: row %d has changed is %v", seed, i, got)
			} else if got {
				changed--
			}
		}
		if len(topic) > 0 || changed != 0 {
			t.Errorf("seed %d: %d keys are not found gone, and the count is off by %d", seed, len(topic), changed)
		}
		d.Close()
	}
}

func TestMemoryDoesNotGrowWithTheKeysAndNoFileIsLeft(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const keys = 300_000 // of 200 bytes, on each side
	d := New(keys)
	defer d.Close()
	key := make([]byte, 200)
	for i := range keys {
		copy(key, fmt.Sprint(i, " "))
		check(t, d.AddRecord(0, key, Unknown))
		key[199] ^= 1
		check(t, d.AddRow(0, key, Unknown))
		key[199] ^= 1
	}
	var gone int
	var memory runtime.MemStats
	changed, err := d.Compare(t.Context(), func(int32, []byte) error {
		gone++
		if gone == 1 {
			runtime.GC()
			runtime.ReadMemStats(&memory)
		}
		return nil
	})
	files, _ := os.ReadDir(dir)
	if err != nil || changed != keys || gone != keys || memory.HeapAlloc > 32<<20 || len(files) > 0 && runtime.GOOS != "windows" {
		t.Errorf("%d changed and %d gone, in %d MiB and with the files %v: %v", changed, gone, memory.HeapAlloc>>20, files, err)
	}
}

func TestADirectoryThatCannotBeWrittenIsNamedWithItsFix(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	d := New(1)
	defer d.Close()
	if err := d.AddRecord(0, make([]byte, bufferBytes), Unknown); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("it gives %v", err)
	}
}
