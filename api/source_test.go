package api_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
)

// eachExport visits the exported names that some of a package's files declare.
func eachExport(t *testing.T, p listing, files []string, visit func(place token.Position, name string, documented bool)) {
	positions := token.NewFileSet()
	report := func(names []*ast.Ident, comments ...*ast.CommentGroup) {
		for _, name := range names {
			documented := slices.ContainsFunc(comments, func(c *ast.CommentGroup) bool { return c.Text() != "" })
			visit(positions.Position(name.Pos()), name.Name, documented)
		}
	}
	var lone *ast.CommentGroup // of a declaration without parentheses
	inspect := func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.GenDecl:
			lone = nil
			if !n.Lparen.IsValid() {
				lone = n.Doc
			}
		case *ast.FuncDecl:
			if n.Recv == nil || hasExportedReceiver(n) {
				report([]*ast.Ident{n.Name}, n.Doc)
			}
			return false
		case *ast.ValueSpec:
			report(n.Names, lone, n.Doc, n.Comment)
		case *ast.TypeSpec:
			report([]*ast.Ident{n.Name}, lone, n.Doc)
			n.TypeParams = nil // They would pass for fields.
		case *ast.Field:
			report(n.Names, n.Doc, n.Comment)
		case *ast.FuncType:
			return false
		}
		return true
	}
	for _, name := range files {
		if !strings.HasSuffix(name, "_test.go") {
			file := must.Get(parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.ParseComments))(t)
			ast.FileExports(file)
			ast.Inspect(file, inspect)
		}
	}
}

func hasExportedReceiver(f *ast.FuncDecl) bool {
	for node := range ast.Preorder(f.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}

func TestEveryExportedNameIsDocumented(t *testing.T) {
	for _, p := range publicPackages(t) {
		eachExport(t, p, slices.Concat(p.GoFiles, p.CgoFiles), func(place token.Position, name string, documented bool) {
			if !documented {
				t.Errorf("%v: %s has no doc comment", place, name)
			}
		})
	}
}

// The record is that of one build, so it would miss such a name.
func TestNoExportedNameDependsOnBuildTags(t *testing.T) {
	for _, p := range publicPackages(t) {
		eachExport(t, p, p.IgnoredGoFiles, func(place token.Position, name string, _ bool) {
			t.Errorf("%v: %s is exported in some builds only", place, name)
		})
	}
}
