package streams

import "time"

// A Histogram counts durations.
type Histogram struct {
	Count   int64    `json:"count"`
	Seconds float64  `json:"seconds"` // their sum
	Buckets []Bucket `json:"buckets"` // by rising bound; Count includes those above the last
}

// A Bucket counts all the durations up to its bound, so also those of the buckets before it.
type Bucket struct {
	Seconds float64 `json:"seconds"`
	Count   int64   `json:"count"`
}

var bucketBounds = [...]time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 5 * time.Minute, time.Hour,
}

// durations is a Histogram in the making.
type durations struct {
	counts  [len(bucketBounds) + 1]int64
	seconds float64
	last    int // the bucket of the last one, and so most likely of the next
}

func (h *durations) add(d time.Duration) {
	for h.last > 0 && d <= bucketBounds[h.last-1] {
		h.last--
	}
	for h.last < len(bucketBounds) && d > bucketBounds[h.last] {
		h.last++
	}
	h.counts[h.last]++
	h.seconds += float64(d) / float64(time.Second)
}

func (h *durations) histogram() Histogram {
	out := Histogram{Seconds: h.seconds, Buckets: make([]Bucket, len(bucketBounds))}
	for i, count := range h.counts {
		out.Count += count
		if i < len(bucketBounds) {
			out.Buckets[i] = Bucket{bucketBounds[i].Seconds(), out.Count}
		}
	}
	return out
}
