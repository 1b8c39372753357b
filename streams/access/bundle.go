package access

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// A bundle is what a file of certificates and keys holds.
type bundle struct {
	certificates []*x509.Certificate
	keys         []crypto.Signer
}

type passwords struct{ store, key string }

var (
	errStorePassword = errors.New("the store's password is wrong or missing; correct it")
	errKeyPassword   = errors.New("the key is encrypted, and its password is wrong or missing; correct it")
)

// unpack goes by the content, as files named .jks have been PKCS12 by default since Java 9.
func unpack(content []byte, p passwords, withKeys bool) (b bundle, err error) {
	const asn1Sequence = 0x30
	if bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}) {
		err = b.readJKS(content, p, withKeys)
	} else if text := decodeText(content); strings.Contains(text, "-----BEGIN") {
		err = b.readPEM(text, p.key, withKeys)
	} else if len(content) == 0 || content[0] != asn1Sequence {
		err = errors.New("it is not PEM, JKS or PKCS12; check that it is the right file, and not base64 of one")
	} else if b.certificates, err = x509.ParseCertificates(content); err != nil {
		err = b.readPKCS12(content, p.store, withKeys)
	}
	return b, err
}

func (b *bundle) addCertificate(der []byte) error {
	c, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("certificate %d is unusable (%w); replace or remove it", len(b.certificates)+1, err)
	}
	b.certificates = append(b.certificates, c)
	return nil
}

// addKey takes a parser's results. It drops the error, which may show bytes of the key.
func (b *bundle) addKey(key crypto.PrivateKey, err error) error {
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return errors.New("the private key is damaged, or is not RSA, ECDSA or Ed25519; replace it")
	}
	b.keys = append(b.keys, signer)
	return nil
}

func (b *bundle) readJKS(content []byte, p passwords, withKeys bool) error {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	switch err := store.Load(bytes.NewReader(content), []byte(p.store)); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return errors.New("the JKS store is damaged; copy it again, as binary")
	case p.store != "": // with none, Java too reads the certificates unchecked
		return errStorePassword
	}
	for _, alias := range store.Aliases() {
		chain, err := store.GetPrivateKeyEntryCertificateChain(alias)
		switch {
		case err != nil:
			trusted, _ := store.GetTrustedCertificateEntry(alias) // there is no third kind
			chain = []keystore.Certificate{trusted.Certificate}
		case withKeys:
			entry, err := store.GetPrivateKeyEntry(alias, []byte(p.key))
			if err != nil {
				return errKeyPassword
			}
			if err := b.addKey(x509.ParsePKCS8PrivateKey(entry.PrivateKey)); err != nil {
				return err
			}
		case len(chain) > 1:
			chain = chain[:1] // Java trusts a key's own certificate, and not its issuers
		}
		for _, c := range chain {
			if err := b.addCertificate(c.Content); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bundle) readPKCS12(content []byte, password string, withKeys bool) (err error) {
	if b.certificates, err = pkcs12.DecodeTrustStore(content, password); err == nil {
		return nil
	}
	key, leaf, others, err := pkcs12.DecodeChain(content, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errStorePassword
	case err != nil && password != "" && strings.Contains(err.Error(), "no MAC"):
		// It has nothing to check a password by, and Java then takes any.
		if b.readPKCS12(content, "", withKeys) == nil {
			return nil
		}
		return errors.New("it is a PKCS12 store with no MAC, which weir can read only if nothing in it is encrypted; convert it to PEM with: openssl pkcs12 -nomacver -in FILE -out FILE.pem")
	case err != nil:
		return fmt.Errorf("it is damaged, or a kind of PKCS12 store that weir cannot read (%.100s); convert it to PEM with: openssl pkcs12 -in FILE -out FILE.pem", err.Error())
	}
	b.certificates = append([]*x509.Certificate{leaf}, others...)
	if withKeys {
		return b.addKey(key, nil)
	}
	return nil
}

// A properties file joins the lines of a block, which encoding/pem then does not
// find. And an environment variable often has \n for each line end.
var (
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]{1,40})-----(.*?)-----END [A-Z0-9 ]+-----`)
	pemSpace = regexp.MustCompile(`[\s\p{Zs}]|\\[rn]`)
)

func (b *bundle) readPEM(text, password string, withKeys bool) error {
	matches := pemBlock.FindAllStringSubmatch(text, -1)
	if len(matches) != strings.Count(text, "-----BEGIN") {
		return errors.New("a PEM block has no END line; copy it whole, and in a properties file end each of its lines but the last with a backslash")
	}
	for i, match := range matches {
		kind := match[1]
		if kind != "CERTIFICATE" && (!withKeys || !strings.HasSuffix(kind, "PRIVATE KEY")) {
			continue
		}
		block, _ := pem.Decode([]byte(match[0]))
		if block == nil {
			der, err := base64.StdEncoding.DecodeString(pemSpace.ReplaceAllString(match[2], ""))
			if err != nil {
				return fmt.Errorf("PEM block %d is not base64; copy it again", i+1)
			}
			block = &pem.Block{Type: kind, Bytes: der}
		}
		if err := b.addBlock(block, password); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundle) addBlock(block *pem.Block, password string) error {
	if block.Headers["DEK-Info"] != "" {
		der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // weak, but what "openssl genrsa -des3" long wrote
		if err != nil || b.addBlock(&pem.Block{Type: block.Type, Bytes: der}, "") != nil {
			return errKeyPassword
		}
		return nil
	}
	switch block.Type {
	case "CERTIFICATE":
		return b.addCertificate(block.Bytes)
	case "RSA PRIVATE KEY":
		return b.addKey(x509.ParsePKCS1PrivateKey(block.Bytes))
	case "EC PRIVATE KEY":
		return b.addKey(x509.ParseECPrivateKey(block.Bytes))
	case "ENCRYPTED PRIVATE KEY":
		key, err := decryptKey(block.Bytes, password)
		if err != nil {
			return err
		}
		return b.addKey(key, nil)
	}
	return b.addKey(x509.ParsePKCS8PrivateKey(block.Bytes))
}

// pairs gives each key its chain. A store may hold its certificates in any order, and others beside them.
func (b bundle) pairs() (pairs []tls.Certificate, err error) {
	switch {
	case len(b.certificates) == 0:
		return nil, errors.New("it holds no certificate; check that it is not the key's file")
	case len(b.keys) == 0:
		return nil, errors.New("no private key comes with it; give the key's file too, or a store that holds both")
	}
	err = errors.New("it is not the certificate of the private key; give two that belong together")
	for _, leaf := range b.certificates {
		public, known := leaf.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		i := slices.IndexFunc(b.keys, func(key crypto.Signer) bool { return known && public.Equal(key.Public()) })
		if i >= 0 && time.Now().After(leaf.NotAfter) {
			err = fmt.Errorf("it expired on %s; renew it", leaf.NotAfter.Format(time.DateOnly))
		} else if i >= 0 {
			pairs = append(pairs, tls.Certificate{Certificate: b.chain(leaf), PrivateKey: b.keys[i], Leaf: leaf})
		}
	}
	if len(pairs) == 0 {
		return nil, err
	}
	return pairs, nil
}

func (b bundle) chain(c *x509.Certificate) (chain [][]byte) {
	for range b.certificates { // authorities that sign each other would never end
		chain = append(chain, c.Raw)
		i := slices.IndexFunc(b.certificates, func(issuer *x509.Certificate) bool { return bytes.Equal(issuer.RawSubject, c.RawIssuer) })
		if i < 0 || bytes.Equal(c.RawSubject, c.RawIssuer) {
			break
		}
		c = b.certificates[i]
	}
	return chain
}
