package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// A registry may have several contexts, each of which counts its ids from 1. A qualified
// subject names one, as in ":.east:orders-value", and ":.east:" stands for any of its
// subjects. Given an id and a plain subject, a registry looks for that pair in every
// context, and failing that for the id in the default one.

// contextOf returns the qualifier of a subject, or "" for the default context.
func contextOf(subject string) string {
	if !strings.HasPrefix(subject, ":.") || strings.HasPrefix(subject, ":.:") {
		return ""
	}
	return subject[:strings.IndexByte(subject[1:], ':')+2]
}

func unqualified(subject string) string {
	return strings.TrimPrefix(subject[len(contextOf(subject)):], ":.:")
}

// subjectsToAsk returns what to ask for an id with, in order. Under a qualified subject a
// registry finds only that subject's ids, and a context in the URL qualifies them all.
func subjectsToAsk(subject string) []string {
	return slices.Compact([]string{subject, contextOf(subject)})
}

// A location is where an id's schema is.
type location struct {
	subject string // that finds it; may be a context alone
	certain bool   // the subject's qualifier, or its lack of one, is the schema's context
}

// errElsewhere may be lag, since an id that has yet to reach the subject's context is
// answered from the default one.
var errElsewhere = lagError{errors.New("the id is not in the context of its subject")}

// locate finds an id's context. With errElsewhere it also returns the place that the
// registry gave instead.
func (c *writerCache) locate(n name) (location, error) {
	if unqualified(n.subject) == "" {
		return location{n.subject, true}, nil
	}
	users, err := c.usersOf(n)
	if err != nil || len(users) == 0 {
		return location{subject: n.subject}, err
	}
	for _, user := range users {
		if unqualified(user.Subject) == unqualified(n.subject) {
			return location{user.Subject, true}, nil
		}
	}

	// The producer names its subjects in another way, or else the replica lags.
	found := location{contextOf(users[0].Subject), true}
	const newest = -1
	latest, err := c.version(n.subject, newest)
	switch {
	case transient(err):
		return found, c.explain(fmt.Sprintf("fetch subject %q", n.subject), err)
	case err == nil && contextOf(latest.Subject) != found.subject:
		return found, errElsewhere
	}
	return found, nil
}

// usersOf returns the qualified subjects that have an id. There are none if the registry
// lacks the id, or cannot or will not tell.
func (c *writerCache) usersOf(n name) (users []sr.SubjectVersion, err error) {
	for _, subject := range subjectsToAsk(n.subject) {
		err = c.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
			users, err = client.SchemaVersionsByID(sr.WithParams(ctx, sr.Subject(subject), sr.ShowDeleted), int(n.id))
			return err
		})
		if !notFound(err) {
			break
		}
	}
	if transient(err) && !unimplemented(err) {
		return nil, c.explain(fmt.Sprintf("fetch schema id %d", n.id), err)
	}
	return users, nil
}

// qualifier returns what must be kept beside w's id to find w again, or "" if the id
// alone will do.
func (c *writerCache) qualifier(w *Writer, at location) (string, error) {
	subject := at.subject
	if at.certain {
		subject = contextOf(subject)
	}
	if subject == "" {
		return "", nil
	}
	// The client's own context may be any, and need not show in its URL.
	bare, err := c.fetchAt(w.ID, location{certain: true})
	switch {
	case Unavailable(err):
		return "", err
	case err == nil && bare.Type == w.Type && bare.Text == w.Text && slices.Equal(bare.Referenced, w.Referenced):
		return "", nil
	}
	return subject, nil
}
