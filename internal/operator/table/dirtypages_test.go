package table

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/weirstreams/weir/state"
)

func scratchStore(t testing.TB) *state.Store {
	t.Helper()
	db, err := state.Open(state.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	store, err := db.Store("s", 0)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// commitStore returns the number of changelog records.
func commitStore(t testing.TB, store *state.Store) int {
	t.Helper()
	changes, err := store.Seal(math.MaxInt)
	if err == nil && changes != nil {
		err = changes.Commit(1)
	}
	if err != nil {
		t.Fatal(err)
	} else if changes == nil {
		return 0
	}
	return changes.Len()
}

func (t *dirtyKeys) all() map[string]mark {
	all := map[string]mark{}
	for i := range t.offsets {
		if id, e := t.at(i); e.has(flagMarked) {
			all[string(id)] = e.mark()
		}
	}
	return all
}

func TestPagesListExactlyTheMarkedKeys(t *testing.T) {
	for seed := range uint64(30) {
		random, store := rand.New(rand.NewPCG(seed, 0)), scratchStore(t)
		var table dirtyKeys
		var pages dirtyPages
		want, keys, padding := map[string]mark{}, 1+random.IntN(40), strings.Repeat("x", int(seed%2)*pageSize/5)
		for range 600 {
			id := []byte(fmt.Sprint(random.IntN(keys), padding))
			switch step := random.IntN(20); {
			case step < 8:
				m := mark{time: random.Int64N(3) - 1, existed: random.IntN(2) == 0, reported: random.IntN(2) == 0}
				table.set(id, table.find(id), m)
				want[string(id)] = m
			case step < 14:
				if head := table.head(); head != nil && step < 12 {
					id = head
				}
				wanted, marked := want[string(id)]
				if got, ok := table.take(id); ok != marked || got != wanted {
					t.Fatalf("seed %d: took %v %t, want %v %t", seed, got, ok, wanted, marked)
				}
				delete(want, string(id))
			case step == 14:
				table.beginRound()
			default:
				pages.record(store, &table)
				commitStore(t, store)
				var read dirtyKeys
				var readPages dirtyPages
				if err := readPages.load(store, &read); err != nil || !maps.Equal(read.all(), want) || read.marked != len(want) {
					t.Fatalf("seed %d: the pages list %d keys, want %d, or other marks; error %v", seed, read.marked, len(want), err)
				}
				if len(want) == 0 && readPages.next > 0 {
					t.Fatalf("seed %d: pages are left with no dirty key", seed)
				}
				if step == 19 { // a restart
					table, pages = read, readPages
				}
			}
		}
	}
}

func TestDirtyKeysCostFewChangelogRecords(t *testing.T) {
	store := scratchStore(t)
	var table dirtyKeys
	var pages dirtyPages
	markAll := func() int {
		for i := range 10_000 {
			id := fmt.Appendf(nil, "parent-%d", i)
			table.set(id, table.find(id), mark{existed: true})
		}
		pages.record(store, &table)
		return commitStore(t, store)
	}
	if records := markAll(); records == 0 || records > 10 {
		t.Errorf("10,000 dirty keys took %d records", records)
	}
	if records := markAll(); records != 0 {
		t.Errorf("keys that were dirty already took %d records", records)
	}
}

func TestOutdatedPagesAreReplacedAFewAtATime(t *testing.T) {
	const keys, perCommit = 50_000, 2000
	store := scratchStore(t)
	var table dirtyKeys
	var pages dirtyPages
	for i := range 10 * keys {
		id := fmt.Appendf(nil, "parent-%d", i%keys)
		table.set(id, table.find(id), mark{time: int64(i)})
		if i%perCommit < perCommit-1 {
			continue
		}
		before := pages.next
		pages.record(store, &table)
		commitStore(t, store)
		if pages.next-before > 6 || pages.next-pages.first > 200 {
			t.Fatalf("after %d changes a commit wrote %d pages, and there are %d", i, pages.next-before, pages.next-pages.first)
		}
		if i%(3*keys) == 3*keys-1 { // a restart
			table, pages = dirtyKeys{}, dirtyPages{}
			if err := pages.load(store, &table); err != nil || table.marked != keys {
				t.Fatalf("%d keys are listed; error %v", table.marked, err)
			}
		}
	}
}

func TestFlushedKeysGiveBackTheirMemoryWithinARound(t *testing.T) {
	var table dirtyKeys
	for i := range 10_000 {
		table.set(fmt.Appendf(nil, "%05d", i), nil, mark{})
	}
	table.beginRound()
	full := table.size()
	for range 8000 {
		table.take(table.head())
	}
	new(dirtyPages).record(scratchStore(t), &table)
	if table.size() > full/4 || string(table.head()) != "08000" {
		t.Errorf("a fifth of the keys take %d of %d bytes, and the round goes on at %q", table.size(), full, table.head())
	}
}

// BenchmarkDirtyKeys marks 100,000 keys at random, and flushes an eighth as many at each commit.
func BenchmarkDirtyKeys(b *testing.B) {
	const perCommit = 20_000
	random, store := rand.New(rand.NewPCG(1, 0)), scratchStore(b)
	var table dirtyKeys
	var pages dirtyPages
	var id []byte
	for i := 1; b.Loop(); i++ {
		id = strconv.AppendInt(append(id[:0], "parent-"...), random.Int64N(100_000), 10)
		table.set(id, table.find(id), mark{existed: true})
		if i%perCommit > 0 {
			continue
		}
		for range perCommit / 8 {
			if table.head() == nil {
				table.beginRound()
			}
			table.take(table.head())
		}
		pages.record(store, &table)
		commitStore(b, store)
	}
}

func FuzzPageOfDirtyKeys(f *testing.F) {
	const page = "\x01\x00" + "\x02a\x05\x00\x00\x01\x8b\xcf\xe5h\x02" + "\x01\x04\x00\x00\x00\x00\x00\x00\x00\x03" + "\x02a\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	for end := range len(page) + 1 {
		f.Add([]byte(page[:end]))
	}
	store := scratchStore(f)
	marked := func(t *dirtyKeys) map[string]mark {
		all := map[string]mark{}
		for i := range t.offsets {
			if id, e := t.at(i); e.has(flagMarked) {
				all[string(id)] = e.mark()
			}
		}
		return all
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		var first, second dirtyKeys
		if new(dirtyPages).read(make([]byte, 8), page, &first) != nil {
			return
		}
		store.Abort()
		want := marked(&first)
		if first.marked != len(want) {
			t.Fatalf("%d keys are counted, and %d marked", first.marked, len(want))
		}
		new(dirtyPages).record(store, &first)
		if err := new(dirtyPages).load(store, &second); err != nil || !maps.Equal(marked(&second), want) {
			t.Fatalf("%v came back as %v, %v", want, marked(&second), err)
		}
	})
}
