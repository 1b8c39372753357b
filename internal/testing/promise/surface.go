package promise

import (
	"fmt"
	"go/types"
	"reflect"
	"strings"
)

// Surface has a line for each thing in a package that a program can depend on, such
// that a change which could break one changes a line, and any other only adds lines.
func Surface(pkg *types.Package) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		name = pkg.Name() + "." + name
		switch o := object.(type) {
		case *types.Const:
			add("%s const %s = %s", name, spell(o.Type()), o.Val().ExactString())
		case *types.Var:
			add("%s var %s", name, spell(o.Type()))
		case *types.Func:
			add("%s %s", name, spell(o.Type()))
		case *types.TypeName:
			for _, line := range members(types.Unalias(o.Type())) {
				add("%s%s", name, line)
			}
		}
	}
	return lines
}

// members returns the ends of a named type's lines.
func members(t types.Type) (lines []string) {
	head := " type"
	if named, ok := t.(*types.Named); ok {
		head += typeParameters(named.TypeParams())
	}
	methods := types.NewMethodSet(types.NewPointer(t))
	switch u := t.Underlying().(type) {
	case *types.Struct:
		lines = append(fields(u), head+" struct")
		if types.Comparable(t) {
			lines = append(lines, " is comparable")
		}
	case *types.Interface:
		// A new method breaks those who implement an interface, unless a hidden one keeps them from it.
		methods = types.NewMethodSet(t)
		var names []string
		for m := range u.Methods() {
			names = append(names, m.Name())
			if !m.Exported() {
				names = []string{"sealed"}
				break
			}
		}
		lines = append(lines, head+" interface "+strings.Join(names, ", "))
	case *types.Signature:
		if spelled := spell(u); strings.Contains(spelled, "*"+hidden) { // an option, which users only pass on
			lines = append(lines, head+" func")
		} else {
			lines = append(lines, head+" "+spelled)
		}
	default:
		lines = append(lines, head+" "+spell(u))
	}
	byValue := types.NewMethodSet(t)
	for m := range methods.Methods() {
		if on := " pointer"; m.Obj().Exported() {
			if byValue.Lookup(m.Obj().Pkg(), m.Obj().Name()) != nil {
				on = ""
			}
			lines = append(lines, "."+m.Obj().Name()+on+" method"+strings.TrimPrefix(spell(m.Type()), "func"))
		}
	}
	return lines
}

func fields(s *types.Struct) (lines []string) {
	for i := range s.NumFields() {
		if f := s.Field(i); f.Exported() {
			line := "." + f.Name() + " field " + spell(f.Type())
			if name, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); name != "" {
				line += " json:" + name
			}
			lines = append(lines, line)
		}
	}
	return lines
}

const hidden = "(hidden)"

// spell leaves out the names of parameters, on which nothing depends.
func spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		parameters, results := spellAll(t.Params()), spellAll(t.Results())
		if last := len(parameters) - 1; t.Variadic() {
			parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
		}
		text := "func" + typeParameters(t.TypeParams()) + "(" + strings.Join(parameters, ", ") + ")"
		if len(results) > 0 {
			text += " (" + strings.Join(results, ", ") + ")"
		}
		return text
	case *types.Pointer:
		return "*" + spell(t.Elem())
	case *types.Named:
		if t.Obj().Pkg() != nil && !t.Obj().Exported() {
			return hidden
		}
	}
	return types.TypeString(t, (*types.Package).Name)
}

func spellAll(tuple *types.Tuple) (texts []string) {
	for v := range tuple.Variables() {
		texts = append(texts, spell(v.Type()))
	}
	return texts
}

func typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var texts []string
	for p := range list.TypeParams() {
		texts = append(texts, p.Obj().Name()+" "+spell(p.Constraint()))
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
