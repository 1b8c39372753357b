package kafkatest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Certificate is one made for a test, with its key.
type Certificate struct {
	*x509.Certificate
	Key *ecdsa.PrivateKey
}

// NewAuthority returns a root that nothing trusts yet.
func NewAuthority(t testing.TB, name string) Certificate {
	t.Helper()
	return Certificate{}.Issue(t, name, AsAuthority)
}

// AsAuthority lets a certificate sign others.
func AsAuthority(c *x509.Certificate) {
	c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
}

// Issue signs a certificate for a client, or a server at 127.0.0.1, after any edits to it.
func (c Certificate) Issue(t testing.TB, name string, edits ...func(*x509.Certificate)) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(48 * time.Hour), KeyUsage: x509.KeyUsageDigitalSignature,
	}
	for _, edit := range edits {
		edit(template)
	}
	if c.Key == nil {
		c = Certificate{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, c.Certificate, key.Public(), c.Key)
	check(t, err)
	issued, err := x509.ParseCertificate(der)
	check(t, err)
	return Certificate{issued, key}
}

// PEM returns the certificate alone.
func (c Certificate) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

// KeyPEM returns the key as PKCS #8.
func (c Certificate) KeyPEM() string {
	der, _ := x509.MarshalPKCS8PrivateKey(c.Key) // it knows the curve
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// ServerConfig is for a server that shows the certificate. Given authorities, it
// insists on a client certificate from one of them.
func (c Certificate) ServerConfig(authorities ...Certificate) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{c.Raw}, PrivateKey: c.Key}}, ClientCAs: x509.NewCertPool()}
	for _, authority := range authorities {
		config.ClientCAs.AddCert(authority.Certificate)
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}

// WriteFile puts content in a file that lasts as long as the test, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
