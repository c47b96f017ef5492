package main

import (
	"context"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
)

var publicPackages = []string{"gleaner/informer", "gleaner/queue", "gleaner/store", "gleaner/metrics"}

// readAPI reads the compiler's export data, which is much faster than type-checking client-go from source.
func readAPI(ctx context.Context, source string) (facts, error) {
	listing, err := output(ctx, source, "go", slices.Concat([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, publicPackages)...)
	if err != nil {
		return nil, err
	}
	exportFiles := map[string]string{}
	for line := range strings.Lines(listing) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
	found := facts{}
	for _, path := range publicPackages {
		pkg, err := loader.Import(path)
		if err != nil {
			return nil, err
		}
		addPackage(found, pkg)
	}
	return found, nil
}

func addPackage(found facts, pkg *types.Package) {
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		subject := pkg.Name() + "." + name
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			found[subject] = "const " + typeString(object.Type())
		case *types.Var:
			found[subject] = "var " + typeString(object.Type())
		case *types.Func:
			found[subject] = typeString(object.Type())
		case *types.TypeName:
			addType(found, subject, object.Type())
		}
	}
}

func addType(found facts, subject string, t types.Type) {
	declaration := "type"
	if generic, ok := t.(interface{ TypeParams() *types.TypeParamList }); ok {
		declaration += typeParamsString(generic.TypeParams())
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		found[subject] = declaration + " struct"
		addFields(found, subject, t)
	case *types.Interface:
		found[subject] = declaration + " interface"
		// The method names are one fact, because a new method breaks every type that implements the interface.
		var names []string
		for method := range underlying.Methods() {
			names = append(names, method.Name())
		}
		found[subject+" method set"] = "{" + strings.Join(names, ", ") + "}"
		if !underlying.IsMethodSet() {
			found[subject+" constraint"] = typeString(underlying)
		}
	default:
		found[subject] = declaration + " " + typeString(underlying)
	}
	// A pointer also has the value's methods. So a receiver may change from a pointer to a value, but not back.
	addMethods(found, subject+" method ", t)
	addMethods(found, subject+" pointer method ", types.NewPointer(t))
}

func addMethods(found facts, prefix string, receiver types.Type) {
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			found[prefix+method.Obj().Name()] = typeString(method.Type())
		}
	}
}

// addFields tells promoted fields from declared ones, because a struct literal can set only the declared fields.
func addFields(found facts, subject string, t types.Type) {
	for _, name := range fieldNames(t, map[*types.Struct]bool{}) {
		object, index, _ := types.LookupFieldOrMethod(t, true, nil, name)
		field, ok := object.(*types.Var)
		if !ok {
			// The name is ambiguous, or a method hides the field.
			continue
		}
		if len(index) == 1 {
			found[subject+" field "+name] = typeString(field.Type())
		} else {
			found[subject+" promoted field "+name] = typeString(field.Type())
		}
	}
}

// fieldNames returns the exported fields of a struct and of the structs embedded in that struct.
// The set seen ends the recursion for a struct that embeds a pointer to itself.
func fieldNames(t types.Type, seen map[*types.Struct]bool) []string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	structure, ok := t.Underlying().(*types.Struct)
	if !ok || seen[structure] {
		return nil
	}
	seen[structure] = true
	var names []string
	for field := range structure.Fields() {
		if field.Exported() {
			names = append(names, field.Name())
		}
		if field.Embedded() {
			names = append(names, fieldNames(field.Type(), seen)...)
		}
	}
	return names
}
