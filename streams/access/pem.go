package access

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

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
