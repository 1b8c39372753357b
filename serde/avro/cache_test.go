package avro

import "testing"

func TestCacheStaysBoundedAndKeepsTheNewest(t *testing.T) {
	var c cache[int, int]
	for i := range 2*cacheLimit + 1 {
		noError(t, errOf(c.load(i, func() (int, error) { return -i, nil })))
		if v, ok := c.get(i); !ok || v != -i {
			t.Fatalf("get(%d) = %d, %t", i, v, ok)
		}
		if n := len(*c.entries.Load()); n > cacheLimit {
			t.Fatalf("%d entries", n)
		}
	}
}
