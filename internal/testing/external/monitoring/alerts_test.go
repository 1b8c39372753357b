package monitoring

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"
)

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func exampleRules(t *testing.T) (rules []rule) {
	t.Helper()
	var file struct {
		Groups []struct {
			Name  string
			Rules []rule
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(must(os.ReadFile(root + "deploy/alerts.yml"))))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil {
		t.Fatal(err)
	}
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("the file has no rules")
	}
	return rules
}

// labelsBySeries gives the labels of every series that a scrape can yield. A test of
// streams/monitor keeps the file true.
func labelsBySeries() map[string]map[string]bool {
	all := map[string]map[string]bool{"up": {}} // Prometheus's own
	for line := range strings.Lines(string(must(os.ReadFile(testdata + "series.txt")))) {
		words := strings.Fields(line)
		all[words[0]] = map[string]bool{}
		for _, label := range words[1:] {
			all[words[0]][label] = true
		}
	}
	return all
}

var templateLabels = regexp.MustCompile(`\$labels\.(\w+)`)

func (r rule) check(known map[string]map[string]bool) error {
	expr, err := metricsql.Parse(r.Expr)
	if err != nil {
		return err
	}
	var errs []error
	if r.For != "" {
		_, err := model.ParseDuration(r.For)
		errs = append(errs, err)
	}
	var used []string
	for _, match := range templateLabels.FindAllStringSubmatch(r.Annotations["summary"]+r.Annotations["description"], -1) {
		used = append(used, match[1])
	}
	offered := map[string]bool{"__name__": true, "job": true, "instance": true, "le": true}
	metricsql.VisitAll(expr, func(e metricsql.Expr) {
		switch e := e.(type) {
		case *metricsql.AggrFuncExpr:
			used = append(used, e.Modifier.Args...)
		case *metricsql.MetricExpr:
			for _, filter := range e.LabelFilterss[0] {
				used = append(used, filter.Label)
				if filter.Label == "__name__" {
					if known[filter.Value] == nil {
						errs = append(errs, fmt.Errorf("no metric is called %s", filter.Value))
					}
					maps.Copy(offered, known[filter.Value])
				}
			}
		}
	})
	for _, label := range used {
		if !offered[label] {
			errs = append(errs, fmt.Errorf("none of its metrics has the label %s", label))
		}
	}
	return errors.Join(errs...)
}

func TestAlertsParseAndUseOnlyMetricsThatExist(t *testing.T) {
	known := labelsBySeries()
	for _, r := range exampleRules(t) {
		if err := r.check(known); err != nil {
			t.Errorf("%s: %v", r.Alert, err)
		}
		if r.Labels["severity"] == "" || r.Annotations["summary"] == "" {
			t.Errorf("%s needs a severity and a summary", r.Alert)
		}
	}
}

func TestTheCheckOfAlertsFindsPlantedFaults(t *testing.T) {
	known := labelsBySeries()
	for _, r := range []rule{
		{Expr: "weir_ready =="},
		{Expr: "rate(weir_aborts_total[5m]) > 0"},
		{Expr: `weir_ready{topic="a"} == 0`},
		{Expr: "sum by (store) (weir_lag_offsets) > 0"},
		{Expr: "weir_ready == 0", For: "soon"},
		{Expr: "weir_ready == 0", Annotations: map[string]string{"summary": "{{ $labels.app }}"}},
	} {
		if r.check(known) == nil {
			t.Errorf("%+v passed", r)
		}
	}
}

func TestTheManualListsEveryAlert(t *testing.T) {
	manual := string(must(os.ReadFile(root + "docs/monitoring.md")))
	var names []string
	for _, r := range exampleRules(t) {
		names = append(names, r.Alert)
		if !strings.Contains(manual, "`"+r.Alert+"`") {
			t.Errorf("the manual lacks %s", r.Alert)
		}
	}
	for _, match := range regexp.MustCompile("`(Weir[A-Z]\\w+)`").FindAllStringSubmatch(manual, -1) {
		if !slices.Contains(names, match[1]) {
			t.Errorf("the manual has %s, which does not exist", match[1])
		}
	}
}
