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
	case sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code, sr.ErrSchemaNotFound.Code, sr.ErrSubjectSoftDeleted.Code:
		return true
	}
	return false
}

// statusOf returns 0 if the error is no HTTP answer.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return answer.StatusCode
	}
	return 0
}

// refusal reports whether a request failed as it would on every replica.
func refusal(err error) bool {
	switch statusOf(err) {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

func unimplemented(err error) bool { return statusOf(err) == http.StatusNotImplemented }

// transient reports whether a request failed in a way that waiting may cure.
func transient(err error) bool {
	if status := statusOf(err); status != 0 {
		return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	}
	return err != nil && !unexpectedContent(err) && !errors.Is(err, serde.ErrMisconfigured)
}

func unexpectedContent(err error) bool {
	return errors.As(err, new(*json.SyntaxError)) || errors.As(err, new(*json.UnmarshalTypeError))
}

var errEmpty = lagError{errors.New("its answer is empty")}

// orEmpty fails a request that has succeeded with nothing to show.
func orEmpty(err error, empty bool) error {
	if err == nil && empty {
		return errEmpty
	}
	return err
}

// Unavailable reports whether an error of this package says that waiting may help.
func Unavailable(err error) bool { return errors.Is(err, serde.ErrUnavailable) }

// Misconfigured marks an error as no fault of the record at hand.
func Misconfigured(err error) error { return setupError{err} }

type setupError struct{ error }

func (e setupError) Unwrap() []error { return []error{e.error, serde.ErrMisconfigured} }

// explain turns a failed request into an error that names the fix, and says
// either that waiting may help or that the setup is wrong.
func (c *client) explain(action string, err error) error {
	err = c.describe(action, err)
	if Unavailable(err) {
		return err
	}
	return setupError{err}
}

func (c *client) describe(action string, err error) error {
	answer, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case unexpectedContent(err):
		return c.wrongServer(action, "unexpected content")
	case !answered && !transient(err): // as the transport has found
		return fmt.Errorf("%s: schema registry at %s: %w", action, c.urls, err)
	case !answered:
		return fmt.Errorf("%s: schema registry at %s: %w (%w); check that it is running and that the URL is right",
			action, c.urls, serde.ErrUnavailable, err)
	case transient(err):
		return fmt.Errorf("%s: schema registry at %s: %w (%s); check its health and load",
			action, c.urls, serde.ErrUnavailable, summary(answer))
	case answer.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s: the schema registry at %s wants valid credentials (%s); "+
			"give it a user and password or a token, or correct those that it was given",
			action, c.urls, summary(answer))
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: the schema registry at %s forbids it (%s); grant this principal access to the subject",
			action, c.urls, summary(answer))
	case refusal(err):
		return fmt.Errorf("%s: the schema registry at %s refuses (%s); check the schema and the registry's mode",
			action, c.urls, summary(answer))
	}
	return c.wrongServer(action, summary(answer))
}

// wrongServer blames the URL only if that has never worked. Otherwise a proxy is likely
// to be answering for a registry that is down.
func (c *client) wrongServer(action, answer string) error {
	const strange = "%s: the server at %s does not answer like a schema registry (%s)"
	if c.known.Load() {
		return fmt.Errorf(strange+", though it did before: %w; check its health, and any proxy before it", action, c.urls, answer, serde.ErrUnavailable)
	}
	return fmt.Errorf(strange+"; check the URL's port and path", action, c.urls, answer)
}

// summary fits an answer on one line, since a proxy may send a page of HTML.
func summary(answer *sr.ResponseError) string {
	return fmt.Sprintf("HTTP %d: %.400s", answer.StatusCode, strings.Join(strings.Fields(answer.Error()), " "))
}
