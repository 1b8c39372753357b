package promise

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var releasedLines = []string{
	"shop is package shop",
	"shop.Open func() (*shop.Till)",
	"shop.Till type struct",
	"shop.Till.Total field int",
	"shop.Till.Sum field int json:sum",
	"shop.Till.Drawer field int",
	"shop.Ledger type struct",
	"shop.Ledger.Total field int",
	"shop.Close func()",
	"shop.Sweep func()",
	"weir sell",
	"weir sell --price VALUE",
	"weir sell --quiet",
}

func write(t *testing.T, root, name, text string) {
	t.Helper()
	path := filepath.Join(root, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// release returns a tree, with no history, that has just been released.
func release(t *testing.T) (root string) {
	root = t.TempDir()
	write(t, root, "README.md", "Sweep up, and read `sum`.\n```go\nshop.Open().Total\n```\n")
	write(t, root, "docs/cli.md", "Run `weir sell --price 3`.")
	write(t, root, "examples/main.go", "shop.Close()")
	for _, name := range []string{"CHANGELOG.md", "api/r.txt", "api/released/r.txt"} {
		write(t, root, name, "")
	}
	must(t, keep(root, "r.txt", releasedLines, "release"))
	return root
}

func TestARecordLosesALineOnlyIfTheDocsNeverShowedItOrAnUpgradeStepNamesIt(t *testing.T) {
	const steps = "# Changelog\n## Unreleased\n### Upgrade steps\n"
	for _, c := range []struct {
		name, lose, changelog string
		allowed               bool
	}{
		{"a field that was never shown", "shop.Till.Drawer", "", true},
		{"a type that was never shown, with a field like one that was", "shop.Ledger", "", true},
		{"a word of the prose", "shop.Sweep", "", true},
		{"a flag that only the help shows", "weir sell --quiet", "", false},
		{"a function of the manual", "shop.Open", "", false},
		{"a function of an example", "shop.Close", "", false},
		{"a field of a type that only a signature names", "shop.Till.Total", "", false},
		{"a field that is shown as JSON", "shop.Till.Sum", "", false},
		{"a flag", "weir sell --price", "", false},
		{"a function with its step", "shop.Open", steps + "- Replace `shop.Open`.", true},
		{"a flag with its step", "weir sell --price", steps + "- Drop `weir sell --price`.", true},
		{"a whole type with its step", "shop.Till", steps + "- Replace `shop.Till`.", true},
		{"a field, by the name of a type that stays", "shop.Till.Total", steps + "- See `shop.Till`.", false},
		{"a step for another name", "shop.Open", steps + "- Replace `shop.OpenLate`.", false},
		{"a mention that is no step", "shop.Open", steps + "### Fixed\n- `shop.Open`", false},
		{"the step of an earlier release", "shop.Open", steps + "## 1.0\n### Upgrade steps\n- `shop.Open`", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := release(t)
			write(t, root, "CHANGELOG.md", c.changelog)
			write(t, root, "README.md", "") // today's docs have no say
			left := slices.DeleteFunc(slices.Clone(releasedLines), func(line string) bool { return strings.HasPrefix(line, c.lose) })
			if keep(root, "r.txt", left, "") == nil {
				t.Error("a record that is out of date passes")
			}

			err := keep(root, "r.txt", left, "update")
			if c.allowed {
				must(t, err)
				must(t, keep(root, "r.txt", left, ""))
				return
			}
			if err == nil || !strings.Contains(err.Error(), "`"+c.lose+"`") {
				t.Errorf("the update gives %v, want a refusal that names %s", err, c.lose)
			}
			must(t, writeLines(filepath.Join(root, "api", "r.txt"), left))
			if keep(root, "r.txt", left, "") == nil || keep(root, "r.txt", left, "release") == nil {
				t.Error("it passes once the line is deleted by hand, or by a release")
			}
		})
	}
}

func TestANewNameMustBeRecordedAndMayGoUntilItIsReleased(t *testing.T) {
	root := release(t)
	write(t, root, "docs/new.md", "`shop.Refund`")
	more := append(slices.Clone(releasedLines), "shop.Refund func()")
	if keep(root, "r.txt", more, "") == nil {
		t.Error("a name that is not recorded passes")
	}
	must(t, keep(root, "r.txt", more, "update"))
	must(t, keep(root, "r.txt", releasedLines, "update"))
	must(t, keep(root, "r.txt", more, "release"))
	if keep(root, "r.txt", releasedLines, "update") == nil {
		t.Error("a released name may go")
	}
}
