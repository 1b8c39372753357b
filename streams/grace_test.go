package streams_test

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
	"github.com/weirstreams/weir/topology/ktable"
)

// topPages writes each minute's pages with their clicks, under the minute since anHourAgo.
func (f *fixture) topPages(grace time.Duration) func(*topology.Builder) {
	return func(b *topology.Builder) {
		byPage := kstream.GroupBy(kstream.From(b, f.topic("in")), "by-page", serde.String(), sameValue)
		clicks := kstream.Count(kstream.WindowBy(byPage, topology.Tumbling(time.Minute), topology.Grace(grace), kstream.FinalResults()), "clicks")
		top := ktable.ToStream(ktable.Top(clicks, "top", 5, cmp.Compare[int64]))
		kstream.To(kstream.Map(top, func(k topology.Windowed[string], rows []topology.Pair[string, int64]) (string, string, error) {
			return fmt.Sprint(k.Start.Sub(anHourAgo).Minutes()), fmt.Sprint(rows), nil
		}), f.topic("out"))
	}
}

// putGraceInDefinition writes the manifest as the first release did, with the grace of "clicks" among its settings.
func (f *fixture) putGraceInDefinition(grace time.Duration) {
	var last *kgo.Record
	for _, r := range f.read(strings.TrimPrefix(f.config.AppID, f.Prefix) + "-meta") {
		if strings.HasPrefix(string(r.Key), "manifest/") {
			last = r
		}
	}
	text := regexp.MustCompile(`,"graces":\{.*?\}\}`).ReplaceAllString(string(last.Value), "")
	if text == string(last.Value) {
		f.t.Fatalf("the manifest has no graces: %s", text)
	}
	text = strings.Replace(text, "every 60000 ms", "every 60000 ms, grace "+strconv.FormatInt(grace.Milliseconds(), 10)+" ms", 1)
	f.produce([]*kgo.Record{{Topic: last.Topic, Key: last.Key, Value: []byte(text)}})
}

func TestKafkaAChangedGraceReopensNoWindowAndLosesNoResult(t *testing.T) {
	f := setup(t, 1)
	f.click(0, "home", 10)
	f.click(0, "home", 70)
	f.click(0, "cart", 140)
	app := f.start(f.topPages(30 * time.Second))
	app.reaches("out", map[string]string{"0": "[{home 1}]"})
	app.until("it has read all", f.drained)
	app.stop()
	f.putGraceInDefinition(30 * time.Second)

	f.click(0, "home", 20) // its window has closed
	f.click(0, "cart", 200)
	f.click(0, "home", 80) // which only the longer grace takes
	app = f.start(f.topPages(time.Hour))
	app.until("it has read all", func() bool { return app.Status().CaughtUp && f.drained() })

	f.config.StateDir = t.TempDir()
	lowered := f.start(f.topPages(0))
	lowered.logs(waitsForRelease)
	app.stop()
	f.click(0, "cart", 250)
	lowered.until("the windows are ranked", func() bool { return len(f.table("out")) == 4 })
	lowered.stop()
	if got, want := f.history("out"), "0=[{home 1}] 1=[{home 2}] 2=[{cart 1}] 3=[{cart 1}]"; got != want {
		t.Errorf("the output is %q, want %q", got, want)
	}
}
