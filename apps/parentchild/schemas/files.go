package schemas

import "embed"

// FS holds child.avsc, parent-a.avsc, parent-b.avsc and parent-c.avsc.
//
//go:embed *.avsc
var FS embed.FS
