package task

import (
	"encoding/binary"
	"slices"
)

// An Audience is the steps that a record is for, while new ones get the history that the
// others have had. Records go through the steps that both share, and are told apart where those end.
type Audience byte

// The audiences.
const (
	Everyone Audience = iota
	Kept              // the steps that an earlier version has filled
	Filling           // those that are getting their history
)

// Gated has a step take only the records that are not for the audience that it refuses.
// What it makes of them is for Everyone.
func Gated[T any](s *Stages, refuses Audience, take func(T) error) func(T) error {
	if refuses == Everyone {
		return take
	}
	return func(item T) error {
		audience := s.Audience
		if audience == refuses {
			return nil
		}
		s.Audience = Everyone
		defer func() { s.Audience = audience }()
		return take(item)
	}
}

// audienceHeader is a row's last, in a repartition topic that both audiences share. It
// holds the Audience and the version.
const audienceHeader = "\x00audience"

// ShareRows has the rows of a repartition topic carry their audience.
func (o *Outputs) ShareRows(topic string) { o.writerFor(topic).shared = true }

func (s *Stages) addressed(row *Row) *Row {
	addressed := *row
	addressed.Headers = append(slices.Clip(row.Headers), Header{audienceHeader, binary.AppendUvarint([]byte{byte(s.Audience)}, uint64(s.change.Version))})
	return &addressed
}

// give hands a row to the input's step. One of an earlier version is part of the history that
// the filling steps get again, so it is not for them; nor for anyone, if it was history itself.
func (in *input) give(row *Row) error {
	last := len(row.Headers) - 1
	addressed := last >= 0 && row.Headers[last].Key == audienceHeader && len(row.Headers[last].Value) > 0
	if !addressed && !in.Shared {
		return in.onRow(row)
	}
	s, plain := in.stages, *row
	audience, current := Everyone, false
	if addressed {
		to := row.Headers[last].Value
		version, _ := binary.Uvarint(to[1:])
		audience, current, plain.Headers = Audience(to[0]), version == uint64(s.change.Version), row.Headers[:last:last]
	}
	switch {
	case current && in.Shared:
		s.Audience = audience
	case audience == Filling:
		return nil
	case in.Shared && !s.finished():
		s.Audience = Kept
	}
	*s.inputs.cause = plain.Headers
	defer func() { s.Audience = Everyone }()
	return in.onRow(&plain)
}
