package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A Registry is a schema registry, with the answers that it has given so far.
type Registry struct {
	settings Settings
	err      error // why no request can work

	replicas  []replica
	urls      string       // for messages; holds no credentials
	preferred atomic.Int64 // the replica that answered last
	known     atomic.Bool  // some replica has answered like a registry

	ids      Cache[registration, uint32]
	versions Cache[registration, int]
	writers  Cache[name, *Writer]
	misses   misses
	subjects subjectSet
}

// Settings say how a registry is used. Package schemaregistry has an option for each.
type Settings struct {
	NoAutoRegister, UseLatest, Normalize, IgnoreRules bool

	Timeout    time.Duration // for one request to one URL
	ReplicaLag time.Duration
}

// The defaults of Settings.
const (
	DefaultTimeout    = 5 * time.Second
	DefaultReplicaLag = 5 * time.Second
)

// New returns the registry that client talks to. It does no I/O.
func New(client *sr.Client, s Settings) *Registry {
	s.Timeout = cmp.Or(s.Timeout, DefaultTimeout)
	r := &Registry{settings: s}
	switch {
	case client == nil:
		r.err = errors.New("schemaregistry.New got a nil client; make one with sr.NewClient, or use schemaregistry.Connect")
	case s.Timeout < 0:
		r.err = fmt.Errorf("schemaregistry.Timeout is %v; give a time above zero", s.Timeout)
	case s.ReplicaLag < 0:
		r.err = fmt.Errorf("schemaregistry.ReplicaLag is %v; give zero or more", s.ReplicaLag)
	default:
		r.replicas, r.err = replicasOf(client)
	}
	var urls []string
	for _, replica := range r.replicas {
		urls = append(urls, replica.url)
	}
	r.urls = strings.Join(urls, ", ")
	return r
}

// Err returns why no request can work, or nil. The registry may be nil.
func (r *Registry) Err() error {
	if r == nil || r.replicas == nil && r.err == nil {
		return errors.New("the serde has no registry; make one with schemaregistry.Connect or schemaregistry.New")
	}
	return r.err
}

// Ping asks a harmless question. It is about the subject if there is one,
// since a principal may have no right to list the others.
func (r *Registry) Ping(ctx context.Context, subject string) error {
	err := r.outwait(func() error {
		err := r.ask(ctx, func(ctx context.Context, client *sr.Client) (err error) {
			if subject == "" {
				_, err = client.Subjects(ctx)
			} else {
				_, err = client.SubjectVersions(ctx, subject)
			}
			return err
		})
		if errors.As(err, new(*json.UnmarshalTypeError)) {
			return lateError{err} // an empty answer, or else another server's
		}
		return err
	})
	if err == nil || notFound(err) {
		return nil
	}
	return r.explain("check the connection", err)
}
