// Package query reads an app's tables, and its processors' stores, while it runs.
//
// [Open] gives a typed handle on a named table. A read shows committed state only, and
// is answered by the instance that owns the key: with all that Kafka had committed when
// the read began, or with [ErrRetry]. [Table.Stale] trades that for availability.
//
// Nothing listens by itself. [Handler] serves the tables that it is given over HTTP,
// to clients and to the app's other instances. [OpenView] follows a table's topic, for
// a service that runs no app.
package query
