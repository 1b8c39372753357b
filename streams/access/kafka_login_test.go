//go:build integration

package access_test

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams"
	"github.com/weirstreams/weir/streams/access"
)

// startCopying starts an app whose user may do anything with the site's names.
func (s *site) startCopying(settings access.Settings) *run {
	s.t.Helper()
	s.Grant(s.t, kadm.NewACLs().Topics(s.Prefix).Groups(s.Prefix).TransactionalIDs(s.Prefix).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpAll))
	s.CreateTopic(s.t, "in", 1)
	s.CreateTopic(s.t, "out", 1)
	return start(s.t, settings, streams.Config{AppID: s.app}, copying(s.Prefix))
}

// keytoolStores has Java's own tool write the stores, and returns their directory.
func keytoolStores(t *testing.T, authority, client kafkatest.Certificate) string {
	t.Helper()
	dir, ca := t.TempDir(), kafkatest.WriteFile(t, "ca.pem", authority.PEM())
	pfx, err := pkcs12.Modern.Encode(client.Key, client.Certificate, []*x509.Certificate{authority.Certificate}, password)
	check(t, err)
	source := kafkatest.WriteFile(t, "source.p12", string(pfx))
	for kind, keyPassword := range map[string]string{"JKS": password + "-key", "PKCS12": password} {
		jdk(t, "keytool", "-importcert", "-noprompt", "-alias", "CARoot", "-file", ca,
			"-keystore", filepath.Join(dir, "trust."+kind), "-storetype", kind, "-storepass", password)
		jdk(t, "keytool", "-importkeystore", "-srckeystore", source, "-srcstorepass", password, "-srcalias", "1",
			"-destkeystore", filepath.Join(dir, "key."+kind), "-deststoretype", kind, "-deststorepass", password, "-destkeypass", keyPassword)
	}
	return dir
}

func jaas(module, password string) string {
	return fmt.Sprintf("sasl.jaas.config=%s required \\\n  username=%q \\\n  password=%q;", module, kafkatest.User, password)
}

func eachWayInLetsAnAppWork(t *testing.T, k *kafkatest.Secured) {
	client := k.Authority.Issue(t, kafkatest.User)
	ca, stores := kafkatest.WriteFile(t, "ca.pem", k.Authority.PEM()), keytoolStores(t, k.Authority, client)
	trust := "ssl.truststore.type=PEM\nssl.truststore.location=" + ca
	for name, lines := range map[string][]string{
		"TLS":                  {k.TLS, "SSL", trust},
		"TLS 1.2":              {k.TLS, "SSL", trust, "ssl.protocol=TLSv1.2"},
		"TLS by another name":  {strings.Replace(k.TLS, "127.0.0.1", "localhost", 1), "SSL", trust, "ssl.endpoint.identification.algorithm="},
		"PLAIN without TLS":    {k.SASL, "SASL_PLAINTEXT", "sasl.mechanism=PLAIN", jaas(plainModule, password)},
		"PLAIN":                {k.SASLOverTLS, "SASL_SSL", trust, "sasl.mechanism=PLAIN", jaas(plainModule, password)},
		"SCRAM-SHA-256":        {k.SASLOverTLS, "SASL_SSL", trust, "sasl.mechanism=SCRAM-SHA-256", jaas(scramModule, password)},
		"SCRAM for librdkafka": {k.SASLOverTLS, "sasl_ssl", "ssl.ca.location=" + ca, "sasl.mechanisms=SCRAM-SHA-512", "sasl.username=app", "sasl.password=" + password},
		"client credentials":   {k.SASLOverTLS, "SASL_SSL", trust, oauthLines(newIssuer(t, k.Authority, time.Hour, k.Token), ca, password)},
		"token file": {
			k.SASLOverTLS, "SASL_SSL", trust, "sasl.mechanism=OAUTHBEARER",
			"sasl.oauthbearer.token.endpoint.url=file://" + kafkatest.WriteFile(t, "token", k.Token(time.Now().Add(time.Hour))+"\n"),
		},
		"mutual TLS from inline PEM": {
			k.MutualTLS, "SSL", "ssl.truststore.certificates=" + inline(k.Authority.PEM()), "ssl.keystore.certificate.chain=" + inline(client.PEM()),
			"ssl.keystore.key=" + inline(encryptedPEM(t, client)), "ssl.key.password=" + password,
		},
		"mutual TLS from JKS": {
			k.MutualTLS, "SSL", "ssl.truststore.location=" + stores + "/trust.JKS",
			"ssl.keystore.location=" + stores + "/key.JKS", "ssl.keystore.password=" + password, "ssl.key.password=" + password + "-key",
		},
		"mutual TLS from PKCS12": {
			k.MutualTLS, "SSL", "ssl.truststore.location=" + stores + "/trust.PKCS12", "ssl.truststore.password=" + password,
			"ssl.keystore.location=" + stores + "/key.PKCS12", "ssl.keystore.password=" + password,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, k)
			app := s.startCopying(connection(t, lines))
			s.send("in", "a=1")
			s.reaches(app, "out", map[string]string{"a": "1"})
			app.stop()
		})
	}
}

// connection reads a file of an address, a protocol and more lines.
func connection(t *testing.T, lines []string) access.Settings {
	t.Helper()
	return fromLines(t, append([]string{"bootstrap.servers=" + lines[0], "security.protocol=" + lines[1]}, lines[2:]...)...)
}

func eachMistakeIsNamedAtOnce(t *testing.T, k *kafkatest.Secured) {
	other := kafkatest.NewAuthority(t, "another authority")
	stranger := other.Issue(t, kafkatest.User)
	ca := kafkatest.WriteFile(t, "ca.pem", k.Authority.PEM())
	trust, distrust := "ssl.ca.location="+ca, "ssl.ca.pem="+inline(other.PEM())
	expired := "sasl.oauthbearer.token.endpoint.url=file:" + kafkatest.WriteFile(t, "token", k.Token(time.Now().Add(-time.Minute)))
	for name, c := range map[string]struct {
		want  string
		lines []string
	}{
		"wrong PLAIN password":    {"check the credentials", []string{k.SASLOverTLS, "SASL_SSL", trust, "sasl.mechanism=PLAIN", jaas(plainModule, mark)}},
		"wrong SCRAM password":    {"check the credentials", []string{k.SASL, "SASL_PLAINTEXT", "sasl.mechanism=SCRAM-SHA-512", jaas(scramModule, mark)}},
		"expired token":           {"invalid_token", []string{k.SASL, "SASL_PLAINTEXT", "sasl.mechanism=OAUTHBEARER", expired}},
		"wrong client secret":     {"invalid_client", []string{k.SASL, "SASL_PLAINTEXT", oauthLines(newIssuer(t, k.Authority, time.Hour, k.Token), ca, mark)}},
		"untrusted issuer":        {"is not trusted", []string{k.SASL, "SASL_PLAINTEXT", oauthLines(newIssuer(t, other, time.Hour, k.Token), ca, password)}},
		"mechanism not offered":   {"SCRAM-SHA-512", []string{k.SASL, "SASL_PLAINTEXT", "sasl.mechanism=SCRAM-SHA-256", jaas(scramModule, password)}},
		"untrusted broker":        {"is not trusted", []string{k.TLS, "SSL", distrust}},
		"untrusted for any host":  {"is not trusted", []string{k.TLS, "SSL", distrust, "ssl.endpoint.identification.algorithm="}},
		"another host's name":     {"is for another host", []string{strings.Replace(k.TLS, "127.0.0.1", "localhost", 1), "SSL", trust}},
		"no client certificate":   {"wants a client certificate", []string{k.MutualTLS, "SSL", trust}},
		"none under TLS 1.2":      {"wants a client certificate", []string{k.MutualTLS, "SSL", trust, "ssl.protocol=TLSv1.2"}},
		"stranger's certificate":  {"from an authority that it trusts", []string{k.MutualTLS, "SSL", trust, "ssl.certificate.pem=" + inline(stranger.PEM()+stranger.KeyPEM())}},
		"plain text against TLS":  {"needs TLS", []string{k.TLS, "PLAINTEXT"}},
		"plain SASL against TLS":  {"needs TLS", []string{k.SASLOverTLS, "SASL_PLAINTEXT", "sasl.mechanism=PLAIN", jaas(plainModule, password)}},
		"plain text against mTLS": {"needs TLS", []string{k.MutualTLS, "PLAINTEXT"}},
		"TLS against plain text":  {"does not speak TLS", []string{k.Brokers[0], "SSL", trust}},
		"TLS against plain SASL":  {"does not speak TLS", []string{k.SASL, "SSL", trust}},
		"no login":                {"needs a SASL login", []string{k.SASLOverTLS, "SSL", trust}},
		"no login and no TLS":     {"OAUTHBEARER", []string{k.SASL, "PLAINTEXT"}},
		"needless login":          {"takes no SASL login", []string{k.TLS, "SASL_SSL", trust, "sasl.mechanism=PLAIN", jaas(plainModule, password)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := start(t, connection(t, c.lines), streams.Config{AppID: "app"}, copying(""))
			app.fails("cannot connect to Kafka at "+c.lines[0], c.want)
			t.Log(app.err)
		})
	}
}

func anAppOutlivesItsTokensAndAnOutage(t *testing.T, k *kafkatest.Secured) {
	s, ca := newSite(t, k), kafkatest.WriteFile(t, "ca.pem", k.Authority.PEM())
	i := newIssuer(t, k.Authority, 5*time.Second, k.Token)
	app := s.startCopying(connection(t, []string{k.SASLOverTLS, "SASL_SSL", "ssl.ca.location=" + ca, oauthLines(i, ca, password)}))
	app.until("a token has been renewed", func() bool { return i.issued.Load() >= 2 })
	s.send("in", "a=1")
	s.reaches(app, "out", map[string]string{"a": "1"})

	i.status.Store(http.StatusServiceUnavailable)
	app.logs("cannot get a token from " + i.url + ": HTTP 503")
	s.send("in", "b=2")
	i.status.Store(0)
	s.reaches(app, "out", map[string]string{"a": "1", "b": "2"})
	app.stop()
}
