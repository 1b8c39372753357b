package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/weirstreams/weir/streams"
)

func TestAChangeIsLoggedAtEachStageAndWaitAndAtItsEnd(t *testing.T) {
	var out strings.Builder
	changes := changeLog{log: slog.New(slog.NewTextHandler(&out, nil))}
	work := []streams.WorkStatus{{What: "reading", Done: 5, Total: 9}, {What: "scanning", Done: 7}}
	for _, change := range []*streams.ChangeStatus{
		nil, {Waiting: "the last release"}, {Waiting: "the last release"}, {Stage: 1, Stages: 2, Work: work}, {Stage: 1, Stages: 2, Work: work}, {Stage: 2, Stages: 2}, nil, nil,
	} {
		changes.tell(streams.Status{Generation: 3, Change: change})
	}
	want := []string{
		`"a change is waiting" generation=3 for="the last release"`,
		`"a change is under way" generation=3 stage=1 of=2 work=reading done=5 total=9`,
		`"a change is under way" generation=3 stage=1 of=2 work=scanning done=7`,
		`"a change is under way" generation=3 stage=2 of=2`,
		`"the change is complete" generation=3`,
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	for i, line := range lines {
		if len(lines) != len(want) || !strings.HasSuffix(line, want[i]) {
			t.Fatalf("it logs\n%s", &out)
		}
	}
}
