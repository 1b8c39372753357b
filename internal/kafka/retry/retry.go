package retry

import (
	"context"
	"errors"
	"log/slog"
	"math/bits"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// Later marks an error, or nil, as worth another try.
func Later(err error) error {
	if err == nil {
		return nil
	}
	return transient{err}
}

// Kafka marks the error of a Kafka request, or nil, as worth another try, unless
// it is an answer that the broker would give again.
func Kafka(err error) error {
	if answer, ok := errors.AsType[*kerr.Error](err); ok && !answer.Retriable && !errors.Is(err, kerr.UnknownServerError) {
		return err
	}
	return Later(err)
}

// permanent are the answers that a new producer would get again.
var permanent = []error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord, kerr.InvalidTransactionTimeout,
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed, kerr.SaslAuthenticationFailed,
	kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat, kerr.UnsupportedCompressionType, kerr.PolicyViolation,
}

// Transaction is Kafka for a caller that will try again with a new producer, or as a new
// member of its group. That cures most answers, even those that say it has been fenced.
func Transaction(err error) error {
	if slices.ContainsFunc(permanent, func(answer error) bool { return errors.Is(err, answer) }) {
		return err
	}
	return Later(err)
}

// Transient reports whether an error is worth another try.
func Transient(err error) bool { return errors.As(err, new(transient)) }

// Do calls try until it gives anything but a transient error, or ctx ends. In
// that case it returns the last error that was not caused by the ending.
func Do(ctx context.Context, log *slog.Logger, what string, try func(context.Context) error) error {
	var last error
	for tries := 1; ; tries++ {
		err := try(ctx)
		if !Transient(err) {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if Pause(ctx, log, what, err, tries) != nil {
			return last
		}
	}
}

// While is Do without a log, for a caller that says which errors are worth another try.
func While(ctx context.Context, again func(error) bool, try func() error) error {
	for tries := 0; ; tries++ {
		if err := try(); err == nil || !again(err) || Sleep(ctx, backoff(tries)) != nil {
			return err
		}
	}
}

// Tolerate logs a transient error and returns nil, for a caller that will try again anyway.
func Tolerate(log *slog.Logger, what string, err error) error {
	if !Transient(err) {
		return err
	}
	log.Warn("waiting", "for", what, "cause", err)
	return nil
}

// Pause waits before another try, longer with each one, and says so less and
// less often. It returns an error if ctx ends.
func Pause(ctx context.Context, log *slog.Logger, what string, cause error, tries int) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if tries > 1 && bits.OnesCount(uint(tries)) == 1 || tries%32 == 0 {
		log.Warn("waiting", "for", what, "cause", cause)
	}
	return Sleep(ctx, backoff(tries))
}

func backoff(tries int) time.Duration { return min(25*time.Millisecond<<min(tries, 8), time.Second) }

// Sleep waits for a time, and returns an error if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
