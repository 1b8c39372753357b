package kafkatest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirstreams/weir/internal/testing/checkout"
)

// The one user of a secured broker. A certificate or a token with that name is the same principal.
const (
	User     = "app"
	Password = `s3cret+Pa55/w0rd`
)

// Secured is a broker that lets [User] do only what its ACLs allow. The Cluster is
// an administrator's view, through a listener in plain text.
type Secured struct {
	*Cluster

	// Authority has signed the broker's certificate, for 127.0.0.1, and is trusted for clients'.
	Authority Certificate

	// The other listeners' addresses. Those with SASL take PLAIN, both kinds of
	// SCRAM, and OAUTHBEARER, and end a session when its token expires. SASL alone
	// lacks SCRAM-SHA-256.
	TLS, MutualTLS, SASL, SASLOverTLS string

	signer *rsa.PrivateKey
}

// Secure starts a real broker for this test alone, as [Private] does.
func Secure(t testing.TB) *Secured {
	t.Helper()
	signer, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	s := &Secured{Authority: NewAuthority(t, "test authority"), signer: signer}
	broker := s.Authority.Issue(t, "broker")
	keys := "file:" + WriteFile(t, "jwks.json", fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"one","e":"AQAB","n":%q}]}`, encode(signer.N.Bytes())))

	const security = "org.apache.kafka.common.security."
	settings := []string{
		"+TLS=SSL", "+MUTUAL=SSL", "+SASL=SASL_PLAINTEXT", "+BOTH=SASL_SSL",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + WriteFile(t, "broker.pem", broker.KeyPEM()+broker.PEM()),
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + WriteFile(t, "ca.pem", s.Authority.PEM()),
		"listener.name.mutual.ssl.client.auth=required", "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER",
		"sasl.oauthbearer.jwks.endpoint.url=" + keys, "sasl.oauthbearer.expected.audience=kafka", "sasl.oauthbearer.expected.issuer=test",
		"sasl.oauthbearer.clock.skew.seconds=0", "connections.max.reauth.ms=3600000",
	}
	for _, listener := range []string{"listener.name.sasl.", "listener.name.both."} {
		settings = append(settings,
			fmt.Sprintf("%splain.sasl.jaas.config=%splain.PlainLoginModule required user_%s=%q;", listener, security, User, Password),
			listener+"scram-sha-256.sasl.jaas.config="+security+"scram.ScramLoginModule required;",
			listener+"scram-sha-512.sasl.jaas.config="+security+"scram.ScramLoginModule required;",
			listener+"oauthbearer.sasl.jaas.config="+security+"oauthbearer.OAuthBearerLoginModule required;",
			listener+"oauthbearer.sasl.server.callback.handler.class="+security+"oauthbearer.OAuthBearerValidatorCallbackHandler")
	}
	s.Cluster = private(t, checkout.KafkaOptions{
		Settings: settings, JVM: "-Xmx768m -XX:TieredStopAtLevel=1 -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keys,
	})

	host, port, err := net.SplitHostPort(s.Brokers[0])
	check(t, err)
	first, err := strconv.Atoi(port)
	check(t, err)
	for i, address := range []*string{&s.TLS, &s.MutualTLS, &s.SASL, &s.SASLOverTLS} {
		*address = net.JoinHostPort(host, strconv.Itoa(first+200+100*i))
	}
	s.addSCRAMUser(t)
	return s
}

func (s *Secured) addSCRAMUser(t testing.TB) {
	t.Helper()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := s.Admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: User, Mechanism: mechanism, Iterations: 4096, Password: Password}})
		check(t, err)
		check(t, altered.Error())
	}
	// The broker applies changes in order, so a topic that serves shows that it knows the user.
	s.CreateTopic(t, "after-the-user", 1)
}

// Token returns a signed JWT that the broker takes for [User] until it expires.
func (s *Secured) Token(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"sub":%q,"aud":"kafka","iss":"test","iat":%d,"exp":%d}`, User, time.Now().Add(-time.Hour).Unix(), expires.Unix())
	signed := encode([]byte(`{"alg":"RS256","kid":"one"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, _ := rsa.SignPKCS1v15(nil, s.signer, crypto.SHA256, digest[:]) // the key is long enough for the digest
	return signed + "." + encode(signature)
}

func encode(b []byte) string { return base64.RawURLEncoding.EncodeToString(b) }

// Grant allows [User] something, and waits until the broker knows.
func (s *Secured) Grant(t testing.TB, rules ...*kadm.ACLBuilder) {
	t.Helper()
	for _, rule := range rules {
		created, err := s.Admin.CreateACLs(t.Context(), rule.Allow("User:"+User).AllowHosts("*"))
		check(t, err)
		for _, result := range created {
			check(t, result.Err)
		}
	}
	for _, rule := range rules {
		Eventually(t, "the broker has an ACL", func() bool { return s.has(t, rule) })
	}
}

// Revoke is the reverse of Grant.
func (s *Secured) Revoke(t testing.TB, rule *kadm.ACLBuilder) {
	t.Helper()
	_, err := s.Admin.DeleteACLs(t.Context(), rule.Allow("User:"+User).AllowHosts("*"))
	check(t, err)
	Eventually(t, "the broker has dropped an ACL", func() bool { return !s.has(t, rule) })
}

func (s *Secured) has(t testing.TB, rule *kadm.ACLBuilder) bool {
	t.Helper()
	found, err := s.Admin.DescribeACLs(t.Context(), rule)
	check(t, err)
	return len(found[0].Described) > 0
}
