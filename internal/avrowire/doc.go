// Package avrowire has the one tree of Avro types, and the one reader of Avro's binary
// encoding, that the serde, the connectors and the weir command share.
//
// [Parse] gives a [Type]. A [Reader] walks a value's bytes without decoding them, so a value
// that only passes through keeps its bytes, whatever its logical type.
//
// A Reader takes bytes from anyone. It refuses what Avro's specification forbids:
//
//   - a boolean other than 0 or 1, an int beyond 32 bits, or a long beyond 64;
//   - a negative length, or a symbol or a branch that the schema lacks;
//   - a block of an array or a map whose stated size is not that of its items.
//
// [Reader.Skip] and [Type.Check] also refuse what would cost out of proportion to its size:
// nesting beyond [MaxDepth], and too many values that take no bytes. After a Check every count
// in a value is true, so a decoder may allocate for it. The other methods of Type that take
// bytes take only those that have passed.
package avrowire
