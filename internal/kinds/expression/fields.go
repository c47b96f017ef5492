package expression

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Fields returns the paths, such as status.phase, that the expression reads from the object by constant names.
// It returns nil if the expression does not compile.
func (e *Expression) Fields() [][]string {
	if e.Compile() != nil {
		return nil
	}
	var paths [][]string
	for _, variable := range ast.MatchDescendants(ast.NavigateAST(e.checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if variable.AsIdent() != objectVariable {
			continue
		}
		var path []string
		for node, ok := variable.Parent(); ok; node, ok = node.Parent() {
			name, selects := selectedName(node)
			if !selects {
				break
			}
			path = append(path, name)
		}
		if path != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// selectedName returns the NAME of x.NAME, x.?NAME, x['NAME'] or x[?'NAME'].
func selectedName(node ast.Expr) (string, bool) {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().FieldName(), true
	}
	switch call := node.AsCall(); call.FunctionName() {
	case operators.OptSelect, operators.Index, operators.OptIndex:
		name, ok := call.Args()[1].AsLiteral().(types.String)
		return string(name), ok
	}
	return "", false
}
