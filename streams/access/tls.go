package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// config returns nil for nil.
func (t *TLS) config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{MinVersion: cmp.Or(t.minVersion, tls.VersionTLS12), MaxVersion: t.maxVersion}
	var rootsErr, identityErr error
	config.RootCAs, rootsErr = t.roots()
	if t.Cert.given() {
		id := &identity{settings: *t}
		config.GetClientCertificate, identityErr = id.choose, id.refresh()
	} else if t.Key.given() {
		identityErr = errors.New("it has a private key and no certificate; give that too")
	}
	if t.SkipHostCheck {
		// Go has one switch for both checks, so the chain's is made again here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, errors.Join(rootsErr, identityErr)
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}

// roots returns nil for the system's.
func (t *TLS) roots() (*x509.CertPool, error) {
	if !t.CA.given() {
		return nil, nil
	}
	name := t.CA.name("the CA")
	content, err := t.CA.bytes()
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; give the path of a file", name, err)
	}
	password, err := t.CAPassword.line("the CA's password")
	if err != nil {
		return nil, err
	}
	b, err := unpack(content, passwords{store: password}, false)
	if err == nil && len(b.certificates) == 0 {
		err = errors.New("it holds no certificate; give that of the authority that signed the server's")
	}
	return poolOf(b.certificates), within(name, err)
}

// An identity is the client's certificates, as their files last held them.
type identity struct {
	settings TLS

	mu           sync.Mutex
	digest       [sha256.Size]byte // of the files, as opening a store is slow by design
	certificates []tls.Certificate
}

// choose shows none if the server would accept none, as Java's clients do: it may not insist.
func (id *identity) choose(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	id.mu.Lock()
	defer id.mu.Unlock()
	_ = id.refresh() // the old pair serves while a certificate is replaced and its key is not yet
	for _, c := range id.certificates {
		if request.SupportsCertificate(&c) == nil {
			return &c, nil
		}
	}
	return &tls.Certificate{}, nil
}

func (id *identity) refresh() error {
	t := &id.settings
	certName, keyName := t.Cert.name("the certificate"), t.Key.name("the key")
	cert, certErr := t.Cert.bytes()
	key, keyErr := t.Key.bytes()
	if err := errors.Join(within("cannot read "+certName, certErr), within("cannot read "+keyName, keyErr)); err != nil {
		return fmt.Errorf("%w; give the path of a file", err)
	}
	digest := sha256.Sum256(slices.Concat(cert, key))
	if digest == id.digest {
		return nil
	}
	forStore, storeErr := t.StorePassword.line("the store's password")
	forKey, keyErr := t.KeyPassword.line("the key's password")
	if err := errors.Join(storeErr, keyErr); err != nil {
		return err
	}
	p := passwords{store: cmp.Or(forStore, forKey), key: cmp.Or(forKey, forStore)}

	b, err := unpack(cert, p, !t.Key.given())
	if err != nil {
		return within(certName, err)
	}
	if t.Key.given() {
		separate, err := unpack(key, p, true)
		if err != nil {
			return within(keyName, err)
		}
		b.keys = separate.keys
	}
	certificates, err := b.pairs()
	if err != nil {
		return within(certName, err)
	}
	id.digest, id.certificates = digest, certificates
	return nil
}
