// Package jsonlayout describes a Go type's JSON for the upgrade check. The plain JSON serde and
// the one with a schema store a key as the same bytes, so both describe it in the same words.
package jsonlayout
