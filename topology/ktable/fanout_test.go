package ktable_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/operatortest"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

// startReferrers gives each of some right rows, with the value 0, that many referrers.
func startReferrers(t *testing.T, b *topology.Builder, each int, rights ...string) (r *relay, answerer *operatortest.Task) {
	r = startRelay(t, b)
	var rows []string
	for _, right := range rights {
		r.send("parents", right+"=0")
		for i := range each {
			rows = append(rows, fmt.Sprintf("%s%04d=%[1]s", right, i))
		}
	}
	r.send("children", rows...)
	r.pass(rightRows, leftRows, subscriptions, answers)
	operatortest.WantEqual(t, len(r.written()), len(rows))
	return r, r.feed(rightRows, nil)
}

func TestChangesOfARightRowMergeUnderBackpressure(t *testing.T) {
	r, answerer := startReferrers(t, innerReferring(), 1, "P", "Q")
	r.backpressure.Store(true)
	for change := range 10 {
		r.send("parents", fmt.Sprint("P=", change), "Q=∅")
		r.pass(rightRows)
		answerer.Restart()
	}
	operatortest.WantEqual(t, len(r.waiting[answers]), 0)
	if pending := answerer.Pending().Keys; pending < 2 || pending > 4 {
		t.Fatalf("%d keys are pending, for two rows", pending)
	}

	r.backpressure.Store(false)
	r.pass(rightRows, answers)
	operatortest.WantEqual(t, r.written(), []string{"P0000=P+9", "Q0000=∅"})
	operatortest.WantEqual(t, answerer.Pending().Keys, 0)
}

func TestBackpressureMergesNoChangesThatALaterStepNeeds(t *testing.T) {
	b := topology.New()
	ktable.To(ktable.ForeignKeyJoin(ktable.From(b, children), ktable.From(b, parents), "fk", parentOf, operatortest.Concat), joined, ktable.EveryUpdate())
	r, _ := startReferrers(t, b, 1, "P")
	r.backpressure.Store(true)
	r.send("parents", "P=1", "P=2")
	r.pass(rightRows)
	operatortest.WantEqual(t, len(r.waiting[answers]), 0)
	r.backpressure.Store(false)
	r.pass(rightRows, answers)
	operatortest.WantEqual(t, r.written(), []string{"P0000=P+1", "P0000=P+2"})
}

// Every row changes between any two batches of answers, so none is ever told to all at one value.
func TestNoLeftStateStarvesWhileItsRowKeepsChanging(t *testing.T) {
	const each, changes = 600, 60
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, answerer := startReferrers(t, innerReferring(), each, "P", "Q", "R")
		seen := map[string]int{}
		read := func() {
			r.pass(answers)
			for _, row := range r.written() {
				key, value, _ := strings.Cut(row, "=")
				var change int
				_, err := fmt.Sscanf(value[2:], "%d", &change)
				operatortest.Must(t, err)
				seen[key] = change
			}
		}
		for change := 1; change <= changes; change++ {
			r.backpressure.Store(true)
			r.send("parents", fmt.Sprint("P=", change), fmt.Sprint("Q=", change), fmt.Sprint("R=", change))
			r.pass(rightRows)
			r.backpressure.Store(false)
			if random.IntN(4) == 0 {
				answerer.Restart()
			}
			r.commit(answerer, operatortest.Budget(2+random.IntN(2)))
			read()
			if pending := answerer.Pending().Keys; pending > 6 {
				t.Fatalf("seed %d: %d keys are pending, for three rows", seed, pending)
			}
		}
		wantAtLeast := func(least int) {
			operatortest.WantEqual(t, len(seen), 3*each)
			for key, change := range seen {
				if change < least {
					t.Fatalf("seed %d: %s has change %d of %d", seed, key, change, changes)
				}
			}
		}
		wantAtLeast(changes / 2)
		r.commit(answerer, operatortest.Unlimited)
		read()
		wantAtLeast(changes)
	}
}
