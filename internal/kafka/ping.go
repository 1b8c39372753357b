package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/weirstreams/weir/internal/kafka/retry"
)

const probeTimeout = 2 * time.Second

// StartTimeout is how long a start waits for a broker, unless the user says otherwise.
const StartTimeout = 10 * time.Second

// PingOnce is Ping within StartTimeout.
func PingOnce(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	return Ping(ctx, client)
}

// Ping succeeds if one of the client's seed brokers answers. Its error is
// transient unless a broker has shown that the settings are wrong. One that wants
// TLS or SASL just hangs up, as one that is dying does, so it is then asked in
// other ways, none of which sends a credential.
func Ping(ctx context.Context, client *kgo.Client) error {
	addresses, _ := client.OptValue(kgo.SeedBrokers).([]string)
	failures := make([]error, len(addresses))
	for i, broker := range client.SeedBrokers() {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		_, failures[i] = broker.Request(ctx, request)
		if failures[i] == nil {
			return nil
		}
	}
	for i, address := range addresses {
		if err := diagnose(ctx, client, address, failures[i]); err != nil {
			return fmt.Errorf("cannot connect to Kafka at %s: %w", address, err)
		}
	}
	return retry.Kafka(fmt.Errorf("cannot reach Kafka at %s: %w; check the addresses, that the brokers are up, and whether they need TLS or SASL",
		strings.Join(addresses, ","), cmp.Or(failures...)))
}

// TLSFix says what to do about an error of TLS. It is empty if the error may pass.
func TLSFix(err error) string {
	alert, ok := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return "the server's certificate is for another host, so connect by a name that it lists, or have it issued again"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "the server's certificate is not trusted, so give the certificate of the authority that signed it as the CA or trust store"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "have the server's certificate issued again, and check this machine's clock"
	case !ok || alert.Op != "remote error": // crypto/tls exports no type for an alert that it receives
		return ""
	case strings.Contains(alert.Err.Error(), "certificate"):
		return "the server wants a client certificate, so give one, with its key, from an authority that it trusts"
	case strings.Contains(alert.Err.Error(), "handshake failure"), strings.Contains(alert.Err.Error(), "protocol version"):
		return "the server wants a client certificate from an authority that it trusts, or a TLS version or cipher that is not on offer"
	}
	return ""
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// diagnose returns nil if a broker's failure may pass.
func diagnose(ctx context.Context, client *kgo.Client, address string, failure error) error {
	if fix := TLSFix(failure); fix != "" {
		return fmt.Errorf("%w; %s", failure, fix)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	dial, _ := client.OptValue(kgo.Dialer).(dialer)
	encrypts, _ := client.OptValue(kgo.DialTLS).(bool)
	logins, _ := client.OptValue(kgo.SASL).([]sasl.Mechanism)

	op, _ := errors.AsType[*net.OpError](failure)
	answer, _ := errors.AsType[*kerr.Error](failure)
	switch {
	case op != nil && op.Op == "dial":
		return nil
	case answer == kerr.SaslAuthenticationFailed:
		return fmt.Errorf("the login failed: %w; check the credentials, and that they are for this SASL mechanism", failure)
	case answer == kerr.IllegalSaslState:
		return fmt.Errorf("%w; this listener takes no SASL login, so remove the SASL settings, or use the port of one that does", failure)
	case answer == kerr.UnsupportedSaslMechanism:
		offered, _ := mechanisms(ctx, address, dial)
		return fmt.Errorf("%w; use a mechanism that this listener offers: %s", failure, offered)
	}

	if len(logins) == 0 {
		if offered, _ := mechanisms(ctx, address, dial); offered != "" {
			return fmt.Errorf("this listener needs a SASL login; give credentials, and one of its mechanisms: %s", offered)
		}
	}
	if !encrypts && speaksTLS(ctx, address, dial) {
		return errors.New("this listener needs TLS; turn that on, or use the port of one that does not")
	}
	if encrypts {
		if _, answered := mechanisms(ctx, address, new(net.Dialer).DialContext); answered {
			return errors.New("this listener does not speak TLS; turn that off, or use the port of one that does")
		}
	}
	return nil
}

// mechanisms lists those of a listener, which names them when it is asked for one that it lacks.
func mechanisms(ctx context.Context, address string, dial dialer) (offered string, answered bool) {
	probe, err := NewClient(kgo.SeedBrokers(address), kgo.Dialer(dial), kgo.WithContext(ctx), kgo.DisableClientMetrics())
	if err != nil {
		return "", false
	}
	defer probe.Close()
	request := kmsg.NewPtrSASLHandshakeRequest()
	request.Mechanism = "NONE"
	response, err := request.RequestWith(ctx, probe.SeedBrokers()[0])
	if err != nil || response.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return "", err == nil
	}
	return strings.Join(response.SupportedMechanisms, ", "), true
}

func speaksTLS(ctx context.Context, address string, dial dialer) bool {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	host, _, _ := net.SplitHostPort(address)
	err = tls.Client(conn, &tls.Config{ServerName: host}).HandshakeContext(ctx)
	return err == nil || TLSFix(err) != ""
}
