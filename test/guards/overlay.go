package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const marker = "// guard: "

// mutant is a source file with one guard taken out.
type mutant struct{ path, source string }

// findMutants returns a mutant for each guard's comment in the Go files below root, by the guard's name.
func findMutants(root string) (map[string]mutant, error) {
	mutants := map[string]mutant{}
	return mutants, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go"):
			return nil
		}
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return addMutants(mutants, path, string(source))
	})
}

func addMutants(mutants map[string]mutant, path, source string) error {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.ParseComments)
	if err != nil {
		return err
	}
	positions := files.File(file.Pos())
	for _, group := range file.Comments {
		i := slices.IndexFunc(group.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, marker) })
		if i < 0 {
			continue
		}
		name, line := strings.TrimPrefix(group.List[i].Text, marker), positions.Line(group.List[i].Pos())
		before := source[positions.Offset(positions.LineStart(line)):positions.Offset(group.List[i].Pos())]
		if strings.TrimSpace(before) == "" {
			line = positions.Line(group.End()) + 1
		}
		if other, taken := mutants[name]; taken {
			return fmt.Errorf("the guard %s is in both %s and %s", name, other.path, path)
		}
		node, replacement := disable(firstNodeOnLine(file, positions, line))
		if node == nil {
			return fmt.Errorf("%s: the guard %s marks no if, case, return, call, assignment or list item", path, name)
		}
		start, end := positions.Offset(node.Pos()), positions.Offset(node.End())
		if replacement == "" {
			end += len(",")
		} else {
			replacement = fmt.Sprintf(replacement, source[start:end])
		}
		mutants[name] = mutant{path, source[:start] + replacement + source[end:]}
	}
	return nil
}

func firstNodeOnLine(file *ast.File, positions *token.File, line int) ast.Node {
	nodes := slices.Collect(ast.Preorder(file))
	if i := slices.IndexFunc(nodes, func(n ast.Node) bool { return positions.Line(n.Pos()) == line }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// disable returns the node to replace, and a format into which that node's source goes. An empty format removes a list item.
// The guard's code is made unreachable and not removed, so that its variables and imports stay in use.
func disable(node ast.Node) (target ast.Node, format string) {
	const never = "false && (%s)"
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Cond, never
	case *ast.CaseClause:
		if len(node.List) == 1 {
			return node.List[0], never
		}
	case *ast.ReturnStmt:
		if len(node.Results) == 1 {
			return node.Results[0], "true || (%s)"
		}
	case *ast.ExprStmt, *ast.AssignStmt, *ast.IncDecStmt:
		return node, "if false { %s }"
	case ast.Expr:
		return node, ""
	}
	return nil, ""
}
