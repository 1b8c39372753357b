package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstreams/weir/internal/testing/leakcheck"
	"github.com/weirstreams/weir/streams/streamstest"
	"github.com/weirstreams/weir/topology"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// A record is an input or an output. The key of a windowed one includes its window.
type record struct {
	Topic      string
	Key, Value *string
	TS         int64
	Start, End *int64
}

func (r record) row() string {
	if r.Start != nil {
		return windowedKey(spell(r.Key), *r.Start, *r.End)
	}
	return spell(r.Key)
}

func (r record) String() string {
	return fmt.Sprintf("%s:%s=%s@%d", cmp.Or(r.Topic, "out"), r.row(), spell(r.Value), r.TS)
}

func spell(s *string) string {
	if s == nil {
		return "∅"
	}
	return *s
}

// windowedKey is the key under which a port writes a window.
func windowedKey(key string, start, end int64) string {
	return fmt.Sprintf("%s[%d,%d]", key, start, end)
}

type step struct {
	In  record
	Out []record
}

type recording struct {
	Params map[string]int64
	Steps  []step
}

// A port is one of the recorded topologies, written for weir.
type port struct {
	build func(*scene)

	// judge is told what weir wrote at each step; one that it did not commit after
	// has nothing.
	judge func(r recording, got [][]record, committed []bool) error

	table bool // commits may follow any step, and not only every one

	// inert picks the records that Kafka Streams drops without moving stream time. In weir every
	// record moves its partition's, so these are sent with a time that has passed.
	inert func(record) bool
}

func nullKey(r record) bool { return r.Key == nil }

func anyNull(r record) bool { return r.Key == nil || r.Value == nil }

func asStream(build func(*scene)) port { return port{build: build, judge: sameRecords} }

func asTable(build func(*scene)) port { return port{build: build, judge: sameRows(nil), table: true} }

func sorted(records []record) (texts []string) {
	for _, r := range records {
		texts = append(texts, r.String())
	}
	slices.Sort(texts)
	return texts
}

func sameRecords(r recording, got [][]record, _ []bool) error {
	for i, s := range r.Steps {
		if got, want := sorted(got[i]), sorted(s.Out); !slices.Equal(got, want) {
			return fmt.Errorf("step %d, %v: got %v, want %v", i, s.In, got, want)
		}
	}
	return nil
}

func apply(table map[string]string, changes []record) {
	for _, r := range changes {
		if r.Value == nil {
			delete(table, r.row())
		} else {
			table[r.row()] = *r.Value
		}
	}
}

// sameRows compares tables. Normalize, if any, turns a recorded value into the one
// that weir gives by design.
func sameRows(normalize func(string) *string) func(recording, [][]record, []bool) error {
	return func(r recording, changes [][]record, committed []bool) error {
		got, want := map[string]string{}, map[string]string{}
		for i, s := range r.Steps {
			for _, out := range s.Out {
				if normalize != nil && out.Value != nil {
					out.Value = normalize(*out.Value)
				}
				apply(want, []record{out})
			}
			apply(got, changes[i])
			if committed[i] && !maps.Equal(got, want) {
				return fmt.Errorf("step %d, %v: got %v, want %v", i, s.In, got, want)
			}
		}
		return nil
	}
}

// forReference are recordings of a flaw: their windows leave before they are final.
var forReference = []string{"sliding-suppressed", "session-suppressed"}

func TestOracle(t *testing.T) {
	dir := cmp.Or(os.Getenv("WEIR_ORACLE_DIR"), "testdata")
	files, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no recordings in %s: %v", dir, err)
	}
	ports := allPorts()
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl")
		if slices.Contains(forReference, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			p, ok := ports[name]
			if !ok {
				t.Fatal("this topology has no port")
			}
			for i, r := range read(t, file) {
				for seed := range uint64(3) {
					if err := replay(t, p, r, seed); err != nil {
						t.Fatalf("case %d %v, seed %d: %v", i+1, r.Params, seed, err)
					}
				}
			}
		})
	}
}

func read(t *testing.T, file string) (cases []recording) {
	text, err := os.ReadFile(file)
	for line := range strings.Lines(strings.TrimSpace(string(text))) {
		var r recording
		err = cmp.Or(err, json.Unmarshal([]byte(line), &r))
		cases = append(cases, r)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases in %s: %v", file, err)
	}
	return cases
}

// replay takes the driver's smooth road with seed 0, and otherwise its rough one.
func replay(t *testing.T, p port, r recording, seed uint64) error {
	s := &scene{Builder: topology.New(), params: r.Params}
	p.build(s)
	built, err := s.Build()
	if err != nil {
		return err
	}
	d, err := streamstest.New(built, streamstest.Config{Partitions: 1, Seed: seed})
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = d.Close() })

	random := rand.New(rand.NewPCG(seed, 1))
	got, committed := make([][]record, len(r.Steps)), make([]bool, len(r.Steps))
	for i, step := range r.Steps {
		in := step.In
		if p.inert != nil && p.inert(in) {
			in.TS = 0
		}
		streamstest.SendRecord(d, topic(in.Topic), topology.Record[string, string]{
			Key: *cmp.Or(in.Key, new("")), Value: *cmp.Or(in.Value, new("")), NullKey: in.Key == nil, NullValue: in.Value == nil,
			Time: time.UnixMilli(in.TS),
		})
		// Inputs that wait together are merged by time, and not in the recorded order.
		last := i+1 == len(r.Steps) || r.Steps[i+1].In.Topic != in.Topic
		committed[i] = last || !p.table || seed == 0 || random.IntN(3) == 0
		if !committed[i] {
			continue
		}
		if err := d.Commit(); err != nil {
			return fmt.Errorf("step %d, %v: %w", i, in, err)
		}
		if got[i], err = s.read(d); err != nil {
			return err
		}
	}
	return p.judge(r, got, committed)
}
