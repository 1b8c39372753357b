// Package plan holds the steps that a user has declared, and compiles them: it
// cuts them into sub-topologies, and works out which inputs must be
// repartitioned, which tables need a store, and which must settle at once.
package plan
