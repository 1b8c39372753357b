package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// onDisk returns a store of groups that is read from Pebble, where each save has
// added a row to every group.
func onDisk(t testing.TB, groups, saves int) *Store {
	dir := t.TempDir()
	db := takeOver(must(Open(Options{Dir: dir, Logger: quiet})))
	s := must(db.Store("s", 0))
	for save := range saves {
		for group := range groups {
			s.Put(fmt.Appendf(nil, "%06d/%d", group, save), []byte("v"))
		}
		commit(t, s, int64(save+1))
		check(t, db.Maintain(true))
	}
	check(t, db.Close())
	reopened, s := open(dir, 0)
	t.Cleanup(func() { check(t, reopened.Close()) })
	return s
}

func TestScansOfTheDiskAreRightInAnyOrder(t *testing.T) {
	const groups = 60
	s, random, group := onDisk(t, groups, 3), rand.New(rand.NewPCG(1, 0)), 0
	for step := range 3000 {
		group = (group + groups + []int{0, 1, 1, 1, 2, 5, 9, -1}[random.IntN(8)]) % (groups + 2)
		prefix := fmt.Sprintf("%06d/", group)
		var want []string
		if group < groups {
			want = []string{prefix + "0=v", prefix + "1=v", prefix + "2=v"}
		}
		switch random.IntN(5) {
		case 0:
			if got := must(s.Get([]byte(prefix + "1"))); (got != nil) != (group < groups) {
				t.Fatalf("step %d: group %d has the value %q", step, group, got)
			}
		case 1:
			check(t, s.Scan([]byte(prefix), func(_, _ []byte) error { return ErrStopScan }))
		default:
			if got := scan(t, s, prefix); !slices.Equal(got, want) {
				t.Fatalf("step %d: got %q, want %q", step, got, want)
			}
		}
	}
}

func BenchmarkScansOfTheDiskInOrder(b *testing.B) {
	const groups = 50_000
	s := onDisk(b, groups, 8)
	var prefix []byte
	for i := 0; b.Loop(); i++ {
		prefix = fmt.Appendf(prefix[:0], "%06d/", i%groups)
		check(b, s.Scan(prefix, func(_, _ []byte) error { return nil }))
	}
}
