// Package kstream holds the operators on streams.
//
// A function that takes a key and a value is given the zero key for a null key,
// and is never called for a null value. [Filter], [MapValues], [FlatMapValues] and
// [MapKeys] pass such a tombstone on. The steps that make a new key of the value have
// none for it, so they drop it and count it. [Transform] sees every record whole.
//
// Timestamps and headers go along with a record. So do the serdes, until a function
// replaces the key or the value, even with one of the same type. If a later step
// stores or repartitions that, give it one with [WithKeySerde] or [WithValueSerde].
package kstream
