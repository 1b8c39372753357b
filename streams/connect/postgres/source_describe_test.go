package postgres

import (
	"testing"
	"time"

	"github.com/weirstreams/weir/streams/connect"
)

func TestATableIsDescribedAsFollowingOnlyWhileALiveSessionSaysSo(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		checkpoint
		progress
		want connect.State
	}{
		"running":            {checkpoint{Mode: Stream, Time: now.Add(-15 * time.Second)}, progress{Following: true}, connect.Following},
		"killed":             {checkpoint{Mode: Stream, Time: now.Add(-31 * time.Second)}, progress{Following: true}, "stopped"},
		"ended":              {checkpoint{Mode: Poll, Time: now, ended: true}, progress{Following: true}, "stopped"},
		"reset":              {checkpoint{Time: now}, progress{Following: true}, "stopped"},
		"asked to reload":    {checkpoint{Mode: Stream, Time: now, requests: map[string]string{"t": "1"}}, progress{Following: true}, connect.Reloading},
		"not yet checked":    {checkpoint{Mode: Stream, Time: now}, progress{}, connect.Starting},
		"an earlier release": {checkpoint{Mode: Stream}, progress{}, connect.Starting},
	} {
		test.Loaded = true
		test.Tables = map[string]*progress{"t": &test.progress}
		if got := test.describe("t").State; got != test.want {
			t.Errorf("%s: it is %s, want %s", name, got, test.want)
		}
	}
}
