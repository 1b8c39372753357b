package connect

// A Status is what a connector is doing. Its counts are of committed work, since Run was called.
type Status struct {
	AppID string `json:"appId"`

	// Kind is "postgres source", "postgres sink" or "clickhouse sink".
	Kind string `json:"kind"`

	// Unhealthy says why Run has returned, and NotReady what it is waiting for.
	Unhealthy string `json:"unhealthy,omitempty"`
	NotReady  string `json:"notReady,omitempty"`

	Tables []TableStatus `json:"tables"`

	// WALBytes is how much of its log PostgreSQL is keeping for a source.
	WALBytes int64 `json:"walBytes"`
}

// A TableStatus is the state of one table, and of the topic that it feeds or is fed from.
type TableStatus struct {
	Table string `json:"table"`
	Topic string `json:"topic"`
	State State  `json:"state"`

	// Error is why the table is parked.
	Error string `json:"error,omitempty"`

	// Rows counts the rows, changes and deletes that were delivered.
	Rows        int64 `json:"rows"`
	DeadLetters int64 `json:"deadLetters"`

	// Lag is what has yet to be delivered: for this instance of a sink a number
	// of offsets, and for a source the bytes of the server's log.
	Lag int64 `json:"lag"`

	// LagSeconds is how far a source's topic is behind its table.
	LagSeconds int64 `json:"lagSeconds"`

	// Reload is why a source is reloading the table.
	Reload string `json:"reload,omitempty"`

	_ [0]func() // forbids ==, so that any field can be added
}

// A State is what is happening to a table. Later releases may add more.
type State string

// The states of a table.
const (
	Starting  State = "starting"
	Loading   State = "loading"   // a source is copying the rows that the table had, or a sink is repairing its table
	Reloading State = "reloading" // a source's topic may differ from its table, and is being made equal again
	Following State = "following" // changes are passed on as they come
	Parked    State = "parked"    // it has failed and is being retried, while the others go on
	Stopped   State = "stopped"   // in the description of a source that is not running
)
