package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/internal/shell"
)

// A Registrar finds the ids of the schemas that records are written with, and registers them if it may.
type Registrar struct {
	*client
	writers  *writerCache
	ids      Cache[registration, uint32]
	versions Cache[registration, int]
	subjects subjectSet
}

type registration struct{ subject, schema, references string }

func registrationOf(subject string, s sr.Schema) registration {
	return registration{subject, s.Schema, fmt.Sprint(s.References)}
}

// ID returns the id of exactly this schema under a subject, and registers it if allowed.
func (r *Registrar) ID(subject string, s sr.Schema) (uint32, error) {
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
func (r *Registrar) Version(subject string, s sr.Schema) (int, error) {
	return r.versions.Load(registrationOf(subject, s), func() (int, error) {
		found, ok, err := r.lookUp(subject, s)
		if ok || err != nil {
			return found.Version, err
		}
		if _, err := r.register(subject, s); err != nil {
			return 0, err
		}
		found, ok, err = r.lookUp(subject, s)
		if !ok && err == nil {
			err = lagError{r.explain(fmt.Sprintf("look up subject %q", subject), errNotYetShown)}
		}
		return found.Version, err
	})
}

var errNotYetShown = errors.New("it does not yet show the schema that it has just taken")

func (r *Registrar) normalized(ctx context.Context) context.Context {
	if r.settings.Normalize {
		return sr.WithParams(ctx, sr.Normalize)
	}
	return ctx
}

func (r *Registrar) lookUp(subject string, s sr.Schema) (found sr.SubjectSchema, ok bool, err error) {
	err = r.ask(r.normalized(context.Background()), func(ctx context.Context, client *sr.Client) (err error) {
		found, err = client.LookupSchema(ctx, subject, s)
		return orEmpty(err, found.ID == 0)
	})
	if err != nil && !notFound(err) {
		return found, false, r.explain(fmt.Sprintf("look up subject %q", subject), err)
	}
	return found, err == nil, nil
}

func (r *Registrar) register(subject string, s sr.Schema) (uint32, error) {
	if !r.settings.registers() {
		return 0, r.unregistered(subject, s)
	}
	var id int
	err := r.ask(r.normalized(context.Background()), func(ctx context.Context, client *sr.Client) (err error) {
		const assigned = -1 // by the registry
		id, err = client.RegisterSchema(ctx, subject, s, assigned, assigned)
		return orEmpty(err, id == 0)
	})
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

// unregistered may be lag, since a deployment may have registered the schema a moment ago.
func (r *Registrar) unregistered(subject string, s sr.Schema) error {
	body, err := json.Marshal(s)
	if err != nil {
		return setupError{err}
	}
	own := r.replicas[0]
	target := strings.TrimSuffix(own.url, "/")
	if name, _ := own.client.OptValue(sr.DefaultSchemaContext).(string); name != "" && name != "." {
		target += "/contexts/" + url.PathEscape(name)
	}
	target += "/subjects/" + url.PathEscape(subject) + "/versions"
	return lagError{setupError{fmt.Errorf("the schema registry at %s does not have this schema under subject %q, and auto-registration is off; "+
		"remove schemaregistry.NoAutoRegister (auto.register.schemas=false), or register it: curl -H 'Content-Type: application/json' -d %s %s",
		r.urls, subject, shell.Quote(string(body)), shell.Quote(target))}}
}
