package verify

import "github.com/weirstreams/weir/apps/weir/internal/scalar"

// A Verdict sums a report up.
type Verdict string

// The verdicts.
const (
	Right  Verdict = "right"
	Wrong  Verdict = "wrong"
	Unsure Verdict = "inconclusive" // an input cannot be read, or the differences may be a program's lag
)

// A Report is the outcome of a comparison.
type Report struct {
	Verdict   Verdict        `json:"verdict"`
	Nests     []*NestReport  `json:"nests"`  // the parents first
	Topics    []*TopicReport `json:"topics"` // the output last
	TempBytes int64          `json:"tempBytes"`
}

// The roles of a NestReport.
const (
	Parents  = "parents"
	Children = "children"
	Lookups  = "lookups"
)

// The ways to tell which row an item of a collection is, from the best to the worst.
const (
	ByID       = "id"
	ByKeyField = "inferred"
	ByValue    = "whole_value"
)

// A NestReport is about the parents, or about one nest in all the families. What is under
// a missing or a stray row counts as missing or stray too.
type NestReport struct {
	Name  string `json:"name"` // the parents' topic, and then each `as` on the way
	Role  string `json:"role"`
	Topic string `json:"topic"`

	Identity       string   `json:"identity,omitempty"`
	IdentityFields []string `json:"identityFields,omitempty"`

	Expected  int64 `json:"expected"`
	Missing   int64 `json:"missing"`
	Stray     int64 `json:"stray"`
	Stale     int64 `json:"stale"`
	Doubled   int64 `json:"doubled"`
	Unordered int64 `json:"outOfOrder"` // lists, not items

	// These are facts of the inputs, and no fault of the output.
	Orphans       int64 `json:"orphans"`
	Dangling      int64 `json:"dangling"` // owners whose lookup finds no row
	NullKeys      int64 `json:"nullForeignKeys"`
	Filtered      int64 `json:"filtered"`
	UnderFiltered int64 `json:"underFiltered"`

	// These fields were not compared.
	OnlyInInput  []string `json:"onlyInInput,omitempty"`
	OnlyInOutput []string `json:"onlyInOutput,omitempty"`

	Examples []Finding `json:"examples"`
}

// Faults counts the differences.
func (n *NestReport) Faults() int64 { return n.Missing + n.Stray + n.Stale + n.Doubled + n.Unordered }

// A TopicReport is about the reading of a topic.
type TopicReport struct {
	Name    string `json:"name"`
	Output  bool   `json:"output"`
	Records int64  `json:"records"`
	Rows    int64  `json:"rows"`

	Keyless      int64 `json:"keyless"`
	SplitKeys    int64 `json:"keysInSeveralPartitions"`
	Unreadable   int64 `json:"unreadable"`
	Superseded   int64 `json:"unreadableButSuperseded"`
	Placeholders int64 `json:"unfilledPlaceholders"`

	Moved           bool `json:"moved"`
	OpenTransaction bool `json:"openTransaction"`
	Truncated       bool `json:"truncated"` // its first records have been deleted

	Examples []Finding `json:"examples"`
}

// A Kind is that of a finding.
type Kind string

// The kinds.
const (
	Missing    Kind = "missing"
	Stray      Kind = "stray"
	Stale      Kind = "stale"
	Doubled    Kind = "doubled"
	Unordered  Kind = "out_of_order"
	Orphan     Kind = "orphan"
	Unreadable Kind = "unreadable"
	Split      Kind = "split_key"
)

// A Finding is one thing that was counted.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Nest   string `json:"nest,omitempty"`
	Topic  string `json:"topic,omitempty"`  // for one that is about a record
	Family Key    `json:"family,omitempty"` // of the output's record
	Parent Key    `json:"parent,omitempty"`
	Key    Key    `json:"key,omitempty"` // none if the item does not show it
	Detail string `json:"detail,omitempty"`
}

// A Key is written in JSON as its one part, or as a list of several.
type Key scalar.Key

func (k Key) String() string { return scalar.Key(k).String() }

// MarshalJSON implements [encoding/json.Marshaler].
func (k Key) MarshalJSON() ([]byte, error) {
	parts := scalar.Key(k).Parts()
	if len(parts) == 1 {
		return parts[0].AppendJSON(nil), nil
	}
	text := []byte{'['}
	for i, part := range parts {
		if i > 0 {
			text = append(text, ',')
		}
		text = part.AppendJSON(text)
	}
	return append(text, ']'), nil
}

func (r *Report) judge() Verdict {
	var wrong, moving, unreadable bool
	for _, n := range r.Nests {
		wrong = wrong || n.Faults() > 0
	}
	for _, t := range r.Topics {
		moving = moving || t.Moved || t.OpenTransaction
		if t.Output {
			wrong = wrong || t.Unreadable > 0
		} else {
			unreadable = unreadable || t.Unreadable > 0
		}
	}
	switch {
	case unreadable, wrong && moving:
		return Unsure
	case wrong:
		return Wrong
	}
	return Right
}
