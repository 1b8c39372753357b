package topics

import (
	"context"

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
		if err := m.RequireAlone(ctx); err != nil {
			return nil, err
		}
	}
	if !lowered {
		return graces, nil
	}
	// The checkpoints are read only now that no instance moves them.
	contents, err := m.readOwn(ctx, true)
	graces, _ = m.Plan.AdoptGraces(m.current.Graces, contents.Checkpoints)
	return graces, err
}
