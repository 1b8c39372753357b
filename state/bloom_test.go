package state

import (
	"fmt"
	"testing"
)

func TestFilterKnowsEveryKeyAfterTheRowsHaveLeftMemory(t *testing.T) {
	const rows, batch = 20_000, 500
	for _, c := range []struct {
		name   string
		memory int64
		kept   bool
	}{{"with room for it", 1 << 20, true}, {"until it outgrows its room", 100 << 10, false}} {
		t.Run(c.name, func(t *testing.T) {
			db := takeOver(must(Open(Options{Memory: c.memory, Logger: quiet})))
			defer func() { check(t, db.Close()) }()
			s := must(db.Store("s", 0))
			for i := range rows {
				key := fmt.Append(nil, "key-", i)
				if value := must(s.Get(key)); value != nil {
					t.Fatalf("%s has a value before it is written", key)
				}
				s.Put(key, fmt.Appendf(nil, "%60d", i))
				if i%batch == batch-1 {
					commit(t, s, int64(i))
					check(t, db.Maintain(true))
				}
			}
			if s.layers.Load().whole || (s.keys.stages != nil) != c.kept {
				t.Fatalf("all rows in memory: %t; stages of the filter: %d", s.layers.Load().whole, len(s.keys.stages))
			}
			for i := range rows {
				if got := must(s.Get(fmt.Append(nil, "key-", i))); string(got) != fmt.Sprintf("%60d", i) {
					t.Fatalf("key %d has %q", i, got)
				}
			}

			check(t, s.Restore(changelog{{[]byte("restored"), []byte("v")}}.records(), rows+1))
			if got := must(s.Get([]byte("restored"))); string(got) != "v" {
				t.Errorf("a restored key has %q", got)
			}
			check(t, db.Remove("s", 0))
			if taken := db.filters.Load(); taken != 0 {
				t.Errorf("with no filter left, they take %d bytes", taken)
			}
		})
	}
}
