package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
)

// A goFunc is the signature of a hand-written Go function.
type goFunc struct{ params, results []string }

// readGoFuncs returns the exported functions of the package in dir.
func readGoFuncs(dir string) (map[string]goFunc, error) {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	goFuncs := map[string]goFunc{}
	for _, name := range names {
		if strings.HasPrefix(filepath.Base(name), "gen_") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() {
				goFuncs[f.Name.Name] = goFunc{typesOf(f.Type.Params), typesOf(f.Type.Results)}
			}
		}
	}
	return goFuncs, nil
}

func typesOf(fields *ast.FieldList) []string {
	if fields == nil {
		return nil
	}
	var list []string
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			list = append(list, types.ExprString(field.Type))
		}
	}
	return list
}
