package streams

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestABucketCountsAllThatIsWithinItsBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h durations
	var all []time.Duration
	for range 1000 {
		d := bucketBounds[random.IntN(len(bucketBounds))] + time.Duration(random.IntN(3)-1)
		h.add(d)
		all = append(all, d)
	}
	got := h.histogram()
	for i, bound := range bucketBounds {
		want := Bucket{Seconds: bound.Seconds()}
		for _, d := range all {
			if d <= bound {
				want.Count++
			}
		}
		if got.Buckets[i] != want || got.Count != 1000 {
			t.Errorf("got %+v of %d, want %+v of 1000", got.Buckets[i], got.Count, want)
		}
	}
}
