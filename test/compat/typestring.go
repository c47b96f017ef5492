package main

import (
	"fmt"
	"go/types"
	"strings"
)

// typeString spells a type without the names that callers cannot depend on: those of parameters, results,
// type parameters and aliases. types.TypeString prints all four, so a harmless rename would count as a break.
func typeString(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		// The lookup by kind spells byte as uint8, and rune as int32.
		return types.Typ[t.Kind()].String()
	case *types.TypeParam:
		return fmt.Sprintf("T%d", t.Index())
	case *types.Named:
		return namedString(t)
	case *types.Pointer:
		return "*" + typeString(t.Elem())
	case *types.Slice:
		return "[]" + typeString(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), typeString(t.Elem()))
	case *types.Map:
		return "map[" + typeString(t.Key()) + "]" + typeString(t.Elem())
	case *types.Chan:
		keywords := map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}
		return keywords[t.Dir()] + typeString(t.Elem())
	case *types.Signature:
		return signatureString(t)
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
		return t.String()
	default:
		return t.String()
	}
}

func namedString(t *types.Named) string {
	name := t.Obj().Name()
	// A predeclared type, such as error, has no package.
	if pkg := t.Obj().Pkg(); pkg != nil {
		name = pkg.Path() + "." + name
	}
	var arguments []string
	for argument := range t.TypeArgs().Types() {
		arguments = append(arguments, typeString(argument))
	}
	return name + bracketed(arguments)
}

func signatureString(signature *types.Signature) string {
	params, results := tupleStrings(signature.Params()), tupleStrings(signature.Results())
	if signature.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "func" + typeParamsString(signature.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	default:
		return text + " (" + strings.Join(results, ", ") + ")"
	}
}

func tupleStrings(tuple *types.Tuple) []string {
	var texts []string
	for variable := range tuple.Variables() {
		texts = append(texts, typeString(variable.Type()))
	}
	return texts
}

func typeParamsString(params *types.TypeParamList) string {
	var texts []string
	for param := range params.TypeParams() {
		texts = append(texts, typeString(param)+" "+typeString(param.Constraint()))
	}
	return bracketed(texts)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
