package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/runtime/site"
)

// One instance POSTs a request to a table's URL at another, which answers from its own
// stores alone. So no read is forwarded twice, whatever the directories say. Rows go as
// they are stored, and the instance that was first asked decodes them.
const (
	peerFormat = 1
	routePath  = "/tables/"

	largestRequest = 1 << 20
	bodyTimeout    = 5 * time.Second
)

type peerAnswer struct {
	Format int    `json:"format"`
	Pages  []page `json:"pages"`
}

// peerTransport takes no proxy from the environment, as instances are neighbours.
var peerTransport = &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, ForceAttemptHTTP2: true}

func clientFor(config Config) *http.Client {
	client := http.Client{Transport: peerTransport}
	if config.Client != nil {
		client = *config.Client
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// A peerError lasts until somebody mends the other instance, or the way to it.
type peerError struct{ error }

// post returns another instance's answer if it is a success.
func (r *reader) post(ctx context.Context, s *site.Site, peer site.Peer, q *request) (_ *http.Response, url string, err error) {
	if peer.Address == "" {
		return nil, "", peerError{fmt.Errorf("it has partition %d, and no address; set streams.Config.Address on every instance, and serve the table there with query.Handler", q.Partitions[0])}
	}
	q.Format, q.Changelog = peerFormat, s.Changelogs[r.spec.Store]
	text, _ := json.Marshal(q) // bytes and integers always encode
	url = strings.TrimSuffix(peer.Address, "/") + routePath + r.spec.Name
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err != nil {
		return nil, url, peerError{err}
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header["Idempotency-Key"] = nil // which lets the client try again on a connection that had closed
	response, err := r.client.Do(post)
	if err != nil {
		if fix := kafka.TLSFix(err); fix != "" {
			return nil, url, peerError{fmt.Errorf("%w; %s; the TLS settings are those of query.Config.Client", err, fix)}
		}
		return nil, url, site.Retry("%w", err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, url, failureOf(url, response)
	}
	return response, url, nil
}

func (r *reader) forward(ctx context.Context, s *site.Site, peer site.Peer, q *request) ([]page, error) {
	response, url, err := r.post(ctx, s, peer, q)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, site.Retry("the answer from %s broke off: %w", url, err)
	}
	var answer peerAnswer
	if json.Unmarshal(text, &answer) != nil || answer.Format != peerFormat || len(answer.Pages) != len(q.Partitions) {
		return nil, peerError{fmt.Errorf("the answer from %s is not weir's; %s", url, mountAdvice)}
	}
	return answer.Pages, nil
}

const mountAdvice = "every instance must serve the table with query.Handler, under " + routePath + " at its streams.Config.Address"

func failureOf(url string, response *http.Response) error {
	var f failure
	ours := json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&f) == nil && f.Error != ""
	switch code := response.StatusCode; {
	case ours && f.Retry:
		return site.Retry("%s", strings.TrimSuffix(f.Error, "; "+ErrRetry.Error()))
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return peerError{fmt.Errorf("%s answered %d; give query.Config.Client the credentials that it asks for", url, code)}
	case code == http.StatusTooManyRequests, code > http.StatusNotImplemented:
		return site.Retry("%s answered %d", url, code)
	case ours:
		return peerError{fmt.Errorf("%s answered %d: %s", url, code, f.Error)}
	default:
		return peerError{fmt.Errorf("%s answered %d; %s", url, code, mountAdvice)}
	}
}

// servePeer writes the answer, unless it returns an error.
func (r *reader) servePeer(w http.ResponseWriter, post *http.Request) error {
	if post.ContentLength > largestRequest {
		return &http.MaxBytesError{Limit: largestRequest}
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // not every server has deadlines
	text, err := io.ReadAll(http.MaxBytesReader(w, post.Body, largestRequest))
	var q request
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
		err = json.Unmarshal(text, &q)
	}
	if err != nil {
		return refuse("the body is no request of another instance: %w; to read the table, use GET", err)
	}
	if q.Format != peerFormat {
		return refuse("the request has format %d, and this release knows format %d; to read the table, use GET", q.Format, peerFormat)
	}
	s, err := r.site()
	if err == nil {
		err = r.check(s, &q)
	}
	if err != nil {
		return err
	}
	if q.Items {
		r.serveItems(post.Context(), s, &q, w)
		return nil
	}
	ctx, cancel := context.WithTimeout(post.Context(), r.timeout)
	defer cancel()
	pages, err := r.answer(ctx, s, &q)
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ErrRetry) {
		err = site.Retry("it took over %v, which is Config.Timeout", r.timeout)
	}
	if err == nil {
		write(w, http.StatusOK, peerAnswer{peerFormat, pages})
	}
	return err
}

func (r *reader) check(s *site.Site, q *request) error {
	count := len(r.partitions(s))
	distinct := slices.Compact(slices.Sorted(slices.Values(q.Partitions)))
	switch {
	case len(distinct) == 0 || len(distinct) != len(q.Partitions) || distinct[0] < 0:
		return refuse("the request must name some partitions, each once")
	case q.Key == nil && (q.Rows < 1 || q.Rows > largestPage || q.Bytes > pageBytes/len(distinct)):
		return refuse("a page may have 1 to %d rows, and all pages together %d bytes", largestPage, pageBytes)
	case q.Items && (!r.spec.Grouped || q.Key == nil || len(distinct) > 1):
		return refuse("items are those of one key of a collected table, in one partition")
	case q.Changelog != s.Changelogs[r.spec.Store]:
		return site.Retry("its address leads to another app")
	case int(distinct[len(distinct)-1]) >= count:
		return refuse("the table has only %d partitions", count)
	}
	return nil
}
