package access

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// jaasOption starts the names under which the options of sasl.jaas.config stand among the properties.
const jaasOption = "sasl.jaas.config's option "

const jaasGap = `(?:\s|//[^\n]*|(?s:/\*.*?\*/))*`

var (
	jaasHead   = regexp.MustCompile(`^` + jaasGap + `([\w.$]+)\s+(?i:required|requisite|sufficient|optional)`)
	jaasPair   = regexp.MustCompile(`^` + jaasGap + `([\w.$-]+)\s*=\s*(?:"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|([^\s;"']+))`)
	jaasEnd    = regexp.MustCompile(`^` + jaasGap + `;` + jaasGap + `$`)
	jaasEscape = regexp.MustCompile(`\\.`)

	loginModules = []string{securityPackage + "plain.PlainLoginModule", securityPackage + "scram.ScramLoginModule", oauthPackage + "OAuthBearerLoginModule"}

	errMalformedJAAS = errors.New(`is malformed; write it as: ` + loginModules[1] + ` required username="..." password="...";` +
		` with the semicolon, and a backslash as the very last character of each line but the last`)
)

// parseJAAS returns the options of a login module. Its errors complete a sentence, and quote none of them.
func parseJAAS(config string) (map[string]string, error) {
	head := jaasHead.FindStringSubmatch(config)
	if head == nil {
		return nil, errMalformedJAAS
	}
	if module := head[1]; strings.HasSuffix(module, "Krb5LoginModule") {
		return nil, fmt.Errorf("is for Kerberos, which weir does not support; log in with one of %s", mechanisms)
	} else if !slices.Contains(loginModules, module) {
		return nil, fmt.Errorf("has the module %s, which weir does not support; it takes %s", quote(module), strings.Join(loginModules, ", "))
	}
	options := map[string]string{}
	for rest := config[len(head[0]):]; !jaasEnd.MatchString(rest); {
		pair := jaasPair.FindStringSubmatch(rest)
		if pair == nil {
			return nil, errMalformedJAAS
		}
		if strings.IndexAny(pair[4], "“”‘’„") == 0 { // which would become part of the password
			return nil, errors.New(`has a value in curly quotes, as a word processor writes them; use straight ones (")`)
		}
		options[pair[1]] = jaasEscape.ReplaceAllStringFunc(pair[2]+pair[3], unescape) + pair[4]
		rest = rest[len(pair[0]):]
	}
	return options, nil
}

func unescape(escape string) string {
	if i := strings.IndexByte("abfnrtv", escape[1]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}
