package access

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// A FlagSet is that of package flag, or of github.com/spf13/pflag.
type FlagSet interface {
	Func(name, usage string, set func(string) error)
	BoolFunc(name, usage string, set func(string) error)
}

// Flags adds --brokers, --client-properties and the rest to a set. Call load once
// the set is parsed. Setting by setting, a flag wins over its variable in the
// environment, and that over the properties file.
func Flags(set FlagSet) (load func() (Settings, error)) {
	given := map[string]string{}
	// Values are checked later, as a set quotes the one that it is told is wrong.
	note := func(name string) func(string) error {
		return func(value string) error {
			given[name] = value
			return nil
		}
	}
	set.Func(propertiesFlag, "a Kafka client.properties `file`; flags and WEIR_* variables override it", note(propertiesFlag))
	for _, o := range options {
		if o.name == "tls" {
			set.BoolFunc(o.name, o.usage, note(o.name))
		} else {
			set.Func(o.flag(), o.usage, note(o.flag()))
		}
	}
	return func() (Settings, error) { return resolve(given) }
}

// FromEnv returns the settings in the environment, on top of those in the file
// that WEIR_CLIENT_PROPERTIES names. Each of the [Flags] has a variable, such as
// WEIR_SASL_PASSWORD_FILE for --sasl-password-file. Without _FILE, the variable
// holds the content itself. One that is empty counts as not set.
func FromEnv() (Settings, error) { return resolve(nil) }

const propertiesFlag = "client-properties"

// An option is a setting that has a flag and a variable.
type option struct {
	name, usage string

	// It has one of these. A secret's flag names a file, as anyone can see a command line.
	set    func(*Settings, string) error
	secret func(*Settings) *Secret
}

func (o option) flag() string {
	if o.secret != nil {
		return o.name + "-file"
	}
	return o.name
}

func variable(flag string) string {
	return "WEIR_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

var options = []option{
	{name: "brokers", usage: "Kafka's addresses, as `host:port,...`", set: (*Settings).setBrokers},
	{name: "tls", usage: "connect to Kafka with TLS; any --tls-... flag implies it", set: (*Settings).setTLS},
	secret("tls-ca", "the authorities to trust, as a PEM, JKS or PKCS12 `file` (default the system's)", func(s *Settings) *Secret { return &on(&s.TLS).CA }),
	secret("tls-ca-password", "a `file` with the password of that store", func(s *Settings) *Secret { return &on(&s.TLS).CAPassword }),
	secret("tls-cert", "the client's certificate, as a PEM, JKS or PKCS12 `file`", func(s *Settings) *Secret { return &on(&s.TLS).Cert }),
	secret("tls-key", "its private key as a PEM `file`, if that is separate", func(s *Settings) *Secret { return &on(&s.TLS).Key }),
	secret("tls-key-password", "a `file` with the password of the key or its store", func(s *Settings) *Secret { return &on(&s.TLS).KeyPassword }),
	text("sasl-mechanism", "the `name` of one of "+mechanisms, func(s *Settings) *string { return &s.SASL.Mechanism }),
	text("sasl-user", "the user's `name`, for PLAIN and SCRAM", func(s *Settings) *string { return &s.SASL.User }),
	secret("sasl-password", "a `file` with the user's password", func(s *Settings) *Secret { return &s.SASL.Password }),
	secret("oauth-token", "a `file` with a token, for OAUTHBEARER", func(s *Settings) *Secret { return &s.SASL.OAuth.Token }),
	{name: "oauth-url", usage: "or the `URL` of an endpoint that gives tokens", set: func(s *Settings, url string) error { return s.SASL.OAuth.setURL(url) }},
	text("oauth-client-id", "the client's `id` at that endpoint", func(s *Settings) *string { return &s.SASL.OAuth.ClientID }),
	secret("oauth-client-secret", "a `file` with the client's secret", func(s *Settings) *Secret { return &s.SASL.OAuth.ClientSecret }),
	text("oauth-scope", "the `scope` to ask for", func(s *Settings) *string { return &s.SASL.OAuth.Scope }),
	{name: "registry", usage: "the Schema Registry's `URL`", set: func(s *Settings, url string) error { return s.Registry.setURL(url) }},
	text("registry-user", "the user's `name` at the registry", func(s *Settings) *string { return &s.Registry.User }),
	secret("registry-password", "a `file` with that user's password", func(s *Settings) *Secret { return &s.Registry.Password }),
	secret("registry-token", "or a `file` with a bearer token", func(s *Settings) *Secret { return &s.Registry.OAuth.Token }),
	secret("registry-ca", "a `file` of the authorities to trust for the registry (default the system's)", func(s *Settings) *Secret { return &on(&s.Registry.TLS).CA }),
	secret("registry-ca-password", "a `file` with the password of that store", func(s *Settings) *Secret { return &on(&s.Registry.TLS).CAPassword }),
	secret("registry-cert", "the certificate `file` to show to the registry", func(s *Settings) *Secret { return &on(&s.Registry.TLS).Cert }),
	secret("registry-key", "its private key as a PEM `file`, if that is separate", func(s *Settings) *Secret { return &on(&s.Registry.TLS).Key }),
	secret("registry-key-password", "a `file` with the password of the key or its store", func(s *Settings) *Secret { return &on(&s.Registry.TLS).KeyPassword }),
}

func secret(name, usage string, field func(*Settings) *Secret) option {
	return option{name: name, usage: usage, secret: field}
}

func text(name, usage string, field func(*Settings) *string) option {
	return option{name: name, usage: usage, set: func(s *Settings, value string) error {
		*field(s) = strings.TrimSpace(value)
		return nil
	}}
}

// on returns TLS settings, which it turns on if they are off.
func on(settings **TLS) *TLS {
	if *settings == nil {
		*settings = &TLS{}
	}
	return *settings
}

func resolve(flags map[string]string) (s Settings, err error) {
	for name, value := range flags {
		if value == "" { // likely a shell variable that is not set
			return Settings{}, fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if path := cmp.Or(flags[propertiesFlag], os.Getenv(variable(propertiesFlag))); path != "" {
		if s, err = FromFile(path); err != nil {
			return Settings{}, err
		}
	}
	var errs []error
	for _, o := range options {
		errs = append(errs, o.readEnv(&s))
	}
	for _, o := range options {
		errs = append(errs, o.apply(&s, "--"+o.flag(), flags[o.flag()]))
	}
	if err := errors.Join(errs...); err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (o option) readEnv(s *Settings) error {
	name := variable(o.flag())
	value := os.Getenv(name)
	if content := os.Getenv(variable(o.name)); o.secret != nil && content != "" {
		if value != "" {
			return fmt.Errorf("%s and %s are both set; unset one", variable(o.name), name)
		}
		// A Kubernetes secret that was made with echo ends in a line end.
		*o.secret(s) = Text(strings.TrimRight(content, "\r\n"))
	}
	return o.apply(s, name, value)
}

func (o option) apply(s *Settings, source, value string) error {
	if value == "" {
		return nil
	}
	if o.secret != nil {
		*o.secret(s) = File(value)
	} else if err := o.set(s, value); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}
