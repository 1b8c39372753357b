package streams_test

import (
	"strings"
	"testing"

	"github.com/weirstreams/weir/serde"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/topology"
	"github.com/weirstreams/weir/topology/ktable"
)

const listsChangelog = "app-lists-changelog"

// listing lists all the values of "in" under the key "all" in "out".
func (f *fixture) listing(b *topology.Builder) {
	all := ktable.GroupBy(ktable.From(b, f.topic("in")), "all", serde.String(), func(_, _ string) (string, bool) { return "all", true })
	writeText(f, ktable.Collect(all, "lists"), "out")
}

// lists starts an instance on a disk, sends a record and waits for a list.
func (f *fixture) lists(dir, record, want string) *run {
	f.t.Helper()
	f.config.StateDir = dir
	f.send("in", record)
	app := f.start(f.listing)
	app.reaches("out", map[string]string{"all": want})
	return app
}

func (f *fixture) rebuilds() int { return strings.Count(f.log.String(), "rebuilding a store") }

func TestKafkaOnlyADiskBehindASpellOfBriefTombstonesIsRebuilt(t *testing.T) {
	f := setup(t, 1)
	behind, current := t.TempDir(), t.TempDir()
	f.lists(behind, "a=1", "[1]").stop()
	app := f.lists(current, "b=2", "[1 2]")
	f.set(listsChangelog, "delete.retention.ms", "3600000")
	app.logs("may have lost deletions")
	app.stop()

	f.lists(current, "c=3", "[1 2 3]").stop()
	if n := f.rebuilds(); n != 0 {
		t.Fatalf("%d stores were rebuilt on the disk that lacked nothing", n)
	}
	f.lists(behind, "d=4", "[1 2 3 4]").stop()
	f.lists(behind, "e=5", "[1 2 3 4 5]").stop()
	if n := f.rebuilds(); n != 1 {
		t.Errorf("%d stores were rebuilt, want the one that was behind, once", n)
	}
}

// A day is all that some clusters give.
func TestKafkaASpellOfBriefTombstonesEndsWhenTheyLastADayAgain(t *testing.T) {
	f := setup(t, 1)
	behind, other := t.TempDir(), t.TempDir()
	f.lists(behind, "a=1", "[1]").stop()
	f.lists(other, "b=2", "[1 2]").stop()
	f.config.Manage = streams.NoTopics
	f.set(listsChangelog, "delete.retention.ms", "0")
	_ = f.start(f.listing).fails("delete.retention.ms=0")
	f.set(listsChangelog, "delete.retention.ms", "86400000")

	f.lists(behind, "c=3", "[1 2 3]").stop()
	f.lists(other, "d=4", "[1 2 3 4]").stop()
	f.lists(behind, "e=5", "[1 2 3 4 5]").stop()
	f.lists(behind, "f=6", "[1 2 3 4 5 6]").stop()
	if n := f.rebuilds(); n != 1 {
		t.Errorf("%d stores were rebuilt, want the one that was behind, once", n)
	}
}
