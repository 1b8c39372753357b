// Package schemas holds the Avro schemas of the window count and the stream-table
// join. The program, the checker and the Kafka Streams peer all read these files.
package schemas

import _ "embed" // for the schemas

// The schemas, as JSON text.
var (
	//go:embed click.avsc
	Click string

	//go:embed user.avsc
	User string

	//go:embed visit.avsc
	Visit string
)
