package admin

import (
	"fmt"
	"slices"
	"strings"
)

// A Report is the outcome of an audit.
type Report struct {
	Apps []AppReport `json:"apps"`

	// Strays are topics that are named like internal ones, of no app that the cluster
	// shows. They are not checked; an audit of their app by its id does that.
	Strays []string `json:"strays"`

	// Unchecked says what kept the audit from finding or opening an app.
	Unchecked []string `json:"unchecked"`
}

// An AppReport is a report's part on one app.
type AppReport struct {
	AppID    string    `json:"appId"`
	Engine   Engine    `json:"engine"`
	Topics   []string  `json:"topics"`   // those that were looked at
	Findings []Finding `json:"findings"` // the worst first

	// Assumed says what the cluster does not show, and what was taken instead.
	Assumed []string `json:"assumed"`

	// Unchecked names each check that failed, as for a missing ACL.
	Unchecked []string `json:"unchecked"`
}

// Passed reports whether every check was made, and none found more than a [SeverityNote].
func (r *Report) Passed() bool {
	return len(r.Unchecked) == 0 && !slices.ContainsFunc(r.Apps, func(a AppReport) bool {
		return len(a.Unchecked) > 0 || slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Severity != SeverityNote })
	})
}

// A Finding is one thing that is wrong. Its sentences are for people, and may change.
type Finding struct {
	Check    Check    `json:"check"`
	Severity Severity `json:"severity"`
	Topics   []string `json:"topics"`

	Problem string `json:"problem"`
	Loss    string `json:"loss"`              // what is or can be lost
	Advice  string `json:"advice,omitempty"`  // what to do, beyond the command
	Command string `json:"command,omitempty"` // for a shell; none if the fix is in a program's code

	// Fixable says that [Client.Fix] can do what the command does, and that this
	// deletes nothing and is safe under the running app.
	Fixable bool `json:"fixable"`

	fix *fix
}

// A Severity says how bad a finding is.
type Severity string

// The severities.
const (
	SeverityLost   Severity = "lost"    // records are gone already
	SeverityAtRisk Severity = "at-risk" // records can be lost, or be missed by a join
	SeverityNote   Severity = "note"    // worth knowing, and no failure
)

// A Check is a kind of finding.
type Check string

// The checks. docs/admin.md has the rules of each.
const (
	CheckCompactedRepartition Check = "compacted-repartition" // or loop topic
	CheckExpiringRepartition  Check = "expiring-repartition"  // or loop topic
	CheckDeletingChangelog    Check = "deleting-changelog"    // or meta or checkpoint topic
	CheckBriefTombstones      Check = "brief-tombstones"
	CheckExpiringOutput       Check = "expiring-output"
	CheckWeakReplication      Check = "weak-replication"
	CheckUncleanElection      Check = "unclean-election"
	CheckOffsetOutOfRange     Check = "offset-out-of-range"
	CheckRecordsGone          Check = "records-gone"
	CheckTopicGone            Check = "topic-gone"
	CheckHangingTransaction   Check = "hanging-transaction"
	CheckPartitionCount       Check = "partition-count"
	CheckPartitioner          Check = "partitioner"
	CheckKeySchema            Check = "key-schema"
	CheckSplitKeys            Check = "split-keys"
	CheckParkedTable          Check = "parked-table"
	CheckStoppedSource        Check = "stopped-source"
	CheckLaggingSink          Check = "lagging-sink"
)

// A fix is a safe change to a topic's settings.
type fix struct {
	topic     string
	change    map[string]string
	metaTopic string // the meta topic that must hear of it first, if any
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func commas[T any](list []T) string {
	words := make([]string, len(list))
	for i, item := range list {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ",")
}
