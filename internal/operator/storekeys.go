package operator

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/weirstreams/weir/internal/plan"
	"github.com/weirstreams/weir/serde"
)

// StoreKeys is the codec for keys that a user chooses for a store. It gives their
// canonical bytes, with those of numbers changed so that they sort by value.
type StoreKeys[K any] struct {
	*Codec[K]
	family string
}

// NewStoreKeys returns the codec for the keys of the step's store.
func NewStoreKeys[K any](scope *plan.Scope, keys serde.Serde[K]) *StoreKeys[K] {
	return &StoreKeys[K]{canonicalKeys(scope, sorted(keys), scope.Changelog()), plan.EncodingOf(keys).Family}
}

// sorted returns the serde whose canonical bytes are the ids of a store's keys.
func sorted[K any](keys serde.Serde[K]) serde.Serde[K] {
	if family := plan.EncodingOf(keys).Family; isNumber(family) {
		return numberIDs[K]{keys, family}
	}
	return keys
}

// ReadStore describes a processor's store, for queries.
func ReadStore[K, V any](keys serde.Serde[K], values serde.Serde[V]) *plan.Reading {
	r := ReadStamped[K](values)
	r.OwnKeys = sorted(keys)
	return r
}

// SortedIDs is the family of an encoding whose bytes sort as the keys do.
const SortedIDs = "sorted ids"

// numberIDs is the serde between numbers and their ids in a store.
type numberIDs[K any] struct {
	numbers serde.Serde[K]
	family  string
}

func (n numberIDs[K]) Append(dst []byte, key K) ([]byte, error) {
	id, err := n.numbers.Append(dst, key)
	if err == nil {
		number := id[len(dst):]
		flipNumber(number, n.family == "Float64" && number[0] >= signBit)
	}
	return id, err
}

func (n numberIDs[K]) Decode(id []byte) (K, error) {
	return n.numbers.Decode(canonicalOf(n.family, id))
}

func (numberIDs[K]) WeirEncoding() (family, layout string) { return SortedIDs, "" }

// KeyedBy describes a store's keys for the upgrade check.
func KeyedBy[K any](keys serde.Serde[K]) string {
	if e := plan.EncodingOf(keys); e.Family != "" {
		return "keyed by " + e.String()
	}
	return "keyed by a serde of the app's own"
}

// Canonical returns the canonical bytes of the key with an id.
func (k *StoreKeys[K]) Canonical(id []byte) []byte { return canonicalOf(k.family, id) }

// CheckPrefixes refuses a serde of which it is known that no key starts another.
func (k *StoreKeys[K]) CheckPrefixes() error {
	if k.family == "" || k.family == plan.EncodingOf(serde.Bytes()).Family {
		return nil
	}
	return fmt.Errorf("the keys are encoded as %s, which has no prefixes to scan by; use Range, or key the store with serde.String or serde.Bytes", k.family)
}

const signBit = 0x80

func isNumber(family string) bool {
	return slices.Contains([]string{"Int16", "Int32", "Int64", "Float64"}, family)
}

func canonicalOf(family string, id []byte) []byte {
	if isNumber(family) && len(id) > 0 {
		id = bytes.Clone(id)
		flipNumber(id, family == "Float64" && id[0] < signBit)
	}
	return id
}

// flipNumber turns big-endian bytes into ones that sort by value, or back. A negative
// float sorts backwards, so all its bits flip.
func flipNumber(b []byte, negativeFloat bool) {
	if !negativeFloat {
		b[0] ^= signBit
		return
	}
	for i := range b {
		b[i] = ^b[i]
	}
}
