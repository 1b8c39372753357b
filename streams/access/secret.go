package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Secret is a password, token, key or certificate, or a file that holds one. It
// cannot be printed, logged or marshalled. The zero value is none.
type Secret struct {
	// Pointers, as fmt calls no String method on what it finds in an unexported field.
	text, path *string
}

// Text returns the secret s.
func Text(s string) Secret {
	if s == "" {
		return Secret{}
	}
	return Secret{text: &s}
}

// File returns the secret in a file. Except for a CA, the file is read again for
// each new login, so a secret that is replaced takes effect without a restart.
// Line ends after a password or token are dropped.
func File(path string) Secret {
	if path == "" {
		return Secret{}
	}
	return Secret{path: &path}
}

// String tells only whether there is a secret.
func (s Secret) String() string {
	if !s.given() {
		return ""
	}
	return "[hidden]"
}

func (s Secret) given() bool { return s != Secret{} }

// bytes returns the content. Its error has no path, which may be the secret
// itself, put where the name of its file belongs.
func (s Secret) bytes() ([]byte, error) {
	switch {
	case s.text != nil:
		return []byte(*s.text), nil
	case s.path != nil:
		return readFile(*s.path)
	}
	return nil, nil
}

// line returns a password or a token.
func (s Secret) line(what string) (string, error) {
	content, err := s.bytes()
	if err != nil {
		return "", fmt.Errorf("cannot read the file with %s: %w; check its path", what, err)
	}
	if s.path == nil {
		return string(content), nil
	}
	line := strings.TrimRight(decodeText(content), "\r\n")
	if line == "" {
		return "", fmt.Errorf("the file with %s is empty; fill it, or leave the setting out", what)
	}
	return line, nil
}

var ordinaryPath = regexp.MustCompile(`^[^=\n]{1,200}$`)

// name describes a certificate or a key for an error.
func (s Secret) name(what string) string {
	if s.path != nil && ordinaryPath.MatchString(*s.path) && !strings.Contains(*s.path, "-----") {
		return fmt.Sprintf("%s %q", what, *s.path)
	}
	return what
}

// largestFile is many times the size of a system's bundle of authorities.
const largestFile = 8 << 20

func readFile(path string) (content []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, largestFile+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Err
	}
	if len(content) > largestFile {
		return nil, errors.New("it is larger than 8 MiB")
	}
	return content, err
}

// decodeText reads what has a byte order mark or is UTF-8 as that, and the rest
// as ISO 8859-1, which Java takes a properties file for.
func decodeText(content []byte) string {
	fallback := charmap.ISO8859_1.NewDecoder()
	if utf8.Valid(content) {
		fallback = unicode.UTF8.NewDecoder()
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(fallback), content) // these decoders replace what is malformed
	return string(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
}

var plainWord = regexp.MustCompile(`^[\w.,$-]{1,120}$`)

// quote shows a value that should be no secret, unless a stray backslash may have
// joined it to a line that holds one.
func quote(value string) string {
	if plainWord.MatchString(value) {
		return `"` + value + `"`
	}
	return "(a value that is not shown)"
}

// A credential gives the password or the token for one login. It is safe for concurrent use.
type credential func(context.Context) (string, error)

// source fails if the secret cannot be read now. Later it falls back on what it
// last read, as a file is empty or gone for a moment while it is replaced, and a
// pipe can be read only once.
func (s Secret) source(what string) (credential, error) {
	first, err := s.line(what)
	if err != nil {
		return nil, err
	}
	var last atomic.Pointer[string]
	last.Store(&first)
	return func(context.Context) (string, error) {
		if line, err := s.line(what); err == nil {
			last.Store(&line)
		}
		return *last.Load(), nil
	}, nil
}
