// Package goka stands in for github.com/lovoo/goka, with the shapes that
// docs/goka.md assumes. It shows that a block is well-formed, not that goka takes it.
package goka

type Codec interface {
	Encode(value any) ([]byte, error)
	Decode(data []byte) (any, error)
}

type Context interface {
	Value() any
	SetValue(value any)
}

type Edge struct{}

func DefineGroup(group string, edges ...Edge)                                      {}
func Input(topic string, codec Codec, process func(ctx Context, message any)) Edge { return Edge{} }
func Persist(codec Codec) Edge                                                     { return Edge{} }
