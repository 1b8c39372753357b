package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestEachReleaseGetsARatioAndLatencies(t *testing.T) {
	t.Parallel()
	code, output := bench(t, "release", "--children", "2000", "--rate", "100", "--runs", "1")
	for _, style := range releaseStyles {
		row := regexp.MustCompile(style + ` +[\d,]+ +[\d,]+ +\d+\.\d\d +\d+\.\d s( +[\d,]+ ms){3} +[1-9]`)
		if code != 0 || !row.MatchString(output) {
			t.Fatalf("exit code %d, want 0 and figures for %s:\n%s", code, style, output)
		}
	}
}

func TestReleaseThatNeverCompletesHasNoFigure(t *testing.T) {
	t.Parallel()
	code, output := benchSelf(t, "release", "--release", "revision", "--duration", "200ms")
	if code != 1 || !strings.Contains(output, "raise --duration") {
		t.Errorf("exit code %d:\n%s", code, output)
	}
}

func TestReleaseWithAnEmptySecondOutputFails(t *testing.T) {
	t.Parallel()
	code, output := benchSelf(t, "release", "--release", "other-output", "--settle", "1s")
	if code != 1 || !strings.Contains(output, "in the second output") || !strings.Contains(output, "100 missing parents") {
		t.Errorf("exit code %d:\n%s", code, output)
	}
}
