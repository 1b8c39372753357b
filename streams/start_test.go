package streams_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/kstream"
)

func (f *fixture) copyingStream(b *topology.Builder) {
	kstream.To(kstream.From(b, f.topic("in")), f.topic("out"))
}

func (f *fixture) commitFor(group string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(f.Prefix+"in", 0, offset, -1)
	f.check(f.Admin.CommitAllOffsets(f.t.Context(), f.Prefix+group, offsets))
}

func TestKafkaANewAppBeginsAtItsStartOnce(t *testing.T) {
	for want, start := range map[string]func(*fixture) streams.Start{
		"a=1 b=2 c=3 d=4 e=5": func(*fixture) streams.Start { return streams.Start{} },
		"d=4 e=5":             func(*fixture) streams.Start { return streams.AtEnd() },
		"c=3 d=4 e=5":         func(*fixture) streams.Start { return streams.AtTime(time.Now().Add(-150 * time.Second)) },
		"b=2 c=3 d=4 e=5": func(f *fixture) streams.Start {
			f.commitFor("kafka-streams", 1)
			return streams.AtGroup(f.Prefix + "kafka-streams")
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := setup(t, 1)
			f.sendAt("in", "a", "1", -300)
			f.sendAt("in", "b", "2", -200)
			f.sendAt("in", "c", "3", -100)
			f.config.Start = start(f)
			for _, record := range []string{"d=4", "e=5"} {
				app := f.start(f.copyingStream)
				app.ready()
				app.stop()
				f.send("in", record)
			}
			f.start(f.copyingStream).until("it has read all", f.drained)
			f.wantHistory("out", want)
		})
	}
}

func TestKafkaATableIsReadWholeWhateverTheStart(t *testing.T) {
	f := setup(t, 1)
	f.CreateTopic(t, "rows", 1)
	f.send("rows", "k=row")
	f.send("in", "k=early")
	f.config.Start = streams.AtEnd()
	app := f.start(f.joiningRows)
	app.ready()
	f.send("in", "k=late")
	app.reaches("out", map[string]string{"k": "late+row"})
	f.wantHistory("out", "k=late+row")
}

func TestKafkaAGroupThatCannotBeGoneOnFromIsRefused(t *testing.T) {
	f := setup(t, 1)
	f.send("in", "a=1", "b=2", "c=3")
	f.config.Start = streams.AtGroup(f.Prefix + "other")
	_ = f.start(f.copyingStream).fails("has no offsets", "correct its name")

	f.commitFor("other", 1)
	f.deleteRecords("in", 2)
	wantIs(t, f.start(f.copyingStream).fails("now starts at 2", "move the group's offset there"), streams.ErrDataLoss)
	f.commitFor("other", 2)
	running := f.start(f.copyingStream)
	running.reaches("out", map[string]string{"c": "3"})

	f.config.AppID, f.config.Start = f.Prefix+"next", streams.AtGroup(f.config.AppID)
	f.config.StateDir = t.TempDir()
	_ = f.start(f.copyingStream).fails("still has members")
}
