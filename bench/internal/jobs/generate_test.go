package jobs

import (
	"cmp"
	"slices"
	"testing"
	"time"
)

func TestTheSeedDecidesTheInput(t *testing.T) {
	now := time.Now()
	for _, kind := range []Kind{Windows, Join} {
		of := func(seed uint64) []event { return generate(Spec{Kind: kind, Seed: seed, Events: 500, Keys: 20}, now) }
		if !slices.Equal(of(1), of(1)) || slices.Equal(of(1), of(2)) {
			t.Errorf("%s does not follow its seed", kind)
		}
	}
}

func TestNoTwoClicksAreFurtherApartThanTheSpan(t *testing.T) {
	spec := Spec{Kind: RekeyedWindows, Events: 20_000, Keys: 1000}
	events := generate(spec, time.Now())
	byTime := func(a, b event) int { return cmp.Compare(a.time, b.time) }
	apart := time.Duration(slices.MaxFunc(events, byTime).time-slices.MinFunc(events, byTime).time) * time.Millisecond
	if apart > spec.Span() || apart < spec.Span()-disorder*time.Millisecond {
		t.Errorf("the clicks span %v, and Span says %v", apart, spec.Span())
	}
}

func TestClicksAreOutOfOrderButNeverLate(t *testing.T) {
	now := time.Now()
	var latest, worst int64
	for _, ev := range generate(Spec{Kind: Windows, Events: 20_000, Keys: 1000}, now) {
		latest = max(latest, ev.time)
		worst = max(worst, latest-ev.time)
	}
	if worst == 0 || worst >= disorder || latest > now.UnixMilli() {
		t.Errorf("clicks are up to %d ms behind, and end %d ms from now", worst, latest-now.UnixMilli())
	}
}
