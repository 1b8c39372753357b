package protocol_test

import (
	"testing"

	"github.com/weirstreams/weir/internal/protocol"
	"github.com/weirstreams/weir/internal/protocol/assign"
)

func TestNobodyHasATaskWhileTheMembersAreOfTwoVersions(t *testing.T) {
	for _, test := range []struct{ first, second, tasks int }{{0, 0, 4}, {0, 1, 0}, {3, 2, 0}, {3, 3, 4}} {
		subs := []assign.Sub{{Inputs: []string{"in"}, Partitions: 4}}
		members := []assign.Member{{Version: test.first, Workers: 1, Subs: subs}, {Version: test.second, Workers: 1, Subs: subs}}
		tasks := 0
		for _, a := range protocol.Assign(members, nil) {
			tasks += len(a.Roles)
			if latest := max(test.first, test.second); a.Version != latest {
				t.Errorf("%+v: a member is told of version %d", test, a.Version)
			}
		}
		if tasks != test.tasks {
			t.Errorf("%+v: %d tasks were given out", test, tasks)
		}
	}
}
