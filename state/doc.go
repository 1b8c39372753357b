// Package state keeps an app's stores: ordered maps of bytes whose durable copy
// is a Kafka changelog, and whose local copy is in memory and in Pebble.
//
// A [Store] has three layers. Writes go to the open layer. [Store.Seal] turns
// that into the layer in flight, which a transaction carries to the changelog.
// [Changes.Commit] then makes it part of the committed layer, the only one that
// ever reaches the disk. So the disk is never ahead of the changelog, an abort
// touches no file, and a crash is mended by replaying the changelog's tail.
//
// A value too large for a changelog record is sealed as chunks, which callers
// never see. The first trouble with the disk ends a [DB]'s work; if that is
// [ErrCorrupt], the next [Open] starts without the stores.
package state
