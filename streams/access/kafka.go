package access

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirstreams/weir/internal/kafka"
)

// ClientOptions returns the options for TLS and SASL, for a streams.Config or any
// franz-go client. It reads the files and reports all that is wrong with them, but
// does not touch the network.
func (s Settings) ClientOptions() ([]kgo.Opt, error) {
	config, tlsErr := s.TLS.config()
	mechanism, saslErr := s.SASL.mechanism()
	if err := errors.Join(within("Kafka's TLS", tlsErr), within("Kafka's SASL", saslErr)); err != nil {
		return nil, err
	}
	var opts []kgo.Opt
	if config != nil {
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	if mechanism != nil {
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

// within says which part of the settings an error, or nil, is about.
func within(part string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", part, err)
}

// Java's clients allow a listener's name before an address, and ignore it.
var brokerAddress = regexp.MustCompile(`^(?:[\w-]+://)?((?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?)$`)

func (s *Settings) setBrokers(list string) error {
	s.Brokers = nil
	for i, entry := range strings.Split(strings.TrimRight(list, ", "), ",") {
		address := brokerAddress.FindStringSubmatch(strings.TrimSpace(entry))
		if address == nil {
			return fmt.Errorf("address %d is not host:port; write them as host:9092,other:9092, with no quotes", i+1)
		}
		s.Brokers = append(s.Brokers, address[1])
	}
	return nil
}

const mechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER"

func checkMechanism(name string) error {
	name = strings.ToUpper(name)
	switch {
	case slices.Contains(strings.Split(mechanisms, ", "), name):
		return nil
	case name == "GSSAPI":
		return fmt.Errorf("weir does not support GSSAPI (Kerberos); use one of %s", mechanisms)
	}
	return fmt.Errorf("weir does not support the mechanism %s; use one of %s", quote(name), mechanisms)
}

func (s SASL) wanted() bool {
	return s.Mechanism != "" || s.User != "" || s.Password.given() || s.OAuth.wanted()
}

func (s SASL) mechanism() (sasl.Mechanism, error) {
	name := strings.ToUpper(s.Mechanism)
	if !s.wanted() {
		return nil, nil
	}
	if name == "" {
		return nil, fmt.Errorf("it has credentials and no mechanism; set that to one of %s", mechanisms)
	}
	if err := checkMechanism(name); err != nil {
		return nil, err
	}
	if name != "OAUTHBEARER" {
		return s.passwordMechanism(name)
	}
	token, err := s.OAuth.source()
	if err != nil {
		return nil, err
	}
	return oauth.Oauth(func(ctx context.Context) (auth oauth.Auth, err error) {
		auth.Extensions = s.extensions
		auth.Token, err = token(ctx)
		return auth, err
	}), nil
}

func (s SASL) passwordMechanism(name string) (sasl.Mechanism, error) {
	if s.User == "" || !s.Password.given() {
		return nil, fmt.Errorf("%s needs a user and a password; give both, as in sasl.jaas.config, or in WEIR_SASL_USER and WEIR_SASL_PASSWORD", name)
	}
	password, err := s.Password.source("the password")
	if err != nil {
		return nil, err
	}
	if name == "PLAIN" {
		return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
			pass, err := password(ctx)
			return plain.Auth{User: s.User, Pass: pass}, err
		}), nil
	}
	auth := func(ctx context.Context) (scram.Auth, error) {
		pass, err := password(ctx)
		return scram.Auth{User: s.User, Pass: pass}, err
	}
	if name == "SCRAM-SHA-256" {
		return scram.Sha256(auth), nil
	}
	return scram.Sha512(auth), nil
}

// Dial returns a franz-go client once a broker has let it in, for work outside an app.
// It tries each broker once, and its error names the fix as an app's does. The caller
// closes the client.
func (s Settings) Dial(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	if len(s.Brokers) == 0 {
		return nil, errors.New("Settings.Brokers is empty; give at least one host:port")
	}
	own, err := s.ClientOptions()
	if err != nil {
		return nil, err
	}
	client, err := kafka.NewClient(append(append(own, kgo.SeedBrokers(s.Brokers...)), opts...)...)
	if err != nil {
		return nil, err
	}
	if err := kafka.PingOnce(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

func (s *Settings) setTLS(value string) error {
	wanted, err := strconv.ParseBool(strings.TrimSpace(value))
	switch {
	case err != nil:
		return fmt.Errorf("%s is neither true nor false", quote(value))
	case wanted:
		on(&s.TLS)
	default:
		s.TLS = nil
	}
	return nil
}
