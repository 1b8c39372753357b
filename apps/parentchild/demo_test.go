package main

import (
	"strings"
	"testing"
)

func TestDemoPrintsAFamilyAndTheCounts(t *testing.T) {
	// The stream style's input has no child that is orphaned or deleted.
	for style, children := range map[string]string{"collect": "1930", "table": "1930", "stream": "2000"} {
		t.Run(style, func(t *testing.T) {
			p := startProcess(t, "--style", style, "--demo-children", "2000")

			if code := p.exitCode(t); code != 0 {
				t.Errorf("exit code %d, want 0", code)
			}
			for _, want := range []string{
				"Generating 2000 children of 200 parents",
				"in the " + style + " style, with cleanup.policy=compact",
				`"childId": "child-`,
				"200 families with " + children + " children, none lost, stray, stale or doubled",
				"Joined and checked 2400 records",
			} {
				if !strings.Contains(p.stdout.String(), want) {
					t.Errorf("the output lacks %q:\n%s", want, &p.stdout)
				}
			}
		})
	}
}

func TestDemoRefusesANegativeSize(t *testing.T) {
	p := startProcess(t, "--demo-children", "-5")

	if code := p.exitCode(t); code < 1 || !strings.Contains(p.log.String(), "cannot have -5 children") {
		t.Errorf("exit code %d, want a failure that names the size", code)
	}
}
