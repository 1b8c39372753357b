package faults

import (
	"reflect"
	"testing"
)

func TestASeedDecidesItsSchedule(t *testing.T) {
	if !reflect.DeepEqual(newSchedule(7, 20).faults, newSchedule(7, 40).faults[:20]) {
		t.Error("a longer schedule of the same seed starts differently")
	}
	if reflect.DeepEqual(newSchedule(7, 20).faults, newSchedule(8, 20).faults) {
		t.Error("two seeds give the same faults")
	}
}

func TestEachDeckHasEveryKindAndKeepsOneToThreeInstances(t *testing.T) {
	for seed := range uint64(500) {
		s := newSchedule(seed, 3*int(kinds))
		instances, seen := s.instances, map[kind]int{}
		for i, f := range s.faults {
			seen[f.kind]++
			if seen[f.kind] != i/int(kinds)+1 {
				t.Fatalf("seed %d: %v comes twice in one deck", seed, f.kind)
			}
			instances += map[kind]int{scaleOut: 1, scaleIn: -1}[f.kind]
			if zombie := f.kind == freeze || f.kind == dropHeartbeats; instances < 1 || instances > maxInstances || zombie && instances == 1 {
				t.Fatalf("seed %d: %d instances after %v", seed, instances, f.kind)
			}
		}
	}
}
