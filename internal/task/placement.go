package task

// A Placement says where the rows of a repartition topic go.
type Placement struct {
	By Partitioner

	// Part, if set, picks the part of a canonical key that decides its place.
	Part func(canonical []byte) []byte

	// Header, if set, returns what a partner's topic has before a canonical key.
	// That is the same for all keys, so it is asked once.
	Header func(canonical []byte) ([]byte, error)

	framed []byte // the header and the last key
	header int    // its length
}

// Confirm is for the topic's reader, which is given each row's key. It asks for the Header as the writer
// did, so that a partner whose keys lie otherwise is found on this instance too, before the two meet.
func (p *Placement) Confirm(canonical []byte) (err error) {
	if p.framed == nil {
		_, err = p.key(canonical)
	}
	return err
}

// key returns the bytes that the partitioner is given, until the next call.
func (p *Placement) key(canonical []byte) ([]byte, error) {
	if canonical == nil {
		return nil, nil
	}
	if p.Part != nil {
		canonical = p.Part(canonical)
	}
	if p.framed == nil {
		var header []byte
		if p.Header != nil {
			var err error
			if header, err = p.Header(canonical); err != nil {
				return nil, Blame(Blameless, err)
			}
		}
		p.framed, p.header = append([]byte{}, header...), len(header)
	}
	if p.header == 0 && canonical != nil {
		return canonical, nil
	}
	p.framed = append(p.framed[:p.header], canonical...)
	return p.framed, nil
}
