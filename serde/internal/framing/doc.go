// Package framing makes a serde in Schema Registry framing out of a format: a zero
// byte, a 4-byte schema id, and what the format writes.
package framing
