package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weirstreams/weir/serde"
)

// notFound tells a registry's "no such subject, version or schema" from the 404
// of a server that is no registry.
func notFound(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return false
	}
	switch answer.ErrorCode {
	case sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code, sr.ErrSchemaNotFound.Code:
		return true
	}
	return false
}

// Misconfigured marks an error as no fault of the record at hand.
func Misconfigured(err error) error { return setupError{err} }

type setupError struct{ error }

func (e setupError) Unwrap() []error { return []error{e.error, serde.ErrMisconfigured} }

// explain turns a failed request into an error that names the fix, and says
// either that waiting may help or that the setup is wrong.
func (r *Registry) explain(action string, err error) error {
	if err = r.describe(action, err); errors.Is(err, serde.ErrUnavailable) {
		return err
	}
	return setupError{err}
}

func (r *Registry) describe(action string, err error) error {
	const wrongServer = "%s: the server at %s does not answer like a schema registry (%s); check the URL's port and path"

	answer, answered := errors.AsType[*sr.ResponseError](err)
	if !answered {
		_, notJSON := errors.AsType[*json.SyntaxError](err)
		_, otherJSON := errors.AsType[*json.UnmarshalTypeError](err)
		if notJSON || otherJSON {
			return fmt.Errorf(wrongServer, action, r.urls, "unexpected content")
		}
		if errors.Is(err, serde.ErrMisconfigured) { // as the transport has found
			return fmt.Errorf("%s: schema registry at %s: %w", action, r.urls, err)
		}
		return fmt.Errorf("%s: schema registry at %s: %w (%w); check that it is running and that the URL is right",
			action, r.urls, serde.ErrUnavailable, err)
	}

	switch status := answer.StatusCode; {
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return fmt.Errorf("%s: schema registry at %s: %w (%s); check its health and load",
			action, r.urls, serde.ErrUnavailable, summary(answer))
	case status == http.StatusUnauthorized:
		return fmt.Errorf("%s: the schema registry at %s wants valid credentials (%s); "+
			"give it a user and password or a token, or correct those that it was given",
			action, r.urls, summary(answer))
	case status == http.StatusForbidden:
		return fmt.Errorf("%s: the schema registry at %s forbids it (%s); grant this principal access to the subject",
			action, r.urls, summary(answer))
	case status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%s: the schema registry at %s refuses (%s); check the schema and the registry's mode",
			action, r.urls, summary(answer))
	default:
		return fmt.Errorf(wrongServer, action, r.urls, summary(answer))
	}
}

// summary fits an answer on one line, since a proxy may send a page of HTML.
func summary(answer *sr.ResponseError) string {
	return fmt.Sprintf("HTTP %d: %.400s", answer.StatusCode, strings.Join(strings.Fields(answer.Error()), " "))
}
