package access_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/weirstreams/weir/internal/testing/kafkatest"
	"github.com/weirstreams/weir/streams/access"
)

func encryptedPEM(t *testing.T, c kafkatest.Certificate) string {
	t.Helper()
	der, err := pkcs8.MarshalPrivateKey(c.Key, []byte(password), nil)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}))
}

// jks returns a store that trusts an authority, and has the keys of some clients.
func jks(t *testing.T, authority kafkatest.Certificate, clients ...kafkatest.Certificate) string {
	t.Helper()
	store := keystore.New()
	check(t, store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: authority.Raw}}))
	for _, c := range clients {
		key, err := x509.MarshalPKCS8PrivateKey(c.Key)
		check(t, err)
		entry := keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: []keystore.Certificate{{Type: "X.509", Content: c.Raw}}}
		check(t, store.SetPrivateKeyEntry(c.Subject.CommonName, entry, []byte(password)))
	}
	var out strings.Builder
	check(t, store.Store(&out, []byte(password)))
	return out.String()
}

func expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }

func (r *registry) with(settings access.TLS) access.Settings {
	return access.Settings{Registry: access.Registry{URL: r.url, TLS: &settings}}
}

func (r *registry) wantClient(t *testing.T, name string) {
	t.Helper()
	if got := r.last.Load().TLS.PeerCertificates[0].Subject.CommonName; got != name {
		t.Errorf("the server saw the certificate of %q, want %q", got, name)
	}
}

func TestEachFormatMakesAMutualConnection(t *testing.T) {
	root := kafkatest.NewAuthority(t, "root")
	middle := root.Issue(t, "middle", kafkatest.AsAuthority)
	client, stranger := middle.Issue(t, "client"), kafkatest.NewAuthority(t, "another").Issue(t, "a stranger")
	r := newRegistry(t, root.Issue(t, "server").ServerConfig(root))
	trustStore, err := pkcs12.Legacy.EncodeTrustStore([]*x509.Certificate{root.Certificate}, password)
	check(t, err)
	keyStore, err := pkcs12.Modern.Encode(client.Key, client.Certificate, []*x509.Certificate{root.Certificate, middle.Certificate}, password)
	check(t, err)

	text, secret, all := access.Text, access.Text(password), middle.PEM()+client.KeyPEM()+client.PEM()
	for name, settings := range map[string]access.TLS{
		"PEM":                      {CA: text(root.PEM()), Cert: text(client.PEM() + middle.PEM()), Key: text(client.KeyPEM())},
		"PEM in any order":         {CA: text("a remark\n" + stranger.PEM() + root.PEM()), Cert: text(all)},
		"PEM on one line":          {CA: text(strings.ReplaceAll(root.PEM(), "\n", `\n`)), Cert: text(strings.ReplaceAll(all, "\n", ""))},
		"PEM from Windows and DER": {CA: text(string(root.Raw)), Cert: text("\ufeff" + strings.ReplaceAll(all, "\n", "\r\n"))},
		"JKS with two keys":        {CA: text(jks(t, root)), Cert: text(jks(t, middle, stranger, client)), StorePassword: secret},
		"PKCS12":                   {CA: text(string(trustStore)), CAPassword: secret, Cert: text(string(keyStore)), KeyPassword: secret},
		"one PKCS12 for both":      {CA: text(string(keyStore)), CAPassword: secret, Cert: text(string(keyStore)), StorePassword: secret},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, asker(t, r.with(settings))())
			r.wantClient(t, "client")
		})
	}
}

func TestKeysThatOpenSSLEncryptedOpenWithTheirPasswordOnly(t *testing.T) {
	root := kafkatest.NewAuthority(t, "root")
	config := root.Issue(t, "server").ServerConfig()
	config.ClientAuth, config.ClientCAs = tls.RequireAnyClientCert, nil
	r := newRegistry(t, config)
	for _, file := range []string{"key-3des.pem", "key-aes.pem", "key-legacy.pem", "client.p12"} {
		settings := access.TLS{CA: access.Text(root.PEM()), Cert: access.File("testdata/client.pem"), Key: access.File("testdata/" + file)}
		for _, given := range []string{"", mark, password} {
			settings.KeyPassword = access.Text(given)
			if _, err := r.with(settings).RegistryClient(); given != password {
				wantError(t, err, file, "password is wrong or missing")
			}
		}
		check(t, asker(t, r.with(settings))())
		r.wantClient(t, "client")
	}
}

func TestARenewedCertificateIsShownOnceItsKeyIsThereToo(t *testing.T) {
	root := kafkatest.NewAuthority(t, "root")
	old, renewed := root.Issue(t, "old"), root.Issue(t, "renewed")
	r := newRegistry(t, root.Issue(t, "server").ServerConfig(root))
	cert, key := kafkatest.WriteFile(t, "tls.crt", old.PEM()), kafkatest.WriteFile(t, "tls.key", old.KeyPEM())
	ask := asker(t, r.with(access.TLS{CA: access.Text(root.PEM()), Cert: access.File(cert), Key: access.File(key)}))

	check(t, os.WriteFile(cert, []byte(renewed.PEM()), 0o600))
	check(t, ask())
	r.wantClient(t, "old")
	check(t, os.WriteFile(key, []byte(renewed.KeyPEM()), 0o600))
	check(t, ask())
	r.wantClient(t, "renewed")
}

func TestUnusableCertificatesAreRefusedBeforeAnyConnection(t *testing.T) {
	root := kafkatest.NewAuthority(t, "root")
	client, old := root.Issue(t, "client"), root.Issue(t, "old", expired)
	text, store := access.Text, jks(t, root, client)
	for want, settings := range map[string]access.TLS{
		`the CA "missing.pem": no such file`: {CA: access.File("missing.pem")},
		"is a directory":                     {CA: access.File("testdata")},
		"it is not PEM, JKS or PKCS12":       {CA: access.File("testdata/README.md")},
		"the CA: it holds no certificate":    {CA: text(client.KeyPEM())},
		"has no END line":                    {CA: text(root.PEM()[:200])},
		"block 1 is not base64":              {CA: text(strings.Replace(root.PEM(), "MII", "M?I", 1))},
		"certificate 1 is unusable":          {CA: text(strings.Replace(root.PEM(), "MII", "AAA", 1))},
		"the JKS store is damaged":           {CA: text(store[:100])},
		"convert it to PEM":                  {CA: text("0123456789")},
		"the store's password is wrong":      {CA: text(store), CAPassword: text(mark)},
		"the key is encrypted":               {Cert: text(store), StorePassword: text(password), KeyPassword: text(mark)},
		"cannot read the key: ":              {Cert: text(client.PEM()), Key: access.File(client.KeyPEM())},
		"a private key and no certificate":   {Key: text(client.KeyPEM())},
		"no private key comes with it":       {Cert: text(client.PEM())},
		"it is not the key's file":           {Cert: text(client.KeyPEM())},
		"give two that belong together":      {Cert: text(client.PEM()), Key: text(old.KeyPEM())},
		"it expired on":                      {Cert: text(old.PEM() + old.KeyPEM())},
	} {
		_, err := access.Settings{TLS: &settings}.ClientOptions()
		wantError(t, err, "Kafka's TLS", want)
	}
}

func TestAHandshakeThatCannotSucceedIsNoOutage(t *testing.T) {
	root := kafkatest.NewAuthority(t, "root")
	server, trust := root.Issue(t, "server"), access.TLS{CA: access.Text(root.PEM())}
	elsewhere := newRegistry(t, root.Issue(t, "server", func(c *x509.Certificate) { c.IPAddresses, c.DNSNames = nil, []string{"elsewhere"} }).ServerConfig())
	check(t, asker(t, elsewhere.with(access.TLS{CA: trust.CA, SkipHostCheck: true}))())

	plain := newRegistry(t, nil)
	plain.url = strings.Replace(plain.url, "http", "https", 1)
	mutual := server.ServerConfig(root)
	mutual.MaxVersion = tls.VersionTLS12 // whose refusal comes in the handshake, and cannot lose a race with a hang-up
	for want, s := range map[string]access.Settings{
		"is not trusted":             elsewhere.with(access.TLS{SkipHostCheck: true}),
		"is for another host":        elsewhere.with(trust),
		"has expired":                newRegistry(t, root.Issue(t, "server", expired).ServerConfig()).with(trust),
		"wants a client certificate": newRegistry(t, mutual).with(trust),
		"does not speak TLS":         plain.with(trust),
	} {
		wantLasting(t, asker(t, s)(), want)
	}
}
