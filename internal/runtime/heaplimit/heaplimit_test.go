package heaplimit

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func limit() int64 { return debug.SetMemoryLimit(-1) }

func TestBudgetsAddUpAndLeaveNoLimitBehind(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	releaseFirst, releaseSecond := Hold(1000e6), Hold(2000e6)
	if got := limit(); got != 2700e6 {
		t.Errorf("with two apps the limit is %d", got)
	}
	releaseFirst()
	if limit() != 1800e6 {
		t.Errorf("with one app the limit is %d", limit())
	}
	releaseSecond()
	if limit() != math.MaxInt64 {
		t.Errorf("with no app the limit is %d", limit())
	}
}

func TestLimitGivesWayToALargerHeap(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer Hold(32 << 20)()
	live := make([]byte, 100<<20)
	for deadline := time.Now().Add(time.Minute); limit() < 129<<20; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("with 100 MiB live the limit stays at %d", limit())
		}
	}
	runtime.KeepAlive(live)
}

func TestLimitOfTheUsersOwnIsLeftAlone(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off")
	release := Hold(1000e6)
	if got := limit(); got != math.MaxInt64 {
		t.Errorf("with GOMEMLIMIT=off the limit is %d", got)
	}
	release()

	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(123e8))
	Hold(1000e6)()
	if limit() != 123e8 {
		t.Errorf("the program's limit became %d", limit())
	}
}
