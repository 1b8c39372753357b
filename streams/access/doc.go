// Package access says where Kafka and the Schema Registry are, and how to be let
// in: TLS, mutual TLS, SASL, basic auth and bearer tokens.
//
// Fill a [Settings] in code, or get one [FromFile], [FromEnv] or from [Flags]. It
// gives the brokers and client options for a streams.Config, and a registry
// client. No password, key or token shows in a printed Settings or in an error.
package access
