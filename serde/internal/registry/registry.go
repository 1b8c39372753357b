package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A Registry is a schema registry, with the answers that it has given so far.
type Registry struct {
	err       error // why no request can work
	client    *client
	writers   *writerCache
	registrar *Registrar

	_ [0]func() // forbids ==, so that schemaregistry.Client can gain any field
}

// Settings say how a registry is used. Package schemaregistry has an option for each.
type Settings struct {
	NoAutoRegister, UseLatest, Normalize, IgnoreRules bool

	Timeout    time.Duration // for one request to one URL
	ReplicaLag time.Duration
}

func (s Settings) registers() bool { return !s.NoAutoRegister && !s.UseLatest }

// The defaults of Settings.
const (
	DefaultTimeout    = 5 * time.Second
	DefaultReplicaLag = 5 * time.Second
)

// New returns the registry that client talks to. It does no I/O.
func New(from *sr.Client, s Settings) *Registry {
	s.Timeout = cmp.Or(s.Timeout, DefaultTimeout)
	c := &client{settings: s}
	r := &Registry{client: c, writers: &writerCache{client: c}}
	r.registrar = &Registrar{client: c, writers: r.writers}
	switch {
	case from == nil:
		r.err = errors.New("schemaregistry.New got a nil client; make one with sr.NewClient, or use schemaregistry.Connect")
	case s.Timeout < 0:
		r.err = fmt.Errorf("schemaregistry.Timeout is %v; give a time above zero", s.Timeout)
	case s.ReplicaLag < 0:
		r.err = fmt.Errorf("schemaregistry.ReplicaLag is %v; give zero or more", s.ReplicaLag)
	default:
		c.replicas, r.err = replicasOf(from)
	}
	var urls []string
	for _, replica := range c.replicas {
		urls = append(urls, replica.url)
	}
	c.urls = strings.Join(urls, ", ")
	return r
}

// Err returns why no request can work, or nil. The registry may be nil.
func (r *Registry) Err() error {
	if r == nil || r.client == nil {
		return errors.New("the serde has no registry; make one with schemaregistry.Connect or schemaregistry.New")
	}
	return r.err
}

// Registers reports whether a schema that is missing may be added.
func (r *Registry) Registers() bool { return r.client == nil || r.client.settings.registers() }

// Registrar returns the part that gives ids to the schemas that records are written with.
func (r *Registry) Registrar() *Registrar { return r.registrar }

// Ping asks a harmless question. It is about the subject if there is one,
// since a principal may have no right to list the others.
func (r *Registry) Ping(ctx context.Context, subject string) error {
	err := r.client.retryWhileLagging(func() error {
		err := r.client.ask(ctx, func(ctx context.Context, client *sr.Client) (err error) {
			if subject == "" {
				_, err = client.Subjects(ctx)
			} else {
				_, err = client.SubjectVersions(ctx, subject)
			}
			return err
		})
		if errors.As(err, new(*json.UnmarshalTypeError)) {
			return lagError{err} // an empty answer, or else another server's
		}
		return err
	})
	if err == nil || notFound(err) {
		return nil
	}
	return r.client.explain("check the connection", err)
}

// Writer returns the schema that an id names in the records of a subject, which may be empty.
func (r *Registry) Writer(subject string, id uint32) (*Writer, error) {
	w, err := r.writers.get(name{subject, id})
	if err == nil {
		err = checkRules(w, reading, r.client.settings)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// IDs returns those of a subject's versions, oldest first. The answer is never cached.
func (r *Registry) IDs(subject string) ([]uint32, error) { return r.client.subjectIDs(subject) }

// Subjects returns those of the client's own context that start with a prefix, in order.
func (r *Registry) Subjects(prefix string) (own []string, err error) {
	var all []string
	err = r.client.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
		all, err = client.Subjects(ctx)
		return err
	})
	if err != nil {
		return nil, r.client.explain("list the subjects", err)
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
	err := r.client.ask(context.Background(), func(ctx context.Context, client *sr.Client) error {
		_, err := client.DeleteSubject(ctx, subject, sr.SoftDelete)
		return err
	})
	if err == nil || notFound(err) {
		return nil
	}
	return r.client.explain(fmt.Sprintf("delete subject %q", subject), err)
}
