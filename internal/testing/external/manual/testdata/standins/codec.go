// Package codec stands in for github.com/lovoo/goka/codec, as goka.go does for goka.
package codec

type (
	String struct{ methods }
	Int64  struct{ methods }
)

type methods interface {
	Encode(value any) ([]byte, error)
	Decode(data []byte) (any, error)
}
