package jobs

import (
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
