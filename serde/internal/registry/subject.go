package registry

import (
	"context"
	"fmt"
	"slices"
)

// IDs returns those of a subject's versions, oldest first. The answer is never cached.
func (r *Registry) IDs(subject string) ([]uint32, error) {
	action := fmt.Sprintf("list the versions of subject %q", subject)
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	versions, err := r.client.SubjectVersions(ctx, subject)
	cancel()
	if err != nil && !notFound(err) {
		return nil, r.explain(action, err)
	}
	var ids []uint32
	for _, version := range slices.Sorted(slices.Values(versions)) {
		ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
		found, err := r.client.SchemaByVersion(ctx, subject, version)
		cancel()
		switch {
		case err == nil:
			ids = append(ids, uint32(found.ID))
		case !notFound(err):
			return nil, r.explain(action, err)
		}
	}
	return ids, nil
}
