package streams_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
)

// manyValues are enough to give the store a table of many blocks.
const manyValues = 5000

// countAll sends each of many values once more, and returns the counts that are
// right once that has been done so many times.
func (f *fixture) countAll(times int) map[string]string {
	counts := map[string]string{}
	var records []string
	for i := range manyValues {
		value := fmt.Sprint(uint64(i) * 0x9e3779b97f4a7c15)
		records, counts[value] = append(records, "k="+value), fmt.Sprint(times)
	}
	f.send("in", records...)
	return counts
}

// countedMany leaves a stopped app that has counted each of many values once.
func countedMany(t *testing.T) *fixture {
	f := setup(t, 1)
	app := f.start(f.counting)
	app.reaches("out", f.countAll(1))
	app.stop()
	return f
}

func (f *fixture) stateDir() string { return filepath.Join(f.config.StateDir, f.config.AppID) }

// damage calls harm for each file of the state directory that matches a pattern.
func (f *fixture) damage(pattern string, harm func(path string) error) {
	f.t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.stateDir(), pattern))
	f.check(err)
	if len(paths) == 0 {
		f.t.Fatalf("no file matches %s", pattern)
	}
	for _, path := range paths {
		f.check(harm(path))
	}
}

// rot changes a few bytes among a large table's rows, which no start reads.
func rot(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() < 20_000 {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte("rot"), info.Size()/2)
	return errors.Join(err, file.Close())
}

func TestKafkaADamagedStateDirectoryIsRebuiltAtTheStart(t *testing.T) {
	f := countedMany(t)
	cut := func(path string) error { return os.Truncate(path, 10) }
	times := 1
	for _, c := range []struct {
		pattern string
		harm    func(string) error
	}{{"stores/*.sst", cut}, {"stores/*.sst", os.Remove}, {"stores/MANIFEST*", os.Remove}, {"instance.json", cut}} {
		f.damage(c.pattern, c.harm)
		app := f.start(f.counting)
		times++
		app.reaches("out", f.countAll(times))
		app.stop()
		if got := strings.Count(f.log.String(), "rebuilding the local stores"); got != times-1 {
			t.Fatalf("%d rebuilds after damage to %s, want %d", got, c.pattern, times-1)
		}
	}
}

func TestKafkaAStoreThatRotsWhileInUseIsRebuiltAndNoOutputIsWrong(t *testing.T) {
	f := countedMany(t)
	f.config.OnFailure = streams.FailurePolicy{Undecodable: streams.Skip, UserError: streams.Skip} // neither covers a failed read
	app := f.start(f.counting)
	f.send("in", "k=first")
	app.until("it is at work", func() bool { return f.table("out")["first"] == "1" })
	f.damage("stores/*.sst", rot)

	want := f.countAll(2)
	want["first"] = "1"
	app.reaches("out", want)
	app.logs("starting again from the last commit")
	app.stop()
	if got := len(f.read("out")); got != 2*manyValues+1 {
		t.Errorf("%d outputs, want one for each of %d inputs", got, 2*manyValues+1)
	}
}

// onLog calls do when a line has some words.
type onLog struct {
	words string
	do    func()
}

func (o onLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), o.words) {
		o.do()
	}
	return len(line), nil
}

func TestKafkaADiskThatKeepsCorruptingStopsTheApp(t *testing.T) {
	f := countedMany(t)
	f.damage("stores/*.sst", rot)
	rotten, sound := t.TempDir(), f.config.Logger
	f.check(os.CopyFS(rotten, os.DirFS(f.stateDir())))
	f.config.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(f.log, onLog{"starting again from the last commit", func() {
		if err := errors.Join(os.RemoveAll(f.stateDir()), os.CopyFS(f.stateDir(), os.DirFS(rotten))); err != nil {
			t.Error(err)
		}
	}}), nil))
	want := f.countAll(2)
	_ = f.start(f.counting).fails("the local stores are corrupt", ".sst", "rebuilt 3 times", "move StateDir")

	f.config.Logger = sound
	app := f.start(f.counting)
	app.reaches("out", want)
	app.stop()
}

func TestKafkaAForeignStoreIsRebuilt(t *testing.T) {
	for name, estrange := range map[string]func(*fixture){
		"another app's": func(f *fixture) {
			theirs := f.stateDir()
			f.config.AppID += "2"
			f.check(os.CopyFS(f.stateDir(), os.DirFS(theirs)))
			f.DeleteTopic(f.t, "in")
			f.DeleteTopic(f.t, "out")
		},
		"of topics that were made again": func(f *fixture) {
			for _, topic := range []string{"in", "out", "app-by-value-repartition", "app-counts-changelog", "app-meta"} {
				f.DeleteTopic(f.t, topic)
			}
			f.DeleteGroup(f.t, f.config.AppID)
		},
		"of another cluster": func(f *fixture) {
			prefix := f.Prefix
			f.Cluster = kafkatest.Fake(f.t)
			f.Prefix, f.config.Brokers = prefix, f.Brokers
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := countedTwo(t)
			estrange(f)
			f.CreateTopic(t, "in", 1)

			// The new changelog grows past the foreign store's position, so that its
			// offsets alone would not give it away.
			foreign := f.config.StateDir
			f.config.StateDir = t.TempDir()
			f.send("in", "a=u", "b=v", "c=w")
			app := f.start(f.counting)
			app.reaches("out", map[string]string{"u": "1", "v": "1", "w": "1"})
			app.stop()

			f.config.StateDir = foreign
			f.send("in", "d=x", "e=u")
			app = f.start(f.counting)
			app.reaches("out", map[string]string{"u": "2", "v": "1", "w": "1", "x": "1"})
			app.stop()
		})
	}
}
