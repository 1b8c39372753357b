package access

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	javaproperties "github.com/magiconair/properties"
)

// FromFile returns the settings in a client.properties file, as written for
// Kafka's Java clients, Confluent's serializers or librdkafka. It refuses, by name,
// each setting about security or schemas that it cannot honour, and passes over the rest.
func FromFile(path string) (Settings, error) {
	content, err := readFile(path)
	if err != nil {
		return Settings{}, fmt.Errorf("cannot read %s: %w; check its path", File(path).name("the properties file"), err)
	}
	p, err := parseProperties(content)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", path, err)
	}
	p.refuseOverrides()
	s := p.settings()
	p.refuseLeftovers()
	if len(p.errs) > 0 {
		return Settings{}, fmt.Errorf("%s: %w", path, errors.Join(p.errs...))
	}
	return s, nil
}

// properties are the lines of a file that nothing has taken yet. So a security
// setting that no code knows is left over, and cannot be passed over by mistake.
type properties struct {
	values map[string]string
	errs   []error
}

var (
	lineNumber = regexp.MustCompile(`^properties: Line (\d+)`)
	oddEnding  = regexp.MustCompile(`(?s)[^\w.-].*`)
)

func parseProperties(content []byte) (*properties, error) {
	text := decodeText(content)
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it is not text; give a file of name=value lines")
	}
	loader := javaproperties.Loader{Encoding: javaproperties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil { // whose text may quote a value
		where := "a line"
		if line := lineNumber.FindStringSubmatch(err.Error()); line != nil {
			where = "line " + line[1]
		}
		return nil, fmt.Errorf(`%s is not name=value, or has a malformed \u escape; write each backslash in a path or password twice`, where)
	}
	p := &properties{values: map[string]string{}}
	for _, name := range loaded.Keys() {
		value, _ := loaded.Get(name)
		// Errors show names, and a line that lacks its = is all name.
		p.values[oddEnding.ReplaceAllString(strings.ToLower(strings.TrimSpace(name)), "...")] = strings.TrimSpace(value)
	}
	return p, nil
}

func (p *properties) failf(format string, args ...any) {
	p.errs = append(p.errs, fmt.Errorf(format, args...))
}

// take returns a setting, under any of its spellings. Empty is the same as absent.
func (p *properties) take(spellings ...string) (value string) {
	var from string
	for _, name := range spellings {
		switch other := p.values[name]; {
		case other == "":
		case strings.ContainsRune(other, utf8.RuneError):
			p.failf(`%s has a character that cannot be read; save the file as UTF-8, and write the character itself, not a \u escape`, name)
		case value != "" && other != value:
			p.failf("%s and %s disagree; remove one", from, name)
		default:
			from, value = name, other
		}
		delete(p.values, name)
	}
	return value
}

// choose is take for a setting with a few values. It returns the choice as it is spelled there.
func (p *properties) choose(name string, choices ...string) string {
	value := p.take(name)
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) })
	if i >= 0 {
		return choices[i]
	}
	if value != "" {
		p.failf("%s is %s, which weir does not support; it takes %s", name, quote(value), strings.Join(choices, ", "))
	}
	return ""
}

// secret returns what one of some settings holds, or else the file that one of the others names.
func (p *properties) secret(prefix string, inline, files []string) Secret {
	content, path := p.take(prefixed(prefix, inline)...), p.take(prefixed(prefix, files)...)
	if content == "" {
		return File(path)
	}
	if path != "" {
		p.failf("only one of %s may be set; remove the others", strings.Join(prefixed(prefix, slices.Concat(inline, files)), ", "))
	}
	return Text(content)
}

func prefixed(prefix string, names []string) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = prefix + name
	}
	return all
}

var (
	securitySetting = regexp.MustCompile(`^(schema\.registry\.)?(security|ssl|sasl|https|enable\.ssl|enable\.sasl|basic\.auth|bearer\.auth)\.|^config\.providers$`)
	clientPrefix    = regexp.MustCompile(`^(producer|admin|((main|restore|global)\.)?consumer)\.`)

	// These set the pace of a login, or are for a broker. None changes who is trusted, or what is sent.
	harmlessSetting = regexp.MustCompile(`^(` + strings.Join([]string{
		`sasl\.login\.(refresh|retry|connect|read)\..*`,
		`sasl\.oauthbearer\.(header\.urlencode|(scope|sub)\.claim\.name)`,
		`(schema\.registry\.)?bearer\.auth\.(cache\.expiry\.buffer\.seconds|(scope|sub)\.claim\.name)`,
		`ssl\.client\.auth|sasl\.enabled\.mechanisms|security\.inter\.broker\.protocol|sasl\.mechanism\.inter\.broker\.protocol`,
		jaasOption + `(serviceName|user_.*)`,
	}, "|") + `)$`)
)

// refuseOverrides finds the settings with which Streams gives one of its clients another identity, or other schemas.
func (p *properties) refuseOverrides() {
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		plain := clientPrefix.ReplaceAllString(name, "")
		shared := securitySetting.MatchString(plain) || serializerSetting.MatchString(plain) && !serializerDefault.MatchString(p.values[name])
		if shared && p.values[plain] != p.values[name] {
			p.failf("%s is not supported, as all of weir's connections are alike; set %s instead", name, plain)
		}
	}
}

func (p *properties) refuseLeftovers() {
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch {
		case !securitySetting.MatchString(name), harmlessSetting.MatchString(name), p.values[name] == "" && !strings.HasSuffix(name, "..."):
		case strings.HasPrefix(name, "sasl.kerberos."):
			p.failf("%s is for Kerberos, which weir does not support; remove it, and log in with one of %s", name, mechanisms)
		case name == "config.providers":
			p.failf("%s is not supported; remove it, and give those secrets in WEIR_* variables or files", name)
		default:
			p.failf("%s is not supported; correct its spelling, or remove it if you can do without", name)
		}
	}
}
