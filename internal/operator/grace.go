package operator

import "github.com/weirstreams/weir/internal/plan"

// RequireGrace reports a step that drops late records and was not given a Grace, so
// that no record is lost to a default that nobody chose.
func RequireGrace(b *plan.Builder, n *plan.Node, options map[string]any) {
	if _, given := options[Grace]; !given {
		b.Errorf(n, "it drops records that come late, so it must be told how far out of order an input partition may be; "+
			"add an option such as topology.Grace(time.Minute), or topology.Grace(0) to wait for none. "+
			"An app that has already run without the option keeps its state and its results with topology.Grace(0)")
	}
}
