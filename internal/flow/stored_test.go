package flow_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/flow"
	"github.com/weirstreams/weir/internal/flow/flowtest"
)

func TestStoredValueOfANewerFormatIsRefusedByName(t *testing.T) {
	_, _, err := flow.CutStamp([]byte{2, 0})
	flowtest.WantError(t, err, "format 2", "newer release")
}

func TestNoGroupsKeysStartWithThoseOfAnother(t *testing.T) {
	groups := []string{"", "\x00", "\x01", "a", "aa", strings.Repeat("a", 200)}
	for _, a := range groups {
		for _, b := range groups {
			if a != b && bytes.HasPrefix(flow.GroupKey(nil, []byte(a)), flow.GroupKey(nil, []byte(b))) {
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
		flow.AppendStamp(nil, math.MinInt64), append(flow.AppendStamp(nil, 1_700_000_000_000), "value"...),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		time, rest, err := flow.CutStamp(stored)
		if err != nil {
			return
		}
		againTime, againRest, err := flow.CutStamp(append(flow.AppendStamp(nil, time), rest...))
		if err != nil || againTime != time || !bytes.Equal(againRest, rest) || rest == nil {
			t.Fatalf("time %d and %q came back as %d and %q, %v", time, rest, againTime, againRest, err)
		}
	})
}
