// Package schemas holds the records of the window count and the stream-table join, and their
// Avro schemas. The program, the checker and the Kafka Streams peer all read these files.
package schemas

import _ "embed" // for the schemas

// The schemas, as JSON text.
var (
	//go:embed click.avsc
	ClickSchema string

	//go:embed user.avsc
	UserSchema string

	//go:embed visit.avsc
	VisitSchema string
)

// A Click is an event of a user.
type Click struct {
	ClickID     int64  `avro:"clickId"`
	Page        string `avro:"page"`
	Device      string `avro:"device"`
	DwellMillis int32  `avro:"dwellMillis"`
}

// A User is a row of the table.
type User struct {
	Name     string `avro:"name"`
	Country  string `avro:"country"`
	Revision int32  `avro:"revision"`
}

// A Visit is a click with its user's row.
type Visit struct {
	Click
	User
}
