package clickhouse

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

const codeHeader = "X-ClickHouse-Exception-Code"

// An exceptionError is the server's refusal of a statement.
type exceptionError struct {
	code int
	text string

	// ofView says that a materialized view failed, which is after the table may have taken the block.
	ofView bool
}

func (e *exceptionError) Error() string { return e.text }

// abridged keeps the end of a long answer too: it quotes a value first, and says where that failed last.
func abridged(text string) string {
	const kept = 1000
	if len(text) <= 2*kept {
		return text
	}
	return strings.ToValidUTF8(text[:kept]+" ... "+text[len(text)-kept:], "")
}

// Codes of exceptions, from ClickHouse's ErrorCodes.cpp.
const (
	badArguments        = 36
	unknownIdentifier   = 47
	unknownDatabase     = 81
	readOnly            = 164
	queryStillRuns      = 216
	tooManyParts        = 252
	thrown              = 395
	settingIsFixed      = 452
	accessDenied        = 497
	authenticationError = 516
	passwordRequired    = 194
	libraryError        = 1001
)

// transientCodes are the codes that another try may not meet.
var transientCodes = []int{
	3, 32, 33, // the request was cut short
	74, 75, 76, 107, 425, // a file or a call of the system failed, as on a disk that is away
	60,                 // the table has just gone, and the next start says what that means
	159, 209, 210, 473, // a timeout, the network, a lock
	201, 202, 203, 241, 243, 439, 745, tooManyParts, // a lack of resources
	queryStillRuns, 236, 394, // the query is in the way of another, or was ended
	225, 242, 244, 285, 286, 319, 517, 999, // replicas and their keeper
}

// limitCodes are those of a setting that limits the rows or bytes of a query.
var limitCodes = []int{158, 191, 307, 396}

// rowErrorCodes are the codes with which a constraint, or the expression of a column or a key, fails on a value.
var rowErrorCodes = []int{6, 26, 27, badArguments, 38, 41, 69, 70, 72, 117, 131, 153, 321, 349, 376, thrown, 407, 441, 467, 469, 675, 676, 691}

func codeOf(err error) int {
	if e, ok := errors.AsType[*exceptionError](err); ok {
		return e.code
	}
	return 0
}

// refusesRow reports whether an insert wrote nothing because of some row. Only then may
// its block be sent again in other pieces.
func refusesRow(err error) bool {
	e, ok := errors.AsType[*exceptionError](err)
	return ok && slices.Contains(rowErrorCodes, e.code) && !e.ofView && !retry.Transient(err)
}

func failsView(err error) bool {
	e, ok := errors.AsType[*exceptionError](err)
	return ok && e.ofView
}

// unanswered leaves out the URL, which is long and says nothing.
func unanswered(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w; add its authority to the system's, or name it in SSL_CERT_FILE", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; check the DSN's scheme and port", err)
	}
	return retry.Later(fmt.Errorf("ClickHouse is unavailable: %w", err))
}

func (s *server) refused(response *http.Response, answer []byte) error {
	code, _ := strconv.Atoi(response.Header.Get(codeHeader)) // there is none from a proxy
	if code == 0 {
		// The page is not quoted, since a proxy may repeat the request's credentials in it.
		err := fmt.Errorf("the answer is %q, and not ClickHouse's", response.Status)
		if status := response.StatusCode; status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
			return retry.Later(err)
		}
		return fmt.Errorf("%w; check that the DSN names the HTTP port, such as 8123 or 8443, and the user and password", err)
	}
	text := strings.TrimSpace(string(answer))
	err := &exceptionError{code: code, text: abridged(text), ofView: strings.Contains(text, "while pushing to view")}
	switch {
	case code == authenticationError || code == passwordRequired:
		return fmt.Errorf("ClickHouse refuses user %q; check the DSN's user and password", s.user)
	case code == unknownDatabase:
		return fmt.Errorf("%w; create it, or check the DSN's database", err)
	case code == accessDenied:
		return fmt.Errorf("%w; have an administrator run GRANT ... TO %s with the grant that it names", err, quote(s.user))
	case code == readOnly || code == settingIsFixed:
		return fmt.Errorf("%w; give user %q a profile that is not read-only and lets it change that setting", err, s.user)
	case slices.Contains(limitCodes, code):
		return fmt.Errorf("%w; lift that limit in the profile of user %q, or in the DSN as ?NAME=0", err, s.user)
	case code == tooManyParts && strings.Contains(err.text, "max_partitions_per_insert_block"):
		return fmt.Errorf("%w; partition the table more coarsely, or add ?max_partitions_per_insert_block=0 to the DSN", err)
	case code == thrown && strings.Contains(err.text, "Exception: "+fencedText):
		return retry.Later(errors.New(fencedText))
	case code == thrown && strings.Contains(err.text, "Exception: "+shadowedText):
		return errShadowed
	case slices.Contains(transientCodes, code), code == badArguments && strings.Contains(text, "because it's affected by mutation"),
		code == libraryError && strings.Contains(text, "filesystem_error"):
		return retry.Later(fmt.Errorf("ClickHouse is busy: %w", err))
	}
	return err
}
