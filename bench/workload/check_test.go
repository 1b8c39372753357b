package workload_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/workloadtest"
)

// fixture is a loaded workload with its right families, which are not yet written.
type fixture struct {
	t        testing.TB
	job      *workload.Job
	program  *workloadtest.Program
	families []*workloadtest.Family
}

func newFixture(t testing.TB, c *kafkatest.Cluster, spec workload.Spec, load int) *fixture {
	t.Helper()
	s := &fixture{t: t}
	s.job, s.program = setUp(t, c, workload.Config{Spec: spec})
	must(t, s.job.CreateOutputs(t.Context()))
	s.load(load)
	return s
}

const everything = 1 << 30

func (s *fixture) load(n int) {
	s.t.Helper()
	must(s.t, s.job.Load(s.t.Context(), n))
	var err error
	s.families, err = s.program.Join(s.t.Context())
	must(s.t, err)
}

func (s *fixture) encode(families ...*workloadtest.Family) []*kgo.Record {
	s.t.Helper()
	records, err := s.program.Encode(families...)
	must(s.t, err)
	return records
}

func (s *fixture) write(end kgo.TransactionEndTry, records ...*kgo.Record) {
	s.t.Helper()
	must(s.t, s.program.Begin(s.t.Context(), records...))
	must(s.t, s.program.Producer.EndTransaction(s.t.Context(), end))
}

func (s *fixture) check() workload.Report {
	s.t.Helper()
	report, err := s.job.Check(s.t.Context())
	must(s.t, err)
	return report
}

func (s *fixture) children() (n int) {
	for _, family := range s.families {
		n += len(family.Children)
	}
	return n
}

func TestRightOutputPasses(t *testing.T) {
	for name, spec := range map[string]workload.Spec{
		"typical":           workload.Typical(2000),
		"skewed":            workload.Skewed(2000),
		"childless parents": {Parents: 50, Children: 20},
		"no children":       {Parents: 1},
		"changing parents":  {Parents: 30, Children: 500, ParentChanges: 60, Seed: 7},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, kafkatest.Fake(t), spec, everything)
			s.write(kgo.TryCommit, s.encode(s.families...)...)
			want := workload.Report{Families: len(s.families), Children: s.children(), Records: len(s.families)}
			if got := s.check(); got != want {
				t.Errorf("got %#v\nwant %#v", got, want)
			}
		})
	}
}

func TestEachPlantedFaultIsReported(t *testing.T) {
	type (
		family = workloadtest.Family
		faults = workload.Faults
	)
	// A plant spoils f, the family of parent-0, or its record. n is the family's size.
	for name, tc := range map[string]struct {
		family func(f, other *family)
		record func(r *kgo.Record)
		want   func(n int) faults
	}{
		"lost child": {
			family: func(f, _ *family) { f.Children = f.Children[1:] },
			want:   func(int) faults { return faults{LostChildren: 1} },
		},
		"another parent's child": {
			family: func(f, other *family) { f.Children = other.Children[:1] },
			want:   func(n int) faults { return faults{StrayChildren: 1, LostChildren: n} },
		},
		"invented child": {
			family: func(f, _ *family) {
				f.Children = append(f.Children, workloadtest.Fields{"childId": "z", "otherValue": ""})
			},
			want: func(int) faults { return faults{StrayChildren: 1} },
		},
		"child with an old value": {
			family: func(f, _ *family) { f.Children[0]["otherValue"] = "old" },
			want:   func(int) faults { return faults{StaleChildren: 1} },
		},
		"child without its parent id": {
			family: func(f, _ *family) { f.Children[0]["parentId"] = nil },
			want:   func(int) faults { return faults{StaleChildren: 1} },
		},
		"doubled child": {
			family: func(f, _ *family) { f.Children = slices.Insert(f.Children, 0, f.Children[0]) },
			want:   func(int) faults { return faults{DoubledChildren: 1} },
		},
		"doubled child in place of another": {
			family: func(f, _ *family) { f.Children[2] = f.Children[0] },
			want:   func(int) faults { return faults{DoubledChildren: 1, LostChildren: 1, Unordered: 1} },
		},
		"wrong order": {
			family: func(f, _ *family) { slices.Reverse(f.Children) },
			want:   func(int) faults { return faults{Unordered: 1} },
		},
		"parent with an old value": {
			family: func(f, _ *family) { f.Parent["name"] = "old" },
			want:   func(int) faults { return faults{StaleParents: 1} },
		},
		"deleted family": {
			record: func(r *kgo.Record) { r.Value = nil },
			want:   func(n int) faults { return faults{MissingParents: 1, LostChildren: n} },
		},
		"family in another type's topic": {
			family: func(f, other *family) { f.Topic = other.Topic },
			want:   func(n int) faults { return faults{StrayParents: 1, StrayChildren: n} },
		},
		"invented parent": {
			record: func(r *kgo.Record) { r.Key = append(slices.Clone(r.Key[:len(r.Key)-1]), 'x') },
			want:   func(n int) faults { return faults{StrayParents: 1, StrayChildren: n} },
		},
		"family in two partitions": {
			record: func(r *kgo.Record) { r.Partition = 1 },
			want:   func(int) faults { return faults{DoubledParents: 1} },
		},
		"truncated value": {
			record: func(r *kgo.Record) { r.Value = r.Value[:len(r.Value)-1] },
			want:   func(n int) faults { return faults{Malformed: 1, MissingParents: 1, LostChildren: n} },
		},
		"trailing bytes": {
			record: func(r *kgo.Record) { r.Value = append(r.Value, 0) },
			want:   func(n int) faults { return faults{Malformed: 1, MissingParents: 1, LostChildren: n} },
		},
		"unknown schema id": {
			record: func(r *kgo.Record) { r.Value[2] = 1 },
			want:   func(n int) faults { return faults{Malformed: 1, MissingParents: 1, LostChildren: n} },
		},
		"key without framing": {
			record: func(r *kgo.Record) { r.Key = []byte("parent-0") },
			want:   func(int) faults { return faults{Malformed: 1} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newFixture(t, kafkatest.Fake(t), workload.Spec{Parents: 6, Children: 120}, everything)
			s.write(kgo.TryCommit, s.encode(s.families...)...)
			if report := s.check(); !report.OK() {
				t.Fatalf("before the fault: %v", report)
			}

			victim := s.families[0]
			want := tc.want(len(victim.Children))
			if tc.family != nil {
				tc.family(victim, s.families[1])
			}
			record := s.encode(victim)[0]
			if tc.record != nil {
				tc.record(record)
			}
			s.write(kgo.TryCommit, record)
			if got := s.check(); got.Faults != want || got.OK() || got.Example == "" {
				t.Errorf("got %+v, example %q\nwant %+v", got.Faults, got.Example, want)
			}
		})
	}
}

func TestOutputThatIgnoresTheChangesIsWrongInEveryWay(t *testing.T) {
	spec := workload.Spec{Parents: 60, Children: 3000, ParentChanges: 40}
	s := newFixture(t, kafkatest.Fake(t), spec, spec.Parents+spec.Children)
	s.write(kgo.TryCommit, s.encode(s.families...)...)
	if report := s.check(); !report.OK() {
		t.Fatalf("against the part that is loaded: %v", report)
	}
	s.load(everything)
	got := s.check()
	if min(got.LostChildren, got.StrayChildren, got.StaleChildren, got.StrayParents, got.StaleParents) == 0 {
		t.Errorf("a kind of fault is missing from %+v", got.Faults)
	}
}

func TestOnlyCommittedOutputCounts(t *testing.T) { testOnlyCommittedOutputCounts(t, kafkatest.Fake(t)) }

func testOnlyCommittedOutputCounts(t *testing.T, c *kafkatest.Cluster) {
	s := newFixture(t, c, workload.Typical(300), everything)
	nothing := workload.Faults{MissingParents: 30, LostChildren: s.children()}
	s.write(kgo.TryAbort, s.encode(s.families...)...)
	if got := s.check(); got.Faults != nothing {
		t.Errorf("after an abort: %v", got)
	}

	must(t, s.program.Begin(t.Context(), s.encode(s.families...)...))
	looks := 0
	got, err := s.job.Await(t.Context(), func(report workload.Report) {
		looks++
		if looks <= 2 && report.Faults != nothing {
			t.Errorf("while the transaction is open: %v", report)
		}
		if looks == 2 {
			must(t, s.program.Producer.EndTransaction(t.Context(), kgo.TryCommit))
		}
	})
	if err != nil || !got.OK() || got.Records != 30 {
		t.Errorf("after the commit: %#v, %v", got, err)
	}
}

func TestAwaitFindsOutputsThatAppearLater(t *testing.T) {
	job, program := setUp(t, kafkatest.Fake(t), workload.Config{Spec: workload.Typical(300)})
	must(t, job.LoadAll(t.Context()))
	var missingAtFirst int
	got, err := job.Await(t.Context(), func(report workload.Report) {
		if missingAtFirst == 0 {
			missingAtFirst = report.MissingParents
			families, err := program.Join(t.Context())
			must(t, errors.Join(err, job.CreateOutputs(t.Context()), program.Write(t.Context(), families...)))
		}
	})
	if err != nil || !got.OK() || missingAtFirst != 30 {
		t.Errorf("%d parents were missing at first, and then: %v, %v", missingAtFirst, got, err)
	}
}

func TestAwaitGivesUpWithTheCounts(t *testing.T) {
	s := newFixture(t, kafkatest.Fake(t), workload.Typical(300), everything)
	ended, end := context.WithCancel(t.Context())
	end()
	if got, err := s.job.Await(ended, nil); !errors.Is(err, context.Canceled) || got.OK() {
		t.Errorf("with no time to look: %v, %v", got, err)
	}

	s.families[0].Children = s.families[0].Children[2:]
	s.write(kgo.TryCommit, s.encode(s.families...)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	got, err := s.job.Await(ctx, func(workload.Report) { cancel() })
	if got.LostChildren != 2 || !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "2 lost children") {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSampleComesFromTheOutput(t *testing.T) {
	s := newFixture(t, kafkatest.Fake(t), workload.Spec{Parents: 40, Children: 120}, everything)
	if _, err := s.job.Sample(t.Context()); err == nil {
		t.Error("got a sample before any output")
	}
	for _, family := range s.families {
		for _, child := range family.Children {
			child["otherValue"] = "as written"
		}
	}
	s.write(kgo.TryCommit, s.encode(s.families...)...)
	s.check()
	got, err := s.job.Sample(t.Context())
	if err != nil || len(got.Children) != 3 || got.Children[0].OtherValue != "as written" || *got.Children[0].ParentID != got.ParentID {
		t.Errorf("got %+v, %v", got, err)
	}
}
