package registry

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// URLForm is the fix for a URL that is malformed.
const URLForm = "write it as http://host:8081 or https://user:password@host"

// publicURL checks a registry's URL and returns it without credentials.
func publicURL(raw string) (string, error) {
	u, err := url.Parse(raw)
	// An unescaped / ? or # in a password ends the host early, and the parser
	// then reports the password as a port or a path.
	if err == nil && wellFormed(u) && !strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return u.Scheme + "://" + u.Host + u.EscapedPath(), nil
	}
	if strings.Contains(raw, "@") {
		return "", errors.New("the schema registry URL is malformed, and is not shown as it may hold a password; " +
			URLForm + ", with special characters in the password percent-encoded")
	}
	// The client puts http:// before a scheme that it does not know.
	if strings.Count(raw, "://") > 1 {
		raw = strings.TrimPrefix(raw, "http://")
	}
	return "", fmt.Errorf("the schema registry URL %q is malformed; %s", raw, URLForm)
}

func wellFormed(u *url.URL) bool {
	if u.Hostname() == "" || strings.HasSuffix(u.Host, ":") || strings.Contains(u.Host, ",") {
		return false
	}
	if u.Port() == "" {
		return true
	}
	_, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil
}
