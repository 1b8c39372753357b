package topics

import (
	"context"
	"fmt"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/kafka/retry"
	"github.com/weirstreams/weir/internal/task"
)

// adoptGraces readies the plan for the graces that earlier releases had, and returns the
// histories for the manifest.
func (m *manifestStore) adoptGraces(ctx context.Context) (task.Graces, error) {
	graces, exclusive := m.Plan.AdoptGraces(m.current.Graces, nil)
	lowered := false
	for step, history := range graces {
		lowered = lowered || history.Now < m.current.Graces[step].Now
	}
	if len(exclusive) > 0 {
		group, err := kafka.DescribeGroup(ctx, m.Client, m.AppID)
		if err != nil {
			return nil, err
		}
		if len(group.Members) > 0 {
			return nil, retry.Later(fmt.Errorf("this release changes the Grace of %q, and the steps after those would drop results if both releases ran at once; "+
				"stop the instances of the other release, and this one goes on", exclusive))
		}
	}
	if !lowered {
		return graces, nil
	}
	// The checkpoints are read only now that no instance moves them.
	contents, err := m.readMeta(ctx, true)
	graces, _ = m.Plan.AdoptGraces(m.current.Graces, contents.Checkpoints)
	return graces, err
}
