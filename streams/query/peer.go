package query

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/weirstreams/weir/internal/kafka"
	"github.com/weirstreams/weir/internal/runtime/queryable"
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

// A peerError lasts until somebody fixes the other instance, or the way to it.
type peerError struct{ error }

// A peerClient sends requests for one table to other instances.
type peerClient struct {
	http         *http.Client
	table, store string
}

// post returns another instance's answer if it is a success.
func (c peerClient) post(ctx context.Context, s *queryable.Instance, peer queryable.Peer, q *request) (_ *http.Response, url string, err error) {
	if peer.Address == "" {
		return nil, "", peerError{fmt.Errorf("it has partition %d, and no address; set streams.Config.Address on every instance, and serve the table there with query.Handler", q.Partitions[0])}
	}
	q.Format, q.Changelog = peerFormat, s.Changelogs[c.store]
	text, _ := json.Marshal(q) // bytes and integers always encode
	url = strings.TrimSuffix(peer.Address, "/") + routePath + c.table
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err != nil {
		return nil, url, peerError{err}
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header["Idempotency-Key"] = nil // which lets the client try again on a connection that had closed
	response, err := c.http.Do(post)
	if err != nil {
		if fix := kafka.TLSFix(err); fix != "" {
			return nil, url, peerError{fmt.Errorf("%w; %s; the TLS settings are those of query.Config.Client", err, fix)}
		}
		return nil, url, queryable.Retry("%w", err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, url, failureOf(url, response)
	}
	return response, url, nil
}

func (c peerClient) forward(ctx context.Context, s *queryable.Instance, peer queryable.Peer, q *request) ([]page, error) {
	response, url, err := c.post(ctx, s, peer, q)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, queryable.Retry("the answer from %s broke off: %w", url, err)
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
		return queryable.Retry("%s", strings.TrimSuffix(f.Error, "; "+ErrRetry.Error()))
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return peerError{fmt.Errorf("%s answered %d; give query.Config.Client the credentials that it asks for", url, code)}
	case code == http.StatusTooManyRequests, code > http.StatusNotImplemented:
		return queryable.Retry("%s answered %d", url, code)
	case ours:
		return peerError{fmt.Errorf("%s answered %d: %s", url, code, f.Error)}
	default:
		return peerError{fmt.Errorf("%s answered %d; %s", url, code, mountAdvice)}
	}
}

func (c peerClient) items(ctx context.Context, s *queryable.Instance, peer queryable.Peer, q *request, visit func(item []byte) error) error {
	response, url, err := c.post(ctx, s, peer, q)
	if err != nil {
		return fmt.Errorf("instance %q: %w", peer.ID, err)
	}
	defer response.Body.Close()
	answer := bufio.NewReader(response.Body)
	var item bytes.Buffer // which grows only by what really comes
	for {
		size, err := binary.ReadUvarint(answer)
		if size == 0 && err == nil {
			return nil
		}
		item.Reset()
		if err == nil {
			_, err = io.CopyN(&item, answer, int64(size-1))
		}
		if err != nil {
			return queryable.Retry("the answer from %s broke off: %w", url, err)
		}
		if err := visit(append([]byte{}, item.Bytes()...)); err != nil {
			return err
		}
	}
}
