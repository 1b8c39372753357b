package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A replica is one of a registry's URLs.
type replica struct {
	client *sr.Client
	url    string // holds no credentials
}

// replicasOf makes a client for each URL. One that has them all starts every request
// at the first, and moves on only if the connection fails.
func replicasOf(client *sr.Client) ([]replica, error) {
	urls, _ := client.OptValue(sr.URLs).([]string)
	shared, _ := client.OptValue(sr.HTTPClient).(*http.Client) // which has the TLS settings by now
	replicas := make([]replica, len(urls))
	for i, url := range urls {
		var err error
		if replicas[i].url, err = publicURL(url); err != nil {
			return nil, err
		}
		opts := append(slices.Clip(client.Opts()), sr.URLs(url), sr.HTTPClient(shared), sr.DialTLSConfig(nil))
		if replicas[i].client, err = sr.NewClient(opts...); err != nil {
			return nil, err
		}
	}
	return replicas, nil
}

// ask sends a request to the replica that answered last, and then to the others, until
// one answers. The error is that answer's, or else the first that waiting may cure.
func (r *Registry) ask(ctx context.Context, request func(context.Context, *sr.Client) error) (failure error) {
	first := r.preferred.Load()
	for i := range int64(len(r.replicas)) {
		at := (first + i) % int64(len(r.replicas))
		bounded, cancel := context.WithTimeout(ctx, r.settings.Timeout)
		err := request(bounded, r.replicas[at].client)
		cancel()
		if err == nil || notFound(err) {
			r.known.Store(true)
		}
		if err == nil || notFound(err) || refusal(err) {
			r.preferred.CompareAndSwap(first, at)
			return err
		}
		if failure == nil || !passing(failure) && passing(err) {
			failure = err
		}
	}
	return failure
}

// A lateError is an answer that a replica also gives while it is behind the leader.
type lateError struct{ error }

func (e lateError) Unwrap() error { return e.error }

func late(err error) bool { return errors.As(err, new(lateError)) }

// outwait repeats an attempt whose error is late, for as long as a replica may lag, and
// then gives each other replica a turn. It blocks, as a request does, so that the callers
// who cannot come back later get the same answer as those who can.
func (r *Registry) outwait(attempt func() error) error {
	deadline := time.Now().Add(r.settings.ReplicaLag)
	err := attempt()
	for pause := 10 * time.Millisecond; late(err) && time.Now().Before(deadline); pause = min(2*pause, 500*time.Millisecond) {
		time.Sleep(min(pause, time.Until(deadline)))
		err = attempt()
	}
	first := r.preferred.Load()
	for i := int64(1); late(err) && i < int64(len(r.replicas)); i++ {
		r.preferred.Store((first + i) % int64(len(r.replicas)))
		err = attempt()
	}
	return err
}
