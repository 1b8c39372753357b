package scalar

import (
	"strings"
	"testing"
)

func TestANumberIsExactUpToItsLimit(t *testing.T) {
	for digits, readable := range map[int]bool{longestNumber: true, longestNumber + 1: false} {
		if _, err := (Value{Number, strings.Repeat("7", digits)}).Rat(); (err == nil) != readable {
			t.Errorf("a number of %d digits gives %v", digits, err)
		}
	}
}
