package monitor

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams"
)

// allMetrics has a sample of every metric of weir's.
func allMetrics(t *testing.T) scraped {
	t.Helper()
	sink := parkedSource()
	sink.AppID, sink.Kind = "sink", "postgres sink"
	metrics := scrape(t, handlerOf(busyStatus(), busyClients(t), ConnectorCollector(parkedSource()), ConnectorCollector(sink)))
	maps.DeleteFunc(metrics, func(name string, _ []sample) bool { return !strings.HasPrefix(name, "weir_") })
	return metrics
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, metrics := string(must(os.ReadFile("../../docs/monitoring.md"))), allMetrics(t)
	for name := range metrics {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
	for _, match := range regexp.MustCompile("`(weir_\\w+[a-z])`").FindAllStringSubmatch(manual, -1) {
		if metrics[match[1]] == nil {
			t.Errorf("the manual has %s, which does not exist", match[1])
		}
	}
}

// internal/testing/external/monitoring checks the alerts against this file.
func TestTheListOfSeriesIsCurrent(t *testing.T) {
	var lines []string
	for name, samples := range allMetrics(t) {
		suffixes := []string{""}
		if samples[0].histogram {
			suffixes = []string{"_bucket", "_count", "_sum"}
		}
		for _, suffix := range suffixes {
			lines = append(lines, strings.Join(append([]string{name + suffix}, slices.Sorted(maps.Keys(samples[0].labels))...), " ")+"\n")
		}
	}
	slices.Sort(lines)
	if want := strings.Join(lines, ""); string(must(os.ReadFile("testdata/series.txt"))) != want {
		t.Errorf("testdata/series.txt is out of date; make it this:\n%s", want)
	}
}

// internal/testing/external/monitoring shows this file in a browser.
func TestTheBusyStatusOnFileIsCurrent(t *testing.T) {
	var got streams.Status
	if err := json.Unmarshal(must(os.ReadFile("testdata/busy.json")), &got); err != nil || !reflect.DeepEqual(got, busyStatus()) {
		t.Errorf("testdata/busy.json is out of date (%v); make it this:\n%s", err, must(json.MarshalIndent(busyStatus(), "", "  ")))
	}
}
