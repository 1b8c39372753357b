// Weir nests Kafka topics without code, checks a nested topic against its inputs, and
// audits stream apps for the settings that lose records. See docs/cli.md.
package main
