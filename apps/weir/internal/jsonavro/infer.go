package jsonavro

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirstreams/weir/apps/weir/internal/jsonline"
	"github.com/weirstreams/weir/internal/avrowire"
)

const (
	// mostFields bounds the memory for objects whose names are data, and so never repeat.
	mostFields = 2000

	// usualPrecision leaves room for later rows, and is the most that many databases take.
	usualPrecision = 38
	mostDigits     = 1000

	otherwise = "or give --schema FILE or --format json"
)

var (
	avroName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	separator = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// An Inference finds the type that holds some values exactly. Its zero value has seen none.
type Inference struct {
	root   place
	fields int
}

// A place is all that has been seen at one path.
type place struct {
	name    string
	kind    jsonline.Kind // "" while there were only nulls
	line    int           // on which the kind was first seen
	nonNull int
	null    bool

	decimal      bool
	whole, scale int // the most digits before and after the point

	item    *place
	members []*place
	byName  map[string]*place
}

// Add takes the value of a line.
func (n *Inference) Add(line int, v *jsonline.Value) error { return n.add(&n.root, line, v) }

func (n *Inference) add(p *place, line int, v *jsonline.Value) error {
	switch {
	case v.Kind == jsonline.Null:
		p.null = true
		return nil
	case p.kind == "":
		p.kind, p.line, p.item, p.byName = v.Kind, line, &place{}, map[string]*place{}
	case p.kind != v.Kind:
		return fmt.Errorf("it is %s, and on line %d %s; make them alike, %s", v.Kind, p.line, p.kind, otherwise)
	}
	p.nonNull++
	if v.Kind == jsonline.Number {
		return p.addNumber(v)
	}
	for i, item := range v.Items {
		inner, err := n.inner(p, item.Name)
		if err != nil {
			return err
		}
		if err := n.add(inner, line, item); err != nil {
			if v.Kind == jsonline.Array {
				return within("["+strconv.Itoa(i)+"]", err)
			}
			return within(item.Name, err)
		}
	}
	return nil
}

func (n *Inference) inner(p *place, name string) (*place, error) {
	switch {
	case p.kind == jsonline.Array:
		return p.item, nil
	case p.byName[name] != nil:
		return p.byName[name], nil
	case !avroName.MatchString(name):
		return nil, fmt.Errorf("%.60q cannot name an Avro field, which has letters, digits and _, and no digit first; rename it, %s", name, otherwise)
	case n.fields == mostFields:
		return nil, fmt.Errorf("the lines have more than %d different fields, which is the limit; use fewer, %s", mostFields, otherwise)
	}
	n.fields++
	p.byName[name] = &place{name: name}
	p.members = append(p.members, p.byName[name])
	return p.byName[name], nil
}

// addNumber makes a decimal of whatever is not a long, since a double would round it.
func (p *place) addNumber(v *jsonline.Value) error {
	if _, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		p.whole = max(p.whole, len(strings.TrimPrefix(v.Text, "-")))
		return nil
	}
	if len(v.Text) > mostDigits {
		return fmt.Errorf("the number has more than %d digits, which is the limit; make it a string", mostDigits)
	}
	exact, err := v.Scalar().Rat()
	if err != nil {
		return err
	}
	scale, _ := exact.FloatPrec()
	if _, fraction, _ := strings.Cut(v.Text, "."); !strings.ContainsAny(v.Text, "eE") {
		scale = len(fraction) // 4.50 is a price, and the next may be 4.55
	}
	whole := new(big.Int).Quo(exact.Num(), exact.Denom())
	p.decimal, p.whole, p.scale = true, max(p.whole, len(whole.Abs(whole).String())), max(p.scale, scale)
	return nil
}

// Empty reports whether no value but null has been added.
func (n *Inference) Empty() bool { return n.root.nonNull == 0 }

// Schema returns the type as text. Its records are named after some words, such as a topic's name.
func (n *Inference) Schema(words string) (string, error) {
	name := typeName(words)
	if !avroName.MatchString(name) {
		name = "Row" + name
	}
	return n.root.avro(name).Text()
}

func typeName(words string) (name string) {
	for _, word := range separator.Split(words, -1) {
		if word != "" {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return name
}

func (p *place) avro(name string) *avrowire.Type {
	t := &avrowire.Type{Kind: avrowire.String} // also where nothing has shown the type
	switch {
	case p.kind == jsonline.Bool:
		t.Kind = avrowire.Boolean
	case p.decimal:
		t.Kind, t.Logical, t.Precision, t.Scale = avrowire.Bytes, "decimal", max(usualPrecision, p.whole+p.scale), p.scale
	case p.kind == jsonline.Number:
		t.Kind = avrowire.Long
	case p.kind == jsonline.Array:
		t.Kind, t.Item = avrowire.Array, p.item.avro(name)
	case p.kind == jsonline.Object:
		t.Kind, t.Name, t.Fields = avrowire.Record, name, []avrowire.Field{}
		for _, member := range p.members {
			optional := member.nonNull < p.nonNull
			f := avrowire.Field{Name: member.name, Type: member.avro(name + typeName(member.name)), HasDefault: optional}
			if optional {
				f.Type = avrowire.Nullable(f.Type)
			}
			t.Fields = append(t.Fields, f)
		}
	}
	if p.null {
		return avrowire.Nullable(t)
	}
	return t
}
