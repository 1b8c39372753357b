package target

import (
	"strings"
	"testing"
)

// The migration is run on tables that a release has made, and on new ones, which must be alike.
func TestTheProgressTableOfFormat1NeverChanges(t *testing.T) {
	const want = `weir_sink_progress ( app_id text NOT NULL, partition integer NOT NULL, format integer NOT NULL, topic text NOT NULL, ` +
		`topic_id uuid NOT NULL, epoch bigint NOT NULL, next_offset bigint NOT NULL, table_name text NOT NULL, target regclass, ` +
		`columns text[] NOT NULL DEFAULT '{}', PRIMARY KEY (app_id, partition))`
	if got := progressTable + " " + strings.Join(strings.Fields(progressColumns), " "); got != want {
		t.Errorf("it is %s", got)
	}
}
