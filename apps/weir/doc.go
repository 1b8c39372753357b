// Weir nests Kafka topics without code, checks a nested topic against its inputs, and
// audits stream apps for the settings that lose records. See docs/cli.md.
//
// It reaches the engine only through weir's public packages.
package main
