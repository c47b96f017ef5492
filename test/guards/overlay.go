package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const marker = "// guard: "

// overlay is the repository with a switch at each guard, and with a tag on each failure that a test reports.
type overlay struct {
	// sources holds the new text of each file that differs, by its path.
	sources map[string]string
	// guards holds the path of each guard's file, by the guard's name.
	guards map[string]string
}

func newOverlay() overlay { return overlay{map[string]string{}, map[string]string{}} }

func readOverlay(root string) (overlay, error) {
	o := newOverlay()
	return o, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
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
		return o.add(path, string(source))
	})
}

// write puts the overlay into dir, and returns the path for the go command's -overlay flag.
func (o overlay) write(dir string) (string, error) {
	replace := map[string]string{}
	for path, source := range o.sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[path], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	path := filepath.Join(dir, "overlay.json")
	return path, cmp.Or(err, os.WriteFile(path, text, 0o600))
}

func (o overlay) add(path, source string) error {
	files := token.NewFileSet()
	syntax, err := parser.ParseFile(files, path, source, parser.ParseComments)
	if err != nil {
		return err
	}
	f := &file{source: source, syntax: syntax, positions: files.File(syntax.Pos())}
	if strings.HasSuffix(path, "_test.go") {
		f.tagFailures()
	}
	for name, line := range f.guards {
		if other, taken := o.guards[name]; taken {
			return fmt.Errorf("the guard %s is in both %s and %s", name, other, path)
		}
		if !f.addSwitch(name, line) {
			return fmt.Errorf("%s: the guard %s marks no if, case, return, call, assignment, field or item", path, name)
		}
		o.guards[name] = path
	}
	if len(f.insertions) > 0 {
		o.sources[path] = f.edited()
	}
	return nil
}

// file is a source file that is being edited. Text is only inserted, and within a line, so line numbers stay true.
type file struct {
	source     string
	syntax     *ast.File
	positions  *token.File
	insertions []insertion
}

type insertion struct {
	at   token.Pos
	text string
}

func (f *file) surround(before string, first, last ast.Node, after string) {
	f.insertions = append(f.insertions, insertion{first.Pos(), before}, insertion{last.End(), after})
}

func (f *file) edited() string {
	all := append(f.insertions, insertion{f.syntax.Name.End(), `; import guardprobe "gleaner/test/guards/probe"`})
	slices.SortStableFunc(all, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	var text strings.Builder
	done := 0
	for _, next := range all {
		offset := f.positions.Offset(next.at)
		text.WriteString(f.source[done:offset] + next.text)
		done = offset
	}
	return text.String() + f.source[done:]
}

// guards yields the name in each guard's comment, and the line that the comment marks.
func (f *file) guards(yield func(name string, line int) bool) {
	for _, group := range f.syntax.Comments {
		for _, comment := range group.List {
			name, isGuard := strings.CutPrefix(comment.Text, marker)
			line := f.positions.Line(comment.Pos())
			before := f.source[f.positions.Offset(f.positions.LineStart(line)):f.positions.Offset(comment.Pos())]
			if strings.TrimSpace(before) == "" {
				line = f.positions.Line(group.End()) + 1
			}
			if isGuard && !yield(name, line) {
				return
			}
		}
	}
}

// addSwitch lets the first thing that starts on the line be switched off. It reports whether it knows how.
func (f *file) addSwitch(guard string, line int) bool {
	var node, parent ast.Node
	ast.PreorderStack(f.syntax, nil, func(n ast.Node, ancestors []ast.Node) bool {
		if node == nil && len(ancestors) > 0 && f.positions.Line(n.Pos()) == line {
			node, parent = n, ancestors[len(ancestors)-1]
		}
		return node == nil
	})
	wrap := func(before string, n ast.Node, after string) bool {
		f.surround(fmt.Sprintf(before, guard), n, n, after)
		return true
	}
	const onlyIfOn = "!guardprobe.Off(%q) && ("
	switch node := node.(type) {
	case *ast.IfStmt:
		return wrap(onlyIfOn, node.Cond, ")")
	case *ast.CaseClause:
		return len(node.List) == 1 && wrap(onlyIfOn, node.List[0], ")")
	case *ast.ReturnStmt:
		return len(node.Results) == 1 && wrap("guardprobe.Off(%q) || (", node.Results[0], ")")
	case *ast.ExprStmt, *ast.AssignStmt, *ast.IncDecStmt:
		return wrap("if !guardprobe.Off(%q) { ", node, " }")
	case *ast.KeyValueExpr:
		return wrap("guardprobe.OrZero(%q, ", node.Value, ")")
	case ast.Expr:
		list, isItem := parent.(*ast.CompositeLit)
		return isItem && wrap("guardprobe.Without(%q, "+strconv.Itoa(slices.Index(list.Elts, node))+", ", list, ")")
	}
	return false
}

// tagFailures edits each call of Error, Errorf, Fatal or Fatalf. In the output
// of a test, such a failure would otherwise look just like a line of its log.
func (f *file) tagFailures() {
	for node := range ast.Preorder(f.syntax) {
		statement, _ := node.(*ast.ExprStmt)
		if statement == nil {
			continue
		}
		call, _ := statement.X.(*ast.CallExpr)
		if call == nil || len(call.Args) == 0 {
			continue
		}
		method, _ := call.Fun.(*ast.SelectorExpr)
		if method == nil || !mayBeATest(method.X) {
			continue
		}
		switch first, last := call.Args[0], call.Args[len(call.Args)-1]; method.Sel.Name {
		case "Errorf", "Fatalf":
			f.surround("guardprobe.TagFormat(", first, first, ")")
		case "Error", "Fatal":
			if !call.Ellipsis.IsValid() {
				f.surround("guardprobe.Tag(", first, last, ")...")
			}
		}
	}
}

// mayBeATest rules out the other receivers of a call named Error: net/http and loggers.
func mayBeATest(receiver ast.Expr) bool {
	if field, ok := receiver.(*ast.SelectorExpr); ok {
		receiver = field.Sel
	}
	name, ok := receiver.(*ast.Ident)
	return ok && !slices.Contains([]string{"http", "log", "logger", "slog"}, strings.ToLower(name.Name))
}
