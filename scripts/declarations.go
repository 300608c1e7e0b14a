//go:build ignore

// This program prints the exported declarations of a package as Go source that compiles by itself.
// scripts/apidiff runs it, in the package's module, to record a release's API in a form that people can read.
package main

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/importer"
	"go/token"
	"go/types"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

type printer struct {
	strings.Builder
	pkg     *types.Package
	imports map[string]bool
}

func main() {
	pkg, err := importer.ForCompiler(token.NewFileSet(), "source", nil).Import(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	p := &printer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if ast.IsExported(name) {
			p.declare(pkg.Scope().Lookup(name))
		}
	}
	header := "package " + pkg.Name() + "\n"
	for _, path := range slices.Sorted(maps.Keys(p.imports)) {
		header += fmt.Sprintf("import %q\n", path)
	}
	source, err := format.Source([]byte(header + p.String()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(source))
}

func (p *printer) declare(object types.Object) {
	name, t := object.Name(), object.Type()
	switch object := object.(type) {
	case *types.Const:
		typeName := p.typeName(t)
		if strings.HasPrefix(typeName, "untyped ") {
			typeName = ""
		}
		fmt.Fprintf(p, "const %s %s = %s\n", name, typeName, object.Val().ExactString())
	case *types.Var:
		fmt.Fprintf(p, "var %s %s\n", name, p.typeName(t))
	case *types.Func:
		p.declareFunc("", object)
	case *types.TypeName:
		named, ok := t.(*types.Named)
		if !ok {
			fmt.Fprintf(p, "type %s = %s\n", name, p.typeName(types.Unalias(t)))
			return
		}
		fmt.Fprintf(p, "\ntype %s %s\n", name, p.definition(named))
		for method := range named.Methods() {
			if method.Exported() {
				p.declareFunc("("+p.typeName(method.Signature().Recv().Type())+") ", method)
			}
		}
	}
}

func (p *printer) declareFunc(receiver string, f *types.Func) {
	fmt.Fprintf(p, "func %s%s%s\n", receiver, f.Name(), strings.TrimPrefix(p.typeName(f.Type()), "func"))
}

// definition leaves out a struct's unexported fields, but keeps whether it can be compared with ==.
func (p *printer) definition(t *types.Named) string {
	s, ok := t.Underlying().(*types.Struct)
	if !ok {
		return p.typeName(t.Underlying())
	}
	fields := ""
	for field := range s.Fields() {
		if field.Exported() && field.Embedded() {
			fields += p.typeName(field.Type()) + "\n"
		} else if field.Exported() {
			fields += field.Name() + " " + p.typeName(field.Type()) + "\n"
		}
	}
	if !types.Comparable(t) {
		fields += "_ func()\n"
	}
	return "struct {\n" + fields + "}"
}

func (p *printer) typeName(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return ""
		}
		p.imports[other.Path()] = true
		return other.Name()
	})
}
