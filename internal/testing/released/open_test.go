package released

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/streams"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	if name := os.Getenv("WEIR_FIXTURE"); name != "" && !t.Run("writing", func(t *testing.T) { writeFixture(t, filepath.Join("testdata", name)) }) {
		return
	}
	paths, _ := filepath.Glob(filepath.Join("testdata", "*", "topics.txt"))
	if len(paths) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		dir := filepath.Dir(path)
		name := filepath.Base(dir)

		t.Run(name+"/has every form", func(t *testing.T) { wantEveryForm(t, parseDump(t, text)) })

		t.Run(name+"/from its topics", func(t *testing.T) {
			d := parseDump(t, text)
			c := load(t, d)
			if !bytes.Equal(c.save().text(), text) {
				t.Fatal("the cluster does not hold what was loaded into it")
			}
			finish(c, d, t.TempDir())
		})

		t.Run(name+"/from its state directory", func(t *testing.T) {
			stateDir := t.TempDir()
			check(t, os.CopyFS(stateDir, os.DirFS(filepath.Join(dir, "state"))))
			label, err := os.ReadFile(filepath.Join(stateDir, appID, "instance.json"))
			check(t, err)
			status := finish(load(t, withBlankChangelogs(parseDump(t, text))), parseDump(t, text), stateDir)
			if !bytes.Contains(label, []byte(`"`+status.Instance+`"`)) {
				t.Errorf("the instance is %q, and was %s", status.Instance, label)
			}
		})
	}
}

// withBlankChangelogs keeps their offsets and takes their values, so that a store that
// is rebuilt comes out empty. A global table's topic is its changelog.
func withBlankChangelogs(d *dump) *dump {
	for _, topic := range d.topics {
		for _, p := range topic.partitions {
			for i := 0; (isChangelog(topic.name) || topic.name == globalTopic) && i < len(p.records); i++ {
				p.records[i].value = nil
			}
		}
	}
	return d
}

// finish runs the second half of the input, and checks the outputs of both halves.
func finish(c *cluster, stored *dump, stateDir string) streams.Status {
	r := c.start(builder{fixed: true, delay: func(string) {}}, streams.Config{StateDir: stateDir})
	for s := resumed; s <= last; s++ {
		c.feed(s)
		r.drain()
	}
	// Keys may still be pending. If the wait times out, what is wrong is reported too.
	var wrong []string
	defer func() {
		for _, fault := range wrong {
			c.t.Error(fault)
		}
	}()
	r.await("the results are right", func() bool {
		wrong = faults(stored, c.peek())
		return len(wrong) == 0
	})
	r.stop()
	wrong = faults(stored, c.save())
	return r.app.Status()
}

func faults(stored, now *dump) (wrong []string) {
	compare := func(topic string, records []record, want []string) {
		var got []string
		for _, r := range records {
			got = append(got, r.asOutput())
		}
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			wrong = append(wrong, fmt.Sprintf("topic %s has\n\t%.200q, want\n\t%q", topic, got, slices.Sorted(slices.Values(want))))
		}
	}
	for _, scenario := range scenarios {
		for topic, want := range scenario.streams {
			compare(topic, now.records(topic), want)
		}
		for topic, want := range scenario.tables {
			compare(topic, slices.Collect(maps.Values(latest(now.records(topic)))), want)
		}
		for store, tags := range scenario.forgets {
			// A store with such entries has one partition, so the new records come last.
			old := stored.records(changelogOf(store))
			left := latest(slices.Concat(old, now.records(changelogOf(store))[len(old):]))
			for key := range latest(old) {
				if _, kept := left[key]; kept && strings.Contains(tags, key[:1]) {
					wrong = append(wrong, fmt.Sprintf("store %s still has the key %q", store, key))
				}
			}
		}
	}
	return wrong
}
