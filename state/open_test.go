package state

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestRollbackLeavesWhatAMapHeldAtTheSavepoint(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		db, s := open("", 0)
		want, saved := map[string]string{}, []map[string]string{}
		for step := range 300 {
			key := fmt.Sprint(random.IntN(12))
			switch op := random.IntN(12); {
			case op < 3:
				want[key] = fmt.Sprint(step)
				s.Put([]byte(key), []byte(want[key]))
			case op < 5:
				delete(want, key)
				s.Put([]byte(key), nil)
			case op == 5:
				s.Savepoint()
				saved = append(saved, maps.Clone(want))
			case op < 8 && len(saved) > 0:
				if op == 6 {
					s.Rollback()
					want = saved[len(saved)-1]
				}
				s.Release()
				saved = saved[:len(saved)-1]
			case op == 8:
				got := map[string]string{}
				check(t, s.Scan(nil, func(key, value []byte) error {
					got[string(key)] = string(value)
					return nil
				}))
				if !maps.Equal(got, want) {
					t.Fatalf("seed %d, step %d: a scan gives %v, want %v", seed, step, got, want)
				}
			case op == 9:
				s.keys.forget() // so that the filter is made anew under savepoints too
			default:
				if got := string(must(s.Get([]byte(key)))); got != want[key] {
					t.Fatalf("seed %d, step %d: key %s has %q, want %q", seed, step, key, got, want[key])
				}
			}
		}
		check(t, db.Close())
	}
}

func TestAWriteThatWasRolledBackReachesNoChangelogAndFailsNoSeal(t *testing.T) {
	db, s := open("", 0)
	defer func() { check(t, db.Close()) }()
	s.Savepoint()
	s.Put([]byte("k"), []byte("v"))
	s.Put([]byte{own}, []byte("refused"))
	s.Rollback()
	s.Release()
	if changes := must(s.Seal(math.MaxInt)); changes != nil {
		t.Errorf("the seal has %d records", changes.Len())
	}
}

func TestASavepointBlocksASealAndEndsWithAnAbort(t *testing.T) {
	db, s := open("", 0)
	defer db.Close()
	s.Savepoint()
	s.Put([]byte("k"), []byte("v"))
	if _, err := s.Seal(1 << 20); err == nil || !strings.Contains(err.Error(), "Release") {
		t.Errorf("a seal within a savepoint gives %v", err)
	}
	s.Abort()
	s.Rollback()
	s.Release()
	if changes, err := s.Seal(1 << 20); changes != nil || err != nil {
		t.Errorf("after the abort it seals %v, %v", changes, err)
	}
}
