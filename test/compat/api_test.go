package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

func apiOf(t *testing.T, declarations string) facts {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	found := facts{}
	addPackage(found, pkg)
	return found
}

func TestAPIChanges(t *testing.T) {
	// want is a part of the failure's message, and is empty for a compatible change.
	for name, change := range map[string]struct{ before, after, want string }{
		"renamed parameters":   {"func F[K any](a K, f func(b byte)) {}", "func F[V interface{}](x V, g func(y uint8)) {}", ""},
		"additions":            {"type T struct{ A int }", "type T struct{ A, B int }; func (T) M() {}; func F() {}", ""},
		"unexported names":     {"type T struct{ a int }; func f() {}", "type T struct{}", ""},
		"receiver to value":    {"type T int; func (*T) M() {}", "type T int; func (T) M() {}", ""},
		"receiver to pointer":  {"type T int; func (T) M() {}", "type T int; func (*T) M() {}", "removed: p.T method M"},
		"removed variable":     {"var Err error", "", "removed: p.Err"},
		"slice to variadic":    {"func F([]int) {}", "func F(...int) {}", "was func([]int), is now func(...int)"},
		"field type":           {"type T struct{ A int }", "type T struct{ A int64 }", "changed: p.T field A"},
		"promoted field":       {"type T struct{ *e }; type e struct{ A int }", "type T struct{ *e }; type e struct{ *e }", "promoted field A"},
		"narrowed constraint":  {"type T[K any] struct{}", "type T[K comparable] struct{}", "is now type[T0 comparable]"},
		"new interface method": {"type I interface{ A() }", "type I interface{ A(); B() }", "was {A}, is now {A, B}"},
		"sealed interface":     {"type I interface{ A() }", "type I interface{ A(); b() }", "changed: p.I method set"},
	} {
		t.Run(name, func(t *testing.T) {
			got := strings.Join(breaks(apiOf(t, change.before), apiOf(t, change.after)), "\n")
			if (got == "") != (change.want == "") || !strings.Contains(got, change.want) {
				t.Errorf("got %q, want %q", got, change.want)
			}
		})
	}
}
