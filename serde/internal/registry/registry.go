package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A Registry is a schema registry, with the answers that it has given so far.
type Registry struct {
	client       *sr.Client
	urls         string // for messages; holds no credentials
	timeout      time.Duration
	autoRegister bool
	err          error // why no request can work

	ids      Cache[registration, uint32]
	versions Cache[registration, int]
	writers  Cache[uint32, *Writer]
	misses   Cache[uint32, miss]
}

type registration struct{ subject, schema, references string }

func registrationOf(subject string, s sr.Schema) registration {
	return registration{subject, s.Schema, fmt.Sprint(s.References)}
}

// Settings say how a registry is used.
type Settings struct {
	NoAutoRegister bool

	// Timeout is granted per URL, so that a dead first URL leaves time for the next.
	Timeout time.Duration
}

const defaultTimeout = 5 * time.Second

// New returns the registry that client talks to. It does no I/O.
func New(client *sr.Client, s Settings) *Registry {
	r := &Registry{client: client, autoRegister: !s.NoAutoRegister}
	switch {
	case client == nil:
		r.err = errors.New("schemaregistry.New got a nil client; make one with sr.NewClient, or use schemaregistry.Connect")
		return r
	case s.Timeout < 0:
		r.err = fmt.Errorf("schemaregistry.Timeout is %v; give a time above zero", s.Timeout)
		return r
	}
	urls, _ := client.OptValue(sr.URLs).([]string)
	public := make([]string, len(urls))
	for i, u := range urls {
		if public[i], r.err = publicURL(u); r.err != nil {
			return r
		}
	}
	r.urls = strings.Join(public, ", ")
	r.timeout = cmp.Or(s.Timeout, defaultTimeout) * time.Duration(len(urls))
	return r
}

// Err returns why no request can work, or nil. The registry may be nil.
func (r *Registry) Err() error {
	if r == nil || r.client == nil && r.err == nil {
		return errors.New("the serde has no registry; make one with schemaregistry.Connect or schemaregistry.New")
	}
	return r.err
}

// Ping asks a harmless question. It is about the subject if there is one,
// since a principal may have no right to list the others.
func (r *Registry) Ping(ctx context.Context, subject string) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	var err error
	if subject == "" {
		_, err = r.client.Subjects(ctx)
	} else {
		_, err = r.client.SubjectVersions(ctx, subject)
	}
	if err == nil || notFound(err) {
		return nil
	}
	return r.explain("check the connection", err)
}

// ID returns the id of a schema under a subject, and registers it if allowed.
func (r *Registry) ID(subject string, s sr.Schema) (uint32, error) {
	return r.ids.Load(registrationOf(subject, s), func() (uint32, error) {
		// Looking first lets a principal without write access, or a registry
		// in read-only mode, use a schema that is already there.
		found, ok, err := r.lookUp(subject, s)
		if ok || err != nil {
			return uint32(found.ID), err
		}
		return r.register(subject, s)
	})
}

// Version is ID for a schema that another refers to.
func (r *Registry) Version(subject string, s sr.Schema) (int, error) {
	return r.versions.Load(registrationOf(subject, s), func() (int, error) {
		found, ok, err := r.lookUp(subject, s)
		if ok || err != nil {
			return found.Version, err
		}
		if _, err := r.register(subject, s); err != nil {
			return 0, err
		}
		if found, ok, err = r.lookUp(subject, s); !ok && err == nil {
			err = r.explain(fmt.Sprintf("look up subject %q", subject), errors.New("it does not yet show the schema that it has just taken"))
		}
		return found.Version, err
	})
}

func (r *Registry) lookUp(subject string, s sr.Schema) (found sr.SubjectSchema, ok bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()

	if found, err = r.client.LookupSchema(ctx, subject, s); err != nil && !notFound(err) {
		return found, false, r.explain(fmt.Sprintf("look up subject %q", subject), err)
	}
	return found, err == nil, nil
}

func (r *Registry) register(subject string, s sr.Schema) (uint32, error) {
	if !r.autoRegister {
		return 0, setupError{fmt.Errorf("the schema registry at %s does not have this schema under subject %q, and auto-registration is off; "+
			"register it, or remove schemaregistry.NoAutoRegister. The schema: %s", r.urls, subject, s.Schema)}
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()

	const assigned = -1 // by the registry
	id, err := r.client.RegisterSchema(ctx, subject, s, assigned, assigned)
	if err == nil {
		return uint32(id), nil
	}
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok && answer.StatusCode == http.StatusConflict {
		return 0, setupError{fmt.Errorf("the schema registry at %s refuses the schema as incompatible with subject %q (%s); "+
			"give new fields a default and keep old fields' types, or change the subject's compatibility level",
			r.urls, subject, summary(answer))}
	}
	return 0, r.explain(fmt.Sprintf("register a schema under subject %q", subject), err)
}
