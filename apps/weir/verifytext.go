package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weirstreams/weir/apps/weir/internal/verify"
)

// verifyText is the report for people: the counts, the examples, what bears on them, and
// the verdict last, where a terminal leaves it in view.
func verifyText(r *verify.Report, listed bool) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NEST\tHOLDS\tEXPECTED\tMISSING\tSTRAY\tSTALE\tDOUBLED\tOUT OF ORDER\tORPHANS")
	var examples []verify.Finding
	var notes []string
	var faults, findings int64
	for _, n := range r.Nests {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n", n.Name, n.Role, n.Expected, n.Missing, n.Stray, n.Stale, n.Doubled, n.Unordered, n.Orphans)
		examples = append(examples, slices.SortedStableFunc(slices.Values(n.Examples), func(a, b verify.Finding) int { return cmp.Compare(a.Kind, b.Kind) })...)
		notes, faults, findings = append(notes, verifyNestNotes(n)...), faults+n.Faults(), findings+n.Faults()+n.Orphans
	}
	_ = table.Flush() // a Builder takes everything
	for _, t := range r.Topics {
		examples, notes = append(examples, t.Examples...), append(notes, verifyTopicNotes(t)...)
		findings += t.Unreadable + t.SplitKeys
	}

	var lines []string
	for _, f := range examples {
		lines = append(lines, oneLine(verifyFindingText(f)))
	}
	if more := findings - int64(len(examples)); more > 0 && !listed {
		lines = append(lines, fmt.Sprintf("%d more are not shown; raise --limit, or write them all with --list FILE", more))
	}
	for _, section := range [][]string{lines, notes, {verifyVerdictText(r, faults)}} {
		if len(section) > 0 {
			text.WriteString("\n" + strings.Join(section, "\n") + "\n")
		}
	}
	return text.String()
}

func verifyFindingText(f verify.Finding) string {
	text := strings.ReplaceAll(string(f.Kind), "_", " ") + ": " + cmp.Or(f.Nest, f.Topic)
	if f.Key != "" {
		text += " " + f.Key.String()
	}
	if f.Parent != "" {
		text += " of " + f.Parent.String()
	}
	if f.Family != "" && f.Parent != f.Family && (f.Parent != "" || f.Key != f.Family) {
		text += " in " + f.Family.String()
	}
	if f.Detail != "" {
		text += ": " + f.Detail
	}
	return text
}

// verifyNotes are remarks about one nest or topic.
type verifyNotes struct {
	about string
	lines []string
}

func (n *verifyNotes) add(applies bool, text string) {
	if applies {
		n.lines = append(n.lines, oneLine(n.about+": "+text))
	}
}

func (n *verifyNotes) count(count int64, what string) {
	n.add(count > 0, fmt.Sprint(what, ": ", count))
}

func verifyNestNotes(n *verify.NestReport) []string {
	notes, fields := verifyNotes{about: n.Name}, strings.Join(n.IdentityFields, " and ")
	notes.add(n.Identity == verify.ByID, "children are told apart by their id, "+fields)
	notes.add(n.Identity == verify.ByKeyField, "children are told apart by "+fields+", which every row's key equals")
	notes.add(n.Identity == verify.ByValue && n.Expected > 0,
		"children are told apart by their whole values, so a stale one counts as missing and as stray; if some fields name a child, give them as --id, or id in the file")
	notes.add(len(n.OnlyInInput) > 0, "not compared, as the output never has them: "+strings.Join(n.OnlyInInput, ", "))
	notes.add(len(n.OnlyInOutput) > 0, "not compared, as the input never has them: "+strings.Join(n.OnlyInOutput, ", "))
	notes.count(n.NullKeys, "rows with a null foreign key")
	notes.count(n.Dangling, "foreign keys that name no row")
	notes.count(n.Filtered, "rows that the filter drops")
	notes.count(n.UnderFiltered, "children of parents that a filter drops")
	return notes.lines
}

func verifyTopicNotes(t *verify.TopicReport) []string {
	notes := verifyNotes{about: "topic " + t.Name}
	notes.count(t.Keyless, "records with no key, left out")
	notes.count(t.SplitKeys, "keys in several partitions, where the later timestamp wins")
	notes.count(t.Unreadable, "records that cannot be read or used, left out")
	notes.count(t.Superseded, "records that cannot be read, but that later ones replace")
	notes.count(t.Placeholders, "rows with a Debezium placeholder whose earlier value is not in the topic")
	notes.add(t.Truncated && !t.Output, "its first records are deleted, so a stray may be a row that has expired from it")
	notes.add(t.Truncated && t.Output, "its first records are deleted, so a missing parent may have expired from it")
	notes.add(t.OpenTransaction, "a transaction was open, and nothing from its start onwards was read")
	notes.add(t.Moved, "it was written to during the comparison, and the new records were not read")
	return notes.lines
}

func verifyVerdictText(r *verify.Report, faults int64) string {
	output := r.Topics[len(r.Topics)-1]
	switch {
	case r.Verdict == verify.Wrong:
		return fmt.Sprintf("WRONG: %s does not match its inputs. Differences: %d.", output.Name, faults+output.Unreadable)
	case r.Verdict == verify.Right && slices.ContainsFunc(r.Topics, func(t *verify.TopicReport) bool { return t.Moved || t.OpenTransaction }):
		return fmt.Sprintf("RIGHT: %s matched its inputs as they were committed at the start. Later records were not checked.", output.Name)
	case r.Verdict == verify.Right:
		return fmt.Sprintf("RIGHT: %s matches its inputs.", output.Name)
	case slices.ContainsFunc(r.Topics, func(t *verify.TopicReport) bool { return !t.Output && t.Unreadable > 0 }):
		return fmt.Sprintf("INCONCLUSIVE: some input records cannot be read or used. Differences without them: %d. Write those rows again, or delete them.", faults)
	}
	return fmt.Sprintf("INCONCLUSIVE: the topics were being written to, so the differences (%d) may be only lag. Run it again when they are still.", faults)
}
