// Package pgavro turns PostgreSQL rows, in the text that both queries and logical
// replication give, into Avro. A value that Avro cannot hold exactly is an error.
// The text must be that of DateStyle ISO, TimeZone UTC and bytea_output hex.
package pgavro
