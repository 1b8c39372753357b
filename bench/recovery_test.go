//go:build integration

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
)

func TestSoakRecoveryGivesEveryFigure(t *testing.T) {
	c := kafkatest.Real(t)
	code, output := bench(t, "recovery", "--brokers", strings.Join(c.Brokers, ","), "--registry", c.RegistryURL,
		"--children", "5000", "--partitions", "2", "--steady", "1s", "--peer", "--peer-config", "num.stream.threads=1")
	if code != 0 {
		t.Fatalf("exit code %d:\n%s", code, output)
	}
	t.Log(output)
	for _, row := range []string{
		"weir collect +kill -9 in steady work, to the last partition's output",
		"weir collect +empty disk, to the first partition's output",
		"weir collect +rolling restart, longest pause",
		"Kafka Streams rows, tuned +kill -9 in steady work, to the last partition's output",
		"Kafka Streams rows, tuned +empty disk, to the last partition's output",
	} {
		if !regexp.MustCompile(row + ` +\d+\.\d\d s`).MatchString(output) {
			t.Errorf("no row matches %q", row)
		}
	}
}
