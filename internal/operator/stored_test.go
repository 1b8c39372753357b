package operator_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/operator"
	"github.com/weirstreams/weir/internal/testing/operatortest"
)

func TestStoredValueOfANewerFormatIsRefusedByName(t *testing.T) {
	_, _, err := operator.CutStamp([]byte{2, 0})
	operatortest.WantError(t, err, "format 2", "newer release")
}

func TestNoGroupsKeysStartWithThoseOfAnother(t *testing.T) {
	groups := []string{"", "\x00", "\x01", "a", "aa", strings.Repeat("a", 200)}
	for _, a := range groups {
		for _, b := range groups {
			if a != b && bytes.HasPrefix(operator.GroupKey(nil, []byte(a)), operator.GroupKey(nil, []byte(b))) {
				t.Errorf("a scan of group %q would find the rows of group %q", b, a)
			}
		}
	}
}

func FuzzCutStamp(f *testing.F) {
	for _, seed := range [][]byte{
		{},
		{0},
		{1},
		{2, 0},
		{1, 0x80},
		append([]byte{1}, bytes.Repeat([]byte{0xff}, 11)...),
		operator.AppendStamp(nil, math.MinInt64), append(operator.AppendStamp(nil, 1_700_000_000_000), "value"...),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		time, rest, err := operator.CutStamp(stored)
		if err != nil {
			return
		}
		againTime, againRest, err := operator.CutStamp(append(operator.AppendStamp(nil, time), rest...))
		if err != nil || againTime != time || !bytes.Equal(againRest, rest) || rest == nil {
			t.Fatalf("time %d and %q came back as %d and %q, %v", time, rest, againTime, againRest, err)
		}
	})
}
