package main

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/weirstreams/weir/bench/workload"
	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/internal/testing/workloadtest"
)

func verifyMust(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// verifyReport is --json as a user's script would read it.
type verifyReport struct {
	Verdict string
	Nests   []struct {
		Expected, Missing, Stray, Stale, Doubled int
		Unordered                                int `json:"outOfOrder"`
	}
	TempBytes int64 `json:"tempBytes"`
}

// verifyAgreesWithChecker adds up the three joins of the benchmark's job.
func verifyAgreesWithChecker(t *testing.T, c *kafkatest.Cluster, want workload.Report) {
	t.Helper()
	var got workload.Report
	for _, kind := range []string{"a", "b", "c"} {
		p := weir(t, on(c, "verify", "--json", "--parent", c.Prefix+"parents-"+kind, "--child", c.Prefix+"children",
			"--on", "parentId", "--as", "children", "--order-by", "childId", "--to", c.Prefix+"families-"+kind)...)
		code := p.exitCode()
		var r verifyReport
		if err := json.Unmarshal([]byte(p.stdout.String()), &r); err != nil || r.Verdict != []string{"right", "wrong"}[code] {
			t.Fatalf("exit code %d, %v:\n%s", code, err, p.output())
		}
		parents, children := r.Nests[0], r.Nests[1]
		got.Families += parents.Expected
		got.MissingParents += parents.Missing
		got.StrayParents += parents.Stray
		got.StaleParents += parents.Stale
		got.DoubledParents += parents.Doubled
		got.Children += children.Expected
		got.LostChildren += children.Missing
		got.StrayChildren += children.Stray
		got.StaleChildren += children.Stale
		got.DoubledChildren += children.Doubled
		got.Unordered += children.Unordered
	}
	if got.Faults != want.Faults || got.Families != want.Families || got.Children != want.Children {
		t.Errorf("verify: %v\nchecker: %v", got, want)
	}
	t.Log("verify:", got)
}

func TestVerifyCountsPlantedFaultsAsTheCheckerDoes(t *testing.T) {
	ctx, c := t.Context(), kafkatest.Fake(t)
	job, err := workload.New(ctx, workload.Config{
		Brokers: c.Brokers, RegistryURL: c.RegistryURL, Prefix: c.Prefix,
		Spec: workload.Spec{Parents: 60, Children: 1200, ParentChanges: 20},
	})
	verifyMust(t, err)
	defer job.Close()
	verifyMust(t, errors.Join(job.CreateOutputs(ctx), job.LoadAll(ctx)))
	program, err := workloadtest.New(c.Brokers, c.RegistryURL, c.Prefix)
	verifyMust(t, err)
	defer program.Close()
	families, err := program.Join(ctx)
	verifyMust(t, err)
	agree := func(right bool, families ...*workloadtest.Family) {
		t.Helper()
		verifyMust(t, program.Write(ctx, families...))
		want, err := job.Check(ctx)
		if err != nil || want.OK() != right {
			t.Fatalf("the checker says %v, %v", want, err)
		}
		verifyAgreesWithChecker(t, c, want)
	}
	agree(false, families[1:]...)
	agree(true, families[0])

	f := families
	f[0].Children = f[0].Children[3:]
	f[1].Children, f[2].Children = f[2].Children, f[1].Children
	f[3].Children[0]["otherValue"] = "old"
	f[4].Children = slices.Insert(f[4].Children, 0, f[4].Children[0])
	slices.Reverse(f[5].Children)
	f[6].Parent["parentId"] = "other"
	agree(false, f[:7]...)
}
