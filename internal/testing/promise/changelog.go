package promise

import (
	"slices"
	"strings"
)

// upgradeSteps returns those of the coming release. An earlier release's step excuses no new change.
func upgradeSteps(changelog string) string {
	var steps strings.Builder
	var release, section string
	for line := range strings.Lines(changelog) {
		level, title, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case level == "##":
			release, section = title, ""
		case level == "###":
			section = title
		case release == "Unreleased" && section == "Upgrade steps":
			steps.WriteString(line)
		}
	}
	return steps.String()
}

// lackingSteps returns the lost lines that no step names in backquotes, each after the name that it needs.
// The name of a package, type or command that is gone altogether stands for all that it had.
func lackingSteps(lost, now []string, steps string) (lacking []string) {
	named := func(name string) bool { return strings.Contains(steps, "`"+name+"`") }
	exists := func(name string) bool {
		return slices.ContainsFunc(now, func(line string) bool { return nameOf(line) == name })
	}
	for _, line := range lost {
		name := nameOf(line)
		excused := named(name)
		for owner, _ := split(name); owner != "" && !exists(owner); owner, _ = split(owner) {
			excused = excused || named(owner)
		}
		if !excused {
			lacking = append(lacking, "`"+name+"`, which was: "+line)
		}
	}
	return lacking
}
