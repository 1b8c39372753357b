package state

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testLog = Changelog{ID: "log", End: 1 << 40, Tombstones: time.Hour}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(dir string, memory int64) (*DB, *Store) {
	db := must(Open(Options{Dir: dir, Memory: memory, Logger: slog.New(slog.DiscardHandler)}))
	return db, must(db.Store("s", 0))
}

func scan(t testing.TB, s *Store, prefix string) (got []string) {
	t.Helper()
	check(t, s.Scan([]byte(prefix), func(key, value []byte) error {
		got = append(got, string(key)+"="+string(value))
		return nil
	}))
	return got
}

func TestStoreBehavesLikeAMapWithTransactions(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			dir, memory := t.TempDir(), []int64{2 << 10, 16 << 10, 1 << 20}[seed%3]
			db, s := open(dir, memory)
			defer func() { check(t, db.Close()) }()
			must(s.Resume(testLog))

			now, committed := map[string]string{}, map[string]string{}
			var sealed map[string]string
			var inFlight *Changes
			var offset int64
			key := func() string {
				return strings.Repeat("k", 130*random.IntN(2)) + fmt.Sprintf("%c%d", "ab\x00\xff"[random.IntN(4)], random.IntN(30))
			}
			for step := range 3000 {
				switch k, op := key(), random.IntN(1000); {
				case op < 400:
					now[k] = strings.Repeat(fmt.Sprint(step), random.IntN(3)*random.IntN(30))
					s.Put([]byte(k), []byte(now[k]))
				case op < 550:
					delete(now, k)
					s.Put([]byte(k), nil)
				case op < 800:
					got := must(s.Get([]byte(k)))
					if want, ok := now[k]; ok != (got != nil) || string(got) != want {
						t.Fatalf("step %d: Get(%q) = %q, want %q, %v", step, k, got, want, ok)
					}
				case op < 880:
					prefix := k[:random.IntN(len(k)+1)]
					var want []string
					for _, k := range slices.Sorted(maps.Keys(now)) {
						if strings.HasPrefix(k, prefix) {
							want = append(want, k+"="+now[k])
						}
					}
					if got := scan(t, s, prefix); !slices.Equal(got, want) {
						t.Fatalf("step %d: Scan(%q) = %q, want %q", step, prefix, got, want)
					}
				case op < 985 && inFlight == nil:
					inFlight, sealed = s.Seal(), maps.Clone(now)
				case op < 985:
					for k, v := range inFlight.All() {
						if committed[string(k)] = string(v); v == nil {
							delete(committed, string(k))
						}
					}
					if !maps.Equal(committed, sealed) {
						t.Fatalf("step %d: the changes replay to %q, want %q", step, committed, sealed)
					}
					offset += int64(inFlight.Len())
					check(t, inFlight.Commit(offset))
					inFlight = nil
				case op < 989:
					check(t, db.tend(true))
				case op < 998:
					s.Abort()
					now, inFlight = maps.Clone(committed), nil
				default:
					check(t, db.Close())
					db, s = open(dir, memory)
					now, inFlight = maps.Clone(committed), nil
					if got := must(s.Resume(testLog)); got != offset {
						t.Fatalf("step %d: resumed at %d, want %d", step, got, offset)
					}
				}
			}
		})
	}
}

func TestStateMayBeFarLargerThanMemory(t *testing.T) {
	const memory, count = 256 << 10, 40_000
	db, s := open(t.TempDir(), memory)
	defer func() { check(t, db.Close()) }()
	value := bytes.Repeat([]byte("v"), 200)
	for i := range count {
		s.Put(fmt.Append(nil, i*7919%count), value)
		if i%400 == 399 {
			check(t, s.Seal().Commit(int64(i)))
			if held := db.saved.Load() + db.unsaved.Load(); held > 3*memory {
				t.Fatalf("%d bytes of rows in memory, with %d allowed", held, memory)
			}
		}
	}
	if got := len(scan(t, s, "")); got != count {
		t.Fatalf("%d rows, want %d", got, count)
	}
}

func TestStoresDoNotSeeEachOther(t *testing.T) {
	dir := t.TempDir()
	places := []struct {
		name      string
		partition int32
	}{{"a", 0}, {"a", 1}, {"a\x00", 0}, {"ab", 0}, {"a", 256}}
	db, _ := open(dir, 0)
	for i, p := range places {
		s := must(db.Store(p.name, p.partition))
		s.Put([]byte("k"), fmt.Append(nil, i))
		check(t, s.Seal().Commit(1))
	}
	check(t, db.Close())
	db, _ = open(dir, 0)
	defer func() { check(t, db.Close()) }()
	for i, p := range places {
		if got := scan(t, must(db.Store(p.name, p.partition)), ""); !slices.Equal(got, []string{fmt.Sprint("k=", i)}) {
			t.Errorf("store %+v holds %q", p, got)
		}
	}
}

func BenchmarkGetPutCommit(b *testing.B) {
	db, s := open(b.TempDir(), 0)
	var key []byte
	value := make([]byte, 70)
	for i := 0; b.Loop(); i++ {
		key = fmt.Appendf(key[:0], "child-%d", i*7919%1_000_000)
		must(s.Get(key))
		s.Put(key, value)
		if i%50_000 == 49_999 {
			check(b, s.Seal().Commit(int64(i)))
		}
	}
	check(b, db.Close())
}
