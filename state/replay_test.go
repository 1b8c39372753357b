package state

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRestoreGivesTheSameRowsWhereverCommitsAndFetchesEnd(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		db, s := open("", 0)
		var log changelog
		for range 8 {
			for range 1 << (3 * random.IntN(6)) {
				key := fmt.Append(nil, random.IntN(10_000))
				s.Put(key, [][]byte{nil, {}, fmt.Append(nil, len(log))}[random.IntN(3)])
			}
			log.add(t, must(s.Seal(math.MaxInt)))
		}
		restored := must(db.Store("restored", 0))
		for must(restored.Resume(testLog)) < int64(len(log)) {
			log.replay(t, restored, 1+random.IntN(20_000))
		}
		if !slices.Equal(scan(t, restored, ""), listed(log.table(), "")) {
			t.Errorf("seed %d: the store differs from its changelog", seed)
		}
		check(t, db.Close())
	}
}

// BenchmarkRestore replays 500,000 rows that came in commits of some size, a
// fetch at a time, and saves them.
func BenchmarkRestore(b *testing.B) {
	const rows, fetch = 500_000, 25_000
	for _, commit := range []int{100, 60_000} {
		b.Run(fmt.Sprint("commits of ", commit), func(b *testing.B) {
			db, s := open("", 0)
			var log changelog
			for i := range rows {
				s.Put(fmt.Appendf(nil, "r\x0eparent-%07d/child-%07d", i*7919%50_000, i), make([]byte, 70))
				if (i+1)%commit == 0 || i+1 == rows {
					log.add(b, must(s.Seal(math.MaxInt)))
				}
			}
			check(b, db.Close())
			for b.Loop() {
				db, s := open(b.TempDir(), 0)
				for range rows / fetch {
					log.replay(b, s, fetch)
				}
				check(b, db.Close())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
