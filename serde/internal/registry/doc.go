// Package registry asks a schema registry for ids and schemas, remembers its answers,
// and tells a registry that is away from one that refuses.
package registry
