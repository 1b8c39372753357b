package access

// Settings are the addresses and credentials of a cluster. The zero value
// connects in plain text and does not log in.
type Settings struct {
	// Brokers are the host:port addresses through which to find the cluster.
	Brokers []string

	// TLS encrypts the connections to Kafka, unless it is nil.
	TLS *TLS

	SASL     SASL
	Registry Registry
}

// TLS says whom to trust, and which certificate to show. The zero value trusts
// the system's authorities and shows none. Formats are told by their content.
type TLS struct {
	// CA holds the authorities to trust instead, as PEM, DER, JKS or PKCS12.
	// CAPassword opens it if it is a store.
	CA, CAPassword Secret

	// Cert is the client's certificate and its chain, for mutual TLS: PEM, or a JKS
	// or PKCS12 store. Key is its private key as PEM, unless Cert holds that too.
	Cert, Key Secret

	// KeyPassword decrypts the key, and StorePassword opens a Cert that is a store.
	// Where one is missing, the other stands in.
	KeyPassword, StorePassword Secret

	// SkipHostCheck accepts a certificate for any host, if a trusted authority has
	// signed it. Whoever holds one can then pose as the server.
	SkipHostCheck bool

	minVersion, maxVersion uint16

	_ [0]func() // forbids ==, so that any field can be added
}

// SASL says how to log in to Kafka.
type SASL struct {
	// Mechanism is "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512" or "OAUTHBEARER".
	Mechanism string

	// User and Password are for PLAIN and SCRAM.
	User     string
	Password Secret

	// OAuth is for OAUTHBEARER.
	OAuth OAuth

	extensions map[string]string
}

// OAuth says where bearer tokens come from. Set either Token or URL.
type OAuth struct {
	// Token is one that something else provides. If it expires, give a [File] that is kept fresh.
	Token Secret

	// URL is a token endpoint, which is asked with the client's credentials, and
	// again when four fifths of a token's life have passed.
	URL          string
	ClientID     string
	ClientSecret Secret
	Scope        string // spaces separate several

	// TLS is for the URL. The default trusts the system's authorities.
	TLS *TLS

	_ [0]func() // forbids ==, so that any field can be added
}

// Registry says where the Schema Registry is, and how to log in to it.
type Registry struct {
	// URL is such as "https://host:8081"; commas separate several. It may not hold
	// a password, which would show when it is printed.
	URL string

	// User and Password are for basic auth.
	User     string
	Password Secret

	// OAuth is for bearer tokens.
	OAuth OAuth

	// TLS is for an https URL. The default trusts the system's authorities.
	TLS *TLS

	// These borrow from SASL, as it stands once every source has had its say.
	inheritsPassword, inheritsOAuth bool

	headers    map[string]string
	serializer serializer
}
