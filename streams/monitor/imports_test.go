package monitor

import (
	"os/exec"
	"strings"
	"testing"
)

// Pebble itself imports Prometheus's metric types, so no program with stores is
// free of them. All else stays out of a program that does not import monitor.
func TestOnlyPebbleBringsPrometheusIntoStreams(t *testing.T) {
	list, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"github.com/weirstreams/weir/streams").Output()
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, "the list of packages", string(list), "\ngithub.com/weirstreams/weir/streams ")
	for line := range strings.Lines(string(list)) {
		name, imports, _ := strings.Cut(line, " ")
		if strings.HasSuffix(name, "/promhttp") || strings.HasSuffix(name, "/kprom") {
			t.Errorf("streams links %s", name)
		}
		allowed := strings.HasPrefix(name, "github.com/cockroachdb/pebble/") || strings.HasPrefix(name, "github.com/prometheus/")
		if !allowed && strings.Contains(imports, "github.com/prometheus/") {
			t.Errorf("streams links %s, which imports Prometheus", name)
		}
	}
}
