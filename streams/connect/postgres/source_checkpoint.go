package postgres

import (
	"cmp"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/weirstreams/weir/streams/connect/postgres/internal/snapshot"
)

// A checkpoint is all of a source's progress. Each Kafka transaction ends with one.
type checkpoint struct {
	Format int       `json:"format"`
	Owner  string    `json:"owner"`
	Time   time.Time `json:"time,omitzero"`

	// Mode is empty after a reset. Database is the server's system identifier and the database's OID.
	Mode     Mode   `json:"mode"`
	Database string `json:"database"`

	// Publication is the OID of the one through which the slot is read.
	Publication uint32 `json:"publication,omitempty"`

	// LSN is the furthest that the stream has been read. It is 0 until there is a slot.
	LSN pglogrepl.LSN `json:"lsn,omitempty"`

	// Last is the last commit that the stream has sent up to there.
	Last commit `json:"last,omitzero"`

	Tables map[string]*progress `json:"tables"`

	// Parked has the errors of the tables that are, for those who look at the source from outside.
	Parked map[string]string `json:"parked,omitempty"`

	// requests has the id of the last reload that was asked for, by table, and end the offset up to which those were read.
	requests map[string]string
	end      int64

	// ended says that the session which wrote it has since said that it has ended.
	ended bool
}

// A commit identifies a transaction, also among servers that were restored from one copy.
// Without an XID it only says that the commits up to its LSN are unknown.
type commit struct {
	LSN  pglogrepl.LSN `json:"lsn"`
	XID  uint32        `json:"xid,omitempty"`
	Time int64         `json:"time,omitempty"` // in microseconds
}

// A progress is that of one table.
type progress struct {
	binding

	// shape is the table's as of Position, or nil if that is unknown. It is large
	// and seldom changes, so it has a record of its own, and stored is the one in that.
	shape, stored *shape

	// Position is where the table goes on in the stream. Each has its own, so that one
	// that is loading or parked can wait while the others pass.
	Position position `json:"position,omitzero"`

	// After holds the texts of the last row that was read, in the first of the columns that order the reading.
	After []string `json:"after,omitempty"`

	Loaded bool `json:"loaded,omitempty"`

	// Following says that the session which wrote the checkpoint has checked the table, and shows it as following.
	Following bool `json:"following,omitempty"`

	// Reload is the one that is due or under way, and Request the id of the last that was asked for and taken on.
	Reload  *reload `json:"reload,omitempty"`
	Request string  `json:"request,omitempty"`

	// Activity is what the server's statistics said of a polled table before it was last read whole.
	Activity string `json:"activity,omitempty"`

	Ledger ledger `json:"ledger,omitzero"`

	// DeadLettered says that the topic may lack some row's last version.
	DeadLettered bool `json:"deadLettered,omitempty"`

	// Parts are those of the load or the reload, oldest first, until the stream has passed them all.
	Parts []loadPart `json:"parts,omitempty"`
}

// A reload is due for a table whose topic may differ from it.
type reload struct {
	Why string `json:"why"`

	// AfterBacklog says that the changes which are waiting in the slot are first delivered one by one.
	AfterBacklog bool `json:"afterBacklog,omitempty"`

	// Routine says that it is how polling finds the changes that its cursor does not show.
	Routine bool `json:"routine,omitempty"`
}

// A binding is what must stay the same for the stream to keep a topic equal to its table.
type binding struct {
	Topic   string `json:"topic"`
	TopicID string `json:"topicId"`

	// Partitions is the count at the start. More may be added, but a key must not move.
	Partitions int32 `json:"partitions"`

	// Trimmed is the sum of the offsets at which the partitions start.
	Trimmed int64 `json:"trimmed,omitempty"`

	Relation uint32 `json:"relation"`

	// Membership is the OID of the table's entry in the publication, and
	// Settings the transaction that last set what the publication sends.
	Membership uint32 `json:"membership,omitempty"`
	Settings   string `json:"settings,omitempty"`

	// Key has the names of the key's fields. They outlast the renaming of its columns, so that no key moves.
	Key       []string `json:"key"`
	KeySchema uint32   `json:"keySchema"`

	// Cursor is the column by which a table is polled.
	Cursor string `json:"cursor,omitempty"`
}

// A position is before the change to a table with that Ordinal, from 0, in the transaction that commits at LSN.
type position struct {
	LSN     pglogrepl.LSN `json:"lsn"`
	Ordinal int64         `json:"ordinal,omitempty"`
}

func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(p.LSN, q.LSN), cmp.Compare(p.Ordinal, q.Ordinal)) < 0
}

// A loadPart is the rows that were read under one snapshot: those with keys above After,
// up to the next part's. A reload has one, as does a load that is never interrupted.
type loadPart struct {
	After    []string          `json:"after,omitempty"`
	Snapshot snapshot.Snapshot `json:"snapshot"`

	// LSN is past the commit of all that the snapshot sees.
	LSN pglogrepl.LSN `json:"lsn"`
}

// needed is where the slot must be able to go on from.
func (c *checkpoint) needed() pglogrepl.LSN {
	lsn := c.LSN
	for _, table := range c.Tables {
		lsn = min(lsn, table.Position.LSN)
	}
	return lsn
}

// forgetLog gives up the source's place in the server's log, so that every table is reloaded under a new slot.
func (c *checkpoint) forgetLog(why string) {
	c.Publication, c.LSN, c.Last = 0, 0, commit{}
	for _, table := range c.Tables {
		table.Position, table.Parts, table.Reload = position{}, nil, &reload{Why: why}
		if table.shape != nil {
			table.shape = new(*table.shape)
			table.shape.EmptyAt = nil
		}
	}
}

// moveTo has a checkpoint take a database. In another than its last, as after a reset, the same numbers are those of other tables and columns.
func (c *checkpoint) moveTo(database string) {
	if c.Database == database {
		return
	}
	c.Database = database
	for _, table := range c.Tables {
		table.Relation = 0
		if table.shape != nil {
			table.shape = &shape{Columns: table.shape.Columns, Revision: table.shape.Revision}
		}
	}
}
