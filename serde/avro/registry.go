package avro

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A Registry is a schema registry, with the answers that it has given so far.
// Share one among all serdes. It needs no closing.
type Registry struct {
	client       *sr.Client
	urls         string // for messages; holds no credentials
	timeout      time.Duration
	autoRegister bool
	err          error // why no request can work

	ids     cache[registration, uint32]
	writers cache[uint32, *schema]
	misses  cache[uint32, miss]
}

type registration struct{ subject, schema string }

// requestTimeout is granted per URL, so that a dead first URL leaves time for
// the next.
const requestTimeout = 5 * time.Second

// A RegistryOption changes how a [Registry] is used.
type RegistryOption func(*Registry)

// NoAutoRegister makes serdes look their schema up under its subject and fail
// if it is not there, like Java's auto.register.schemas=false.
func NoAutoRegister() RegistryOption {
	return func(r *Registry) { r.autoRegister = false }
}

// NewRegistry returns the registry that client talks to. It does no I/O.
func NewRegistry(client *sr.Client, opts ...RegistryOption) *Registry {
	r := &Registry{client: client, autoRegister: true}
	for _, opt := range opts {
		opt(r)
	}
	if client == nil {
		r.err = errors.New("avro.NewRegistry got a nil client; make one with sr.NewClient, or use avro.Connect")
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
	r.timeout = requestTimeout * time.Duration(len(urls))
	return r
}

// ping asks a harmless question. It is about the subject if there is one,
// since a principal may have no right to list the others.
func (r *Registry) ping(ctx context.Context, subject string) error {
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

// id returns the id of a schema under a subject, and registers it if allowed.
func (r *Registry) id(subject, text string) (uint32, error) {
	return r.ids.load(registration{subject, text}, func() (uint32, error) {
		ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
		defer cancel()

		// Looking first lets a principal without write access, or a registry
		// in read-only mode, use a schema that is already there.
		found, err := r.client.LookupSchema(ctx, subject, sr.Schema{Schema: text})
		switch {
		case err == nil:
			return uint32(found.ID), nil
		case !notFound(err):
			return 0, r.explain(fmt.Sprintf("look up subject %q", subject), err)
		case !r.autoRegister:
			return 0, setupError{fmt.Errorf("the schema registry at %s does not have this schema under subject %q, and auto-registration is off; "+
				"register it, or remove avro.NoAutoRegister. The schema: %s", r.urls, subject, text)}
		}
		return r.register(subject, text)
	})
}

func (r *Registry) register(subject, text string) (uint32, error) {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()

	const assigned = -1 // by the registry
	id, err := r.client.RegisterSchema(ctx, subject, sr.Schema{Schema: text}, assigned, assigned)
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
