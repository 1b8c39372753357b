//go:build integration

package streams_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/streams"
)

// The embedded broker refuses neither record.
func TestKafkaAnOutputThatBeginsToRefuseStopsTheAppOnlyOnce(t *testing.T) {
	for setting, value := range map[string]string{"message.timestamp.after.max.ms": "1000", "cleanup.policy": "compact"} {
		t.Run(setting, func(t *testing.T) {
			f := setup(t, 1)
			f.CreateTopic(t, "out", 1, anHourAhead)
			f.config.OnFailure.UserError = streams.DeadLetter
			good, bad := datedAt(time.Now()), datedAt(time.Now().Add(30*time.Minute))
			f.send("in", good)
			app := f.start(f.copyDated)
			app.reaches("out", map[string]string{"k": good[2:]})
			f.set("out", setting, value)
			f.produce([]*kgo.Record{{Topic: f.Prefix + "in", Value: []byte(bad[2:])}})
			_ = app.fails("tart again; Config.OnFailure.UserError then applies")

			app = f.start(f.copyDated)
			app.reaches("app-dead-letters", map[string]string{"": bad[2:]})
			app.stop()
			f.wantHistory("out", good)
		})
	}
}
