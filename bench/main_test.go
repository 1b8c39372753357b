package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/kafkatest"
)

func bench(t *testing.T, args ...string) (code int, output string) {
	t.Helper()
	var out strings.Builder
	code = run(t.Context(), args, &out, &out)
	return code, out.String()
}

// benchSelf measures the program in TestMain on a small workload.
func benchSelf(t *testing.T, args ...string) (code int, output string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return bench(t, slices.Concat([]string{"--program", self, "--workload", "typical", "--children", "1000"}, args)...)
}

var figureRow = regexp.MustCompile(`(collect|table|rows|stream) +[\d,]+ .*\d\.\d s +\d+\.\d s`)

func TestRightProgramGetsFiguresAndLeavesNoTopics(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	code, output := benchSelf(t, "--brokers", c.Brokers[0], "--registry", c.RegistryURL, "--runs", "2")
	if code != 0 || !figureRow.MatchString(output) || !strings.Contains(output, "1,200 records, seed 1; medians of 2 runs") {
		t.Errorf("exit code %d:\n%s", code, output)
	}
	if topics, err := c.Admin.ListTopics(t.Context()); err != nil || len(topics) > 0 {
		t.Errorf("topics left: %v, %v", topics.Names(), err)
	}
}

func TestFailedRunHasNoFigureAndExits1(t *testing.T) {
	for fault, tc := range map[string]struct {
		flags []string
		want  string
	}{
		"loss":         {[]string{"--settle", "1s"}, "run 1: wrong output: 2 lost children"},
		"loss-at-stop": {nil, "run 1: wrong output: 2 lost children"},
		"hang":         {[]string{"--stall", "1s"}, "100 missing parents"},
		"unclean-stop": {nil, "did not stop cleanly on SIGTERM (exit status 3); its output ends:\n    could not flush"},
		"crash": {
			[]string{"--style", "table", "--topic-config", "cleanup.policy=compact,delete", "--topic-config", "segment.ms=100"},
			"crashed in style table with [cleanup.policy=compact,delete segment.ms=100]",
		},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			code, output := benchSelf(t, append(tc.flags, "--", "--fault", fault)...)
			if code != 1 || figureRow.MatchString(output) || !strings.Contains(output, tc.want) {
				t.Errorf("exit code %d, want 1, no figure and %q:\n%s", code, tc.want, output)
			}
		})
	}
}

func TestBadCommandLineNamesTheFix(t *testing.T) {
	for args, want := range map[string]string{
		"--workload wide":           "choose from typical, skewed",
		"--style rows":              "choose from collect, table, stream",
		"--peer --peer-style=batch": "choose from table, rows, stream",
		"--peer-style rows":         "add --peer",
		"--topic-config compact":    "name=value",
		"--runs 0":                  "1 or more",
		"--partitions 0":            "1 or more",
		"--children -5":             "-5 children",
		"--settle 0s":               "above zero",
		"--style=":                  "nothing to run",
		"typical":                   "goes after --",
		"--speed":                   "unknown flag",
		"faults --seeds 9-3":        "write it as 7 or 1-10",
		"faults --seeds x":          "write it as 7 or 1-10",
		"faults --seeds=":           "write it as 7 or 1-10",
		"faults --faults 0":         "give 1 to",
		"recovery --scenario crash": "choose from restart, rolling",
		"recovery --scenario=":      "nothing to run",
		"recovery --steady -1s":     "below zero",
	} {
		if code, output := bench(t, strings.Fields(args)...); code != 2 || !strings.Contains(output, want) {
			t.Errorf("%s: exit code %d, want 2 and %q:\n%s", args, code, want, output)
		}
	}
}

func TestStreamStyleLimitsEveryContenderToInsertsAndEdits(t *testing.T) {
	for args, want := range map[string]bool{
		"--peer":                          false,
		"--style collect,stream":          true,
		"--peer --peer-style rows,stream": true,
	} {
		o, err := parseOptions(strings.Fields(args), t.Output())
		if got := o.spec("skewed").InsertsAndEdits; err != nil || got != want {
			t.Errorf("%s: InsertsAndEdits is %v, %v", args, got, err)
		}
	}
}
