package registry

import "testing"

func TestCacheStaysBoundedAndKeepsTheNewest(t *testing.T) {
	var c Cache[int, int]
	for i := range 2*cacheLimit + 1 {
		if _, err := c.Load(i, func() (int, error) { return -i, nil }); err != nil {
			t.Fatal(err)
		}
		if v, ok := c.Get(i); !ok || v != -i {
			t.Fatalf("get(%d) = %d, %t", i, v, ok)
		}
		if n := len(*c.entries.Load()); n > cacheLimit {
			t.Fatalf("%d entries", n)
		}
	}
}
