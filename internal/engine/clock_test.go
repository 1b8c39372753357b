package engine

import (
	"testing"
	"time"
)

func clockedTask(t *testing.T, rules ClockRules) (*Task, *Clock) {
	task, err := NewTask(&Sub{Inputs: []Input{{Topic: "in"}}, Wire: func(*Task) error { return nil }}, 0, Env{}, Checkpoint{})
	if err != nil {
		t.Fatal(err)
	}
	return task, task.Clock("step", rules)
}

func wantTime(t *testing.T, c *Clock, want int64) {
	t.Helper()
	if c.Now() != want {
		t.Fatalf("the clock says %d, want %d", c.Now(), want)
	}
}

func TestOneRecordMovesAClockNoFurtherThanItsLongestJump(t *testing.T) {
	_, c := clockedTask(t, ClockRules{MaxJump: 10})
	for _, step := range [][2]int64{{100, 100}, {105, 105}, {Never, 115}, {90, 115}, {120, 120}} {
		c.Observe(step[0])
		wantTime(t, c, step[1])
	}
}

func TestAClockFollowsTheWallOnlyWhileItsTaskIsIdle(t *testing.T) {
	task, c := clockedTask(t, ClockRules{IdleAfter: 1000})
	task.Tick(time.UnixMilli(5000))
	c.Observe(7)
	for _, step := range [][2]int64{{5999, 7}, {6000, 1007}, {6500, 1507}} {
		task.Tick(time.UnixMilli(step[0]))
		wantTime(t, c, step[1])
	}
	task.Feed(0, nil, true)
	task.Tick(time.UnixMilli(20_000))
	wantTime(t, c, 1507)
}

func TestSumsOfTimesDoNotWrapAround(t *testing.T) {
	for _, c := range [][3]int64{{5, -7, -2}, {NoTime, 5, NoTime}, {Never, -5, Never}, {Never - 1, 5, Never}, {NoTime + 1, -5, NoTime}} {
		if got := Plus(c[0], c[1]); got != c[2] {
			t.Errorf("%d + %d is %d, want %d", c[0], c[1], got, c[2])
		}
	}
}
