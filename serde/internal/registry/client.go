package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A client sends requests to a registry's replicas, and explains their failures.
type client struct {
	settings  Settings
	replicas  []replica
	urls      string       // for messages; holds no credentials
	preferred atomic.Int64 // the replica that answered last
	known     atomic.Bool  // some replica has answered like a registry
}

// A replica is one of a registry's URLs.
type replica struct {
	client *sr.Client
	url    string // holds no credentials
}

// replicasOf makes a client for each URL. One that has them all starts every request
// at the first, and moves on only if the connection fails.
func replicasOf(from *sr.Client) ([]replica, error) {
	urls, _ := from.OptValue(sr.URLs).([]string)
	shared, _ := from.OptValue(sr.HTTPClient).(*http.Client) // which has the TLS settings by now
	replicas := make([]replica, len(urls))
	for i, url := range urls {
		var err error
		if replicas[i].url, err = publicURL(url); err != nil {
			return nil, err
		}
		opts := append(slices.Clip(from.Opts()), sr.URLs(url), sr.HTTPClient(shared), sr.DialTLSConfig(nil))
		if replicas[i].client, err = sr.NewClient(opts...); err != nil {
			return nil, err
		}
	}
	return replicas, nil
}

// ask sends a request to the replica that answered last, and then to the others, until
// one answers. The error is that answer's, or else the first that waiting may cure.
func (c *client) ask(ctx context.Context, request func(context.Context, *sr.Client) error) (failure error) {
	first := c.preferred.Load()
	for i := range int64(len(c.replicas)) {
		at := (first + i) % int64(len(c.replicas))
		bounded, cancel := context.WithTimeout(ctx, c.settings.Timeout)
		err := request(bounded, c.replicas[at].client)
		cancel()
		if err == nil || notFound(err) {
			c.known.Store(true)
		}
		if err == nil || notFound(err) || refusal(err) {
			c.preferred.CompareAndSwap(first, at)
			return err
		}
		if failure == nil || !transient(failure) && transient(err) {
			failure = err
		}
	}
	return failure
}

// A lagError is an answer that a replica also gives while it is behind the leader.
type lagError struct{ error }

func (e lagError) Unwrap() error { return e.error }

func mayBeLag(err error) bool { return errors.As(err, new(lagError)) }

// retryWhileLagging repeats an attempt whose error may be lag, for as long as a replica may lag, and
// then gives each other replica a turn. It blocks, as a request does, so that the callers
// who cannot come back later get the same answer as those who can.
func (c *client) retryWhileLagging(attempt func() error) error {
	deadline := time.Now().Add(c.settings.ReplicaLag)
	err := attempt()
	for pause := 10 * time.Millisecond; mayBeLag(err) && time.Now().Before(deadline); pause = min(2*pause, 500*time.Millisecond) {
		time.Sleep(min(pause, time.Until(deadline)))
		err = attempt()
	}
	first := c.preferred.Load()
	for i := int64(1); mayBeLag(err) && i < int64(len(c.replicas)); i++ {
		c.preferred.Store((first + i) % int64(len(c.replicas)))
		err = attempt()
	}
	return err
}

// version leaves its error for the caller to explain.
func (c *client) version(subject string, version int, params ...sr.Param) (found sr.SubjectSchema, err error) {
	err = c.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
		found, err = client.SchemaByVersion(sr.WithParams(ctx, params...), subject, version)
		return orEmpty(err, found.Schema.Schema == "")
	})
	return found, err
}

// subjectIDs returns the ids of a subject's versions, oldest first. The answer is never cached.
func (c *client) subjectIDs(subject string) ([]uint32, error) {
	action := fmt.Sprintf("list the versions of subject %q", subject)
	var versions []int
	err := c.ask(context.Background(), func(ctx context.Context, client *sr.Client) (err error) {
		versions, err = client.SubjectVersions(ctx, subject)
		return err
	})
	if err != nil && !notFound(err) {
		return nil, c.explain(action, err)
	}
	var ids []uint32
	for _, version := range slices.Sorted(slices.Values(versions)) {
		found, err := c.version(subject, version)
		switch {
		case err == nil:
			ids = append(ids, uint32(found.ID))
		case !notFound(err):
			return nil, c.explain(action, err)
		}
	}
	return ids, nil
}

// URLForm is the fix for a URL that is malformed.
const URLForm = "write it as http://host:8081 or https://user:password@host"

// publicURL checks a registry's URL and returns it without credentials.
func publicURL(raw string) (string, error) {
	u, err := url.Parse(raw)
	// An unescaped / ? or # in a password ends the host early, and the parser
	// then reports the password as a port or a path.
	if err == nil && wellFormed(u) && !strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return u.Scheme + "://" + u.Host + u.EscapedPath(), nil
	}
	if strings.Contains(raw, "@") {
		return "", errors.New("the schema registry URL is malformed, and is not shown as it may hold a password; " +
			URLForm + ", with special characters in the password percent-encoded")
	}
	// The client puts http:// before a scheme that it does not know.
	if strings.Count(raw, "://") > 1 {
		raw = strings.TrimPrefix(raw, "http://")
	}
	return "", fmt.Errorf("the schema registry URL %q is malformed; %s", raw, URLForm)
}

func wellFormed(u *url.URL) bool {
	if u.Hostname() == "" || strings.HasSuffix(u.Host, ":") || strings.Contains(u.Host, ",") {
		return false
	}
	if u.Port() == "" {
		return true
	}
	_, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil
}
