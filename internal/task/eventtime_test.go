package task

import "testing"

func TestSumsOfTimesDoNotWrapAround(t *testing.T) {
	for _, c := range [][3]int64{{5, -7, -2}, {NoTime, 5, NoTime}, {Never, -5, Never}, {Never - 1, 5, Never}, {NoTime + 1, -5, NoTime}} {
		if got := Plus(c[0], c[1]); got != c[2] {
			t.Errorf("%d + %d is %d, want %d", c[0], c[1], got, c[2])
		}
	}
}
