package avrowire

import "math"

// Check returns an error unless src is exactly one value of the type. It allocates nothing.
func (t *Type) Check(src []byte) error {
	r := NewReader(src)
	r.skip(t, 0)
	return r.End()
}

// checked returns a Reader of bytes that have passed Check. They may be a small part of
// the value whose size allowed its empty items, so those are not counted again.
func checked(src []byte) Reader { return Reader{src: src, empties: math.MaxInt} }

// Cut splits the value that src starts with from what follows.
func (t *Type) Cut(src []byte) (value, rest []byte) {
	r := checked(src)
	r.skip(t, 0)
	return src[:r.at], src[r.at:]
}

// Branch steps into a union. It gives any other type back as it is.
func (t *Type) Branch(src []byte) (branch *Type, rest []byte) {
	if t.Kind != Union {
		return t, src
	}
	r := checked(src)
	return t.Branches[r.Long()], r.Rest()
}

// Field returns a record's bytes from the start of its field number i.
func (t *Type) Field(src []byte, i int) []byte {
	r := checked(src)
	for j := range i {
		r.skip(t.Fields[j].Type, 0)
	}
	return r.Rest()
}

// Split adds each of a record's fields to dst.
func (t *Type) Split(dst [][]byte, src []byte) (fields [][]byte, rest []byte) {
	r := checked(src)
	for i := range t.Fields {
		dst = append(dst, r.Skip(t.Fields[i].Type))
	}
	return dst, r.Rest()
}

// Items calls take for each item of an array, or each entry of a map with its key. take gets
// the bytes from the item's start, and returns those after it. Items returns those after all.
func (t *Type) Items(src []byte, take func(key, src []byte) (rest []byte)) (rest []byte) {
	r := checked(src)
	var block Block
	for r.NextBlock(&block) {
		for range block.Count {
			var key []byte
			if t.Kind == Map {
				key = r.Bytes()
			}
			r.at = len(src) - len(take(key, r.Rest()))
		}
	}
	return r.Rest()
}
