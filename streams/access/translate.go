package access

import (
	"crypto/tls"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstreams/weir/serde/schemaregistry"
)

// settings takes all that it knows from a file. Where a setting has two
// spellings, the first is Java's and the second librdkafka's.
func (p *properties) settings() (s Settings) {
	if brokers := p.take("bootstrap.servers", "metadata.broker.list"); brokers != "" {
		if err := s.setBrokers(brokers); err != nil {
			p.failf("bootstrap.servers: %w", err)
		}
	}
	stated := p.values["security.protocol"] != ""
	protocol := p.choose("security.protocol", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	secure, login := p.tls(""), p.sasl()
	if !stated && (secure != nil && (secure.CA.given() || secure.Cert.given()) || login.wanted()) {
		p.failf("it has TLS or SASL settings and no security.protocol, without which they are not used; set that to SSL, SASL_SSL, SASL_PLAINTEXT or PLAINTEXT")
	}
	if strings.HasSuffix(protocol, "SSL") {
		s.TLS = on(&secure)
	}
	if strings.HasPrefix(protocol, "SASL") {
		s.SASL = login
		if login.Mechanism == "" {
			p.failf("sasl.mechanism is not set, and its default is GSSAPI (Kerberos), which weir does not support; set it to one of %s", mechanisms)
		} else if err := checkMechanism(login.Mechanism); err != nil {
			p.failf("sasl.mechanism: %w", err)
		}
	}
	s.Registry = p.registry()
	return s
}

// tls returns nil if the file has nothing to say under the prefix.
func (p *properties) tls(prefix string) *TLS {
	prefix += "ssl."
	if p.values[prefix+"ca.location"] == "probe" { // librdkafka's word for the system's authorities
		p.take(prefix + "ca.location")
	}
	t := TLS{
		CA:            p.secret(prefix, []string{"truststore.certificates", "ca.pem"}, []string{"truststore.location", "ca.location"}),
		CAPassword:    Text(p.take(prefix + "truststore.password")),
		Cert:          p.secret(prefix, []string{"keystore.certificate.chain", "certificate.pem"}, []string{"keystore.location", "certificate.location"}),
		Key:           p.secret(prefix, []string{"keystore.key", "key.pem"}, []string{"key.location"}),
		KeyPassword:   Text(p.take(prefix + "key.password")),
		StorePassword: Text(p.take(prefix + "keystore.password")),
	}
	// This is the one setting for which empty means something.
	hostCheck := prefix + "endpoint.identification.algorithm"
	value, set := p.values[hostCheck]
	t.SkipHostCheck = p.choose(hostCheck, "https", "none") == "none" || set && value == ""
	t.minVersion, t.maxVersion = p.tlsVersions(prefix)

	p.choose(prefix+"truststore.type", "JKS", "PKCS12", "PEM")
	p.choose(prefix+"keystore.type", "JKS", "PKCS12", "PEM")
	p.choose(prefix+"trustmanager.algorithm", "PKIX", "SunX509")
	p.choose(prefix+"keymanager.algorithm", "PKIX", "SunX509")
	if reflect.ValueOf(t).IsZero() {
		return nil
	}
	return &t
}

func (p *properties) tlsVersions(prefix string) (lowest, highest uint16) {
	if p.choose(prefix+"protocol", "TLS", "TLSv1.2", "TLSv1.3") == "TLSv1.2" {
		highest = tls.VersionTLS12
	}
	switch enabled := p.take(prefix + "enabled.protocols"); {
	case enabled == "":
	case !strings.Contains(enabled, "TLSv1.2") && (!strings.Contains(enabled, "TLSv1.3") || highest != 0):
		p.failf("%senabled.protocols leaves neither TLSv1.2 nor TLSv1.3, which are those that weir speaks; add one", prefix)
	case !strings.Contains(enabled, "TLSv1.2"):
		lowest = tls.VersionTLS13
	case !strings.Contains(enabled, "TLSv1.3"):
		highest = tls.VersionTLS12
	}
	return lowest, highest
}

const (
	securityPackage = "org.apache.kafka.common.security."
	oauthPackage    = securityPackage + "oauthbearer."
)

func (p *properties) sasl() SASL {
	if config := p.take("sasl.jaas.config"); config != "" {
		options, err := parseJAAS(config)
		if err != nil {
			p.failf("sasl.jaas.config %w", err)
		}
		for name, value := range options {
			p.values[jaasOption+name] = value
		}
	}
	s := SASL{
		Mechanism:  p.take("sasl.mechanism", "sasl.mechanisms"),
		User:       p.take(jaasOption+"username", "sasl.username"),
		Password:   Text(p.take(jaasOption+"password", "sasl.password")),
		extensions: p.extensions(),
		OAuth: OAuth{
			ClientID:     p.take(jaasOption+"clientId", "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"),
			ClientSecret: Text(p.take(jaasOption+"clientSecret", "sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret")),
			Scope:        p.take(jaasOption+"scope", "sasl.oauthbearer.scope"),
			TLS:          p.tls(jaasOption),
		},
	}
	if ca := p.secret("https.", []string{"ca.pem"}, []string{"ca.location"}); ca.given() {
		on(&s.OAuth.TLS).CA = ca
	}
	p.tokenEndpoint(&s.OAuth, "sasl.oauthbearer.token.endpoint.url")

	// Any other class is code that weir cannot run.
	p.choose("sasl.login.callback.handler.class", oauthPackage+"OAuthBearerLoginCallbackHandler", oauthPackage+"secured.OAuthBearerLoginCallbackHandler")
	p.choose("sasl.oauthbearer.jwt.retriever.class", oauthPackage+"DefaultJwtRetriever", oauthPackage+"ClientCredentialsJwtRetriever", oauthPackage+"FileJwtRetriever")
	p.choose("sasl.oauthbearer.jwt.validator.class", oauthPackage+"DefaultJwtValidator", oauthPackage+"ClientJwtValidator")
	p.choose("sasl.oauthbearer.method", "oidc", "default")
	p.choose("sasl.oauthbearer.grant.type", "client_credentials")
	p.choose("enable.ssl.certificate.verification", "true")
	p.choose("enable.sasl.oauthbearer.unsecure.jwt", "false")
	return s
}

func (p *properties) extensions() (all map[string]string) {
	add := func(name, value string) {
		if all == nil {
			all = map[string]string{}
		}
		all[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	for _, option := range slices.Collect(maps.Keys(p.values)) {
		if name, ok := strings.CutPrefix(option, jaasOption+"extension_"); ok {
			add(name, p.take(option))
		}
	}
	for pair := range strings.SplitSeq(p.take("sasl.oauthbearer.extensions"), ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			add(name, value)
		} else if pair != "" {
			p.failf("sasl.oauthbearer.extensions is malformed; write it as name=value,name=value")
		}
	}
	return all
}

// tokenEndpoint takes a URL, which in Java may also name a file that holds the token.
func (p *properties) tokenEndpoint(o *OAuth, spellings ...string) {
	address := p.take(spellings...)
	if u, err := url.Parse(address); err == nil && u.Scheme == "file" {
		o.Token = File(u.Path + u.Opaque)
	} else if address != "" {
		if err := o.setURL(address); err != nil {
			p.failf("%s: %w", spellings[0], err)
		}
	}
}

func (p *properties) registry() (r Registry) {
	// Confluent's clients take these with the prefix or without.
	const prefix = "schema.registry."
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		if plain, ok := strings.CutPrefix(name, prefix); ok && (strings.HasPrefix(plain, "basic.auth.") || strings.HasPrefix(plain, "bearer.auth.")) {
			p.values[plain] = p.take(plain, name)
		}
	}
	if address := p.take(prefix + "url"); address != "" {
		if err := r.setURL(address); err != nil {
			p.failf("%surl: %w", prefix, err)
		}
	}
	r.TLS = p.tls(prefix)
	r.serializer = p.serializer()

	source := p.choose("basic.auth.credentials.source", "URL", "USER_INFO", "SASL_INHERIT")
	r.inheritsPassword = source == "SASL_INHERIT"
	if info := p.take("basic.auth.user.info"); info != "" && (source == "" || source == "USER_INFO") {
		user, password, ok := strings.Cut(info, ":")
		if !ok {
			p.failf("basic.auth.user.info is malformed; write it as user:password")
		}
		r.User, r.Password = user, Text(password)
	}

	r.inheritsOAuth = p.choose("bearer.auth.credentials.source", "STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT") == "SASL_OAUTHBEARER_INHERIT"
	r.OAuth = OAuth{
		Token: Text(p.take("bearer.auth.token")), Scope: p.take("bearer.auth.scope"),
		ClientID: p.take("bearer.auth.client.id"), ClientSecret: Text(p.take("bearer.auth.client.secret")),
	}
	p.tokenEndpoint(&r.OAuth, "bearer.auth.issuer.endpoint.url")
	if strings.HasPrefix(r.OAuth.URL, "https:") {
		r.OAuth.TLS = r.TLS
	}
	cluster, pool := p.take("bearer.auth.logical.cluster"), p.take("bearer.auth.identity.pool.id")
	if cluster != "" || pool != "" {
		r.headers = map[string]string{"target-sr-cluster": cluster, "Confluent-Identity-Pool-Id": pool}
	}
	return r
}

// A serializer holds the settings of Confluent's serializers that weir obeys.
type serializer struct{ noAutoRegister, useLatest, normalize, ignoreRules bool }

func (s serializer) options() (opts []schemaregistry.Option) {
	if s.noAutoRegister {
		opts = append(opts, schemaregistry.NoAutoRegister())
	}
	if s.noAutoRegister && s.useLatest { // In Java too, it has no effect while schemas are registered.
		opts = append(opts, schemaregistry.UseLatest())
	}
	if s.normalize {
		opts = append(opts, schemaregistry.Normalize())
	}
	if s.ignoreRules {
		opts = append(opts, schemaregistry.IgnoreRules())
	}
	return opts
}

// serializerSetting matches those that decide which subject or schema a record has, or what is done to its fields.
var serializerSetting = regexp.MustCompile(`^(auto\.register\.schemas|normalize\.schemas|use\.(latest|schema)\..*|rule\.(executors|actions)(\..*)?|` +
	`((key|value|reference)\.)?(subject|context)\.name\.strategy(\.type)?|(key|value)\.schema\.id\.(de)?serializer)$`)

// serializerDefault matches the values of those settings that say what weir does anyway.
var serializerDefault = regexp.MustCompile(`^(|-1|(?i:topic)|io\.confluent\.kafka\.serializers\.[a-z.]+` +
	`(TopicNameStrategy|DefaultReferenceSubjectNameStrategy|NullContextNameStrategy|PrefixSchemaId(Serializer|Deserializer)|DualSchemaIdDeserializer))$`)

func (p *properties) serializer() serializer {
	is := func(name, value string) bool { return p.choose(name, "true", "false") == value }
	s := serializer{
		noAutoRegister: is("auto.register.schemas", "false"),
		useLatest:      is("use.latest.version", "true"),
		normalize:      is("normalize.schemas", "true"),
		ignoreRules:    is("rule.executors._default_.disabled", "true"),
	}
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch {
		case !serializerSetting.MatchString(name), serializerDefault.MatchString(p.values[name]):
		case strings.HasPrefix(name, "rule.") && s.ignoreRules:
		case strings.HasPrefix(name, "rule."):
			p.failf("%s is not supported, as weir runs no rules; remove it, or set rule.executors._default_.disabled=true", name)
		case strings.Contains(name, ".name.strategy") && !strings.HasPrefix(name, "reference."):
			p.failf("%s is not supported in this file; remove it, and give a Go program's serdes the option Subjects, as in avro.Subjects(schemaregistry.RecordName). "+
				"The weir command reads records of any subject, and writes under the topic's name", name)
		default:
			p.failf("%s is not supported; remove it if you can do without", name)
		}
	}
	return s
}
