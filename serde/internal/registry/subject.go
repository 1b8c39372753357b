package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
)

// IDs returns those of a subject's versions, oldest first. The answer is never cached.
func (r *Registry) IDs(subject string) ([]uint32, error) {
	action := fmt.Sprintf("list the versions of subject %q", subject)
	var versions []int
	err := r.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
		versions, err = client.SubjectVersions(ctx, subject)
		return err
	})
	if err != nil && !notFound(err) {
		return nil, r.explain(action, err)
	}
	var ids []uint32
	for _, version := range slices.Sorted(slices.Values(versions)) {
		found, err := r.version(subject, version)
		switch {
		case err == nil:
			ids = append(ids, uint32(found.ID))
		case !notFound(err):
			return nil, r.explain(action, err)
		}
	}
	return ids, nil
}

// version leaves its error for the caller to explain.
func (r *Registry) version(subject string, version int, params ...sr.Param) (found sr.SubjectSchema, err error) {
	err = r.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
		found, err = client.SchemaByVersion(sr.WithParams(ctx, params...), subject, version)
		return orEmpty(err, found.Schema.Schema == "")
	})
	return found, err
}

// Subjects returns those of the client's own context that start with a prefix, in order.
func (r *Registry) Subjects(prefix string) (own []string, err error) {
	var all []string
	err = r.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
		all, err = client.Subjects(ctx)
		return err
	})
	if err != nil {
		return nil, r.explain("list the subjects", err)
	}
	// The list may have those of every context, and does not show which is the client's.
	for _, listed := range all {
		subject := unqualified(listed)
		if !strings.HasPrefix(subject, prefix) {
			continue
		}
		found := subject == listed
		if !found {
			ids, err := r.IDs(subject)
			if err != nil {
				return nil, err
			}
			found = len(ids) > 0
		}
		if found {
			own = append(own, subject)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(own))), nil
}

// Delete soft-deletes a subject, so its ids still give their schemas. A missing one is no error.
func (r *Registry) Delete(subject string) error {
	err := r.ask(context.Background(), func(ctx context.Context, client *sr.Client) error {
		_, err := client.DeleteSubject(ctx, subject, sr.SoftDelete)
		return err
	})
	if err == nil || notFound(err) {
		return nil
	}
	return r.explain(fmt.Sprintf("delete subject %q", subject), err)
}

// A subjectSet holds the subjects of the user's topics, up to a limit.
type subjectSet struct {
	mu     sync.Mutex
	sorted []string
}

// NoteSubject offers a subject's schemas to the internal topics. See [Entry].
func (r *Registry) NoteSubject(subject string) {
	s := &r.subjects
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, found := slices.BinarySearch(s.sorted, subject); !found && len(s.sorted) < cacheLimit {
		s.sorted = slices.Insert(s.sorted, at, subject)
	}
}

func (s *subjectSet) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sorted)
}
