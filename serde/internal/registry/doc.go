// Package registry asks a schema registry for ids and schemas, remembers its answers,
// and tells a registry that is unavailable from one that refuses.
//
// A [Registry] has three parts: a client that asks the replicas, a cache of the schemas that
// records name, for reading, and a [Registrar], for writing.
//
// Two things keep an answer from being taken at face value:
//
//   - An id is unique only within a context, so every id is asked for, and cached,
//     together with a subject. See context.go.
//   - A registry is several replicas behind one URL or more, and any of them may be
//     down or lagging. So "not found" is believed only once it has lasted. See client.go.
package registry
