package access

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

var (
	sha1AndTripleDES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

	errKeyScheme = errors.New("the key is damaged, or encrypted in a way that weir cannot read; convert it with: openssl pkcs8 -topk8 -v2 aes-256-cbc -in FILE -out NEW")
)

// decryptKey opens a PKCS #8 key.
func decryptKey(der []byte, password string) (key crypto.PrivateKey, err error) {
	defer func() {
		if recover() != nil { // as a cipher does at a text or an IV of the wrong length
			key, err = nil, errKeyScheme
		}
	}()
	var sealed struct {
		Scheme pkix.AlgorithmIdentifier
		Text   []byte
	}
	if _, err := asn1.Unmarshal(der, &sealed); err != nil {
		return nil, errKeyScheme
	}
	if sealed.Scheme.Algorithm.Equal(sha1AndTripleDES) {
		return decryptTripleDES(sealed.Scheme.Parameters.FullBytes, sealed.Text, password)
	}
	key, _, err = pkcs8.ParsePrivateKey(der, []byte(password))
	switch {
	case err == nil:
		return key, nil
	case password == "" || strings.Contains(err.Error(), "incorrect password"):
		return nil, errKeyPassword
	}
	return nil, errKeyScheme
}

// decryptTripleDES is for "openssl pkcs8 -v1 PBE-SHA1-3DES". Keys made for Java's
// clients are often in that scheme, and the Go libraries read it only inside a store.
func decryptTripleDES(parameters, text []byte, password string) (crypto.PrivateKey, error) {
	var p struct {
		Salt   []byte
		Rounds int
	}
	if _, err := asn1.Unmarshal(parameters, &p); err != nil || p.Rounds > 10_000_000 {
		return nil, errKeyScheme
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(derive(forKey, 24, password, p.Salt, p.Rounds))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(text))
	cipher.NewCBCDecrypter(block, derive(forIV, des.BlockSize, password, p.Salt, p.Rounds)).CryptBlocks(plain, text)
	key, err := x509.ParsePKCS8PrivateKey(plain) // which minds no padding after the key
	if err != nil {
		return nil, errKeyPassword
	}
	return key, nil
}

// derive is the function of RFC 7292, appendix B.2, with SHA-1.
func derive(purpose byte, size int, password string, salt []byte, rounds int) (out []byte) {
	const v = sha1.BlockSize
	fill := func(part []byte) []byte { return bytes.Repeat(part, v)[:(len(part)+v-1)/v*v] }
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(wide))
	for len(out) < size {
		sum := sha1.Sum(input)
		for range rounds - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		addend := fill(sum[:])
		for block := range slices.Chunk(input[v:], v) {
			for i, carry := v-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
