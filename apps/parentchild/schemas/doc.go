// Package schemas gives bench the Avro schemas of the parent-child job. The app, its
// workload and the Kafka Streams peer all read these same files.
package schemas

import "embed"

// FS holds child.avsc, parent-a.avsc, parent-b.avsc and parent-c.avsc.
//
//go:embed *.avsc
var FS embed.FS
