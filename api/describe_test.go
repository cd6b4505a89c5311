package api_test

import (
	"fmt"
	"go/types"
	"regexp"
	"strings"
)

// describe returns a line for each thing that users can reach in the packages, also through aliases and embedded
// fields. An internal type keeps its whole path, unless it has a public alias.
func describe(packages []*types.Package) (lines []string) {
	aliases := map[string]*types.TypeName{}
	for _, p := range packages {
		for _, object := range exported(p) {
			if name, ok := object.(*types.TypeName); ok && name.IsAlias() {
				aliases[types.Unalias(name.Type()).String()] = name
			}
		}
	}
	for _, p := range packages {
		d := describer{pkg: p, aliases: aliases}
		d.add("package %s", p.Name())
		for _, object := range exported(p) {
			d.object(object)
		}
		lines = append(lines, d.lines...)
	}
	return lines
}

func exported(p *types.Package) (objects []types.Object) {
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			objects = append(objects, object)
		}
	}
	return objects
}

// A describer collects the lines of one package.
type describer struct {
	pkg     *types.Package
	aliases map[string]*types.TypeName // by the type that they stand for
	lines   []string
}

func (d *describer) add(format string, args ...any) {
	d.lines = append(d.lines, "pkg "+strings.TrimPrefix(d.pkg.Path(), module)+", "+fmt.Sprintf(format, args...))
}

func (d *describer) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		d.add("const %s %s = %s", o.Name(), d.text(o.Type()), o.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", o.Name(), d.text(o.Type()))
	case *types.Func:
		d.add("func %s%s", o.Name(), d.signature(o.Signature()))
	case *types.TypeName:
		d.typeName(o.Name(), types.Unalias(o.Type()))
	}
}

func (d *describer) typeName(name string, t types.Type) {
	declaration := "type " + name
	if named, ok := t.(*types.Named); ok {
		declaration += d.typeParams(named.TypeParams())
	}
	onValue, onPointer := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	switch under := t.Underlying().(type) {
	case *types.Struct:
		d.add("%s struct", declaration)
		d.fields(declaration, under)
		// Programs hold a handle such as Comm only by its pointer.
		if isHandle := onValue.Len() == 0 && onPointer.Len() > 0; !isHandle && types.Comparable(t) {
			d.add("%s struct, comparable", declaration)
		}
	case *types.Interface:
		if under.IsMethodSet() {
			d.add("%s interface", declaration)
		} else {
			d.add("%s %s", declaration, d.text(under))
		}
	default:
		d.add("%s %s", declaration, d.text(under))
	}
	d.methods(name, onValue, new(types.MethodSet))
	d.methods("*"+name, onPointer, onValue)
}

func (d *describer) fields(declaration string, s *types.Struct) {
	for field := range s.Fields() {
		if field.Exported() {
			d.add("%s struct, %s %s", declaration, field.Name(), d.text(field.Type()))
		}
		if !field.Embedded() {
			continue
		}
		t := field.Type()
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		if inner, ok := t.Underlying().(*types.Struct); ok {
			d.fields(declaration, inner)
		}
	}
}

func (d *describer) methods(receiver string, set, except *types.MethodSet) {
	for selection := range set.Methods() {
		if m := selection.Obj(); m.Exported() && except.Lookup(m.Pkg(), m.Name()) == nil {
			d.add("method (%s) %s%s", receiver, m.Name(), d.signature(m.Type().(*types.Signature)))
		}
	}
}

// signature leaves out the names of parameters, which callers do not depend on.
func (d *describer) signature(s *types.Signature) string {
	params, results := d.tuple(s.Params()), d.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := d.typeParams(s.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (d *describer) tuple(tuple *types.Tuple) (texts []string) {
	for v := range tuple.Variables() {
		texts = append(texts, d.text(v.Type()))
	}
	return texts
}

func (d *describer) typeParams(list *types.TypeParamList) string {
	var texts []string
	for p := range list.TypeParams() {
		texts = append(texts, p.Obj().Name()+" "+d.text(p.Constraint()))
	}
	if texts == nil {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

var qualifiedName = regexp.MustCompile(regexp.QuoteMeta(module) + `[\w/]+\.\w+`)

func (d *describer) text(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + d.signature(s)
	}
	return qualifiedName.ReplaceAllStringFunc(t.String(), func(name string) string {
		if alias, ok := d.aliases[name]; ok {
			name = alias.Pkg().Path() + "." + alias.Name()
		}
		return strings.TrimPrefix(strings.TrimPrefix(name, d.pkg.Path()+"."), module)
	})
}
