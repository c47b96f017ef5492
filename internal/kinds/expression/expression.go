// Package expression compiles and evaluates the CEL expressions of kind files.
package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	_ "time/tzdata" // The image has no files for the time zones that an expression can name.

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

const (
	// costLimit is the limit that the API server sets for one expression of a ValidatingAdmissionPolicy.
	costLimit = 1_000_000
	// maxLength is in characters. A whole page of CEL has about 3,000.
	maxLength = 20_000

	objectVariable = "object"
)

// ErrMissingField is wrapped by the error of an expression that reads a field which the object does not have.
var ErrMissingField = errors.New("no such key")

// Object is an API object as JSON decodes it.
type Object = map[string]any

// environment is built on first use, so that gleaner pays nothing for CEL unless an enabled kind has an expression.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable(objectVariable, cel.DynType),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Bindings(), ext.TwoVarComprehensions(),
	)
})

// Expression is safe for concurrent use. It is compiled when it is first needed.
type Expression struct {
	// Source is the CEL text, and Key is the key of the kind's entry that holds it, such as finishTime.
	Source, Key string
	// Location is where Source stands in its file, for error messages.
	Location string
	Result   Result

	once    sync.Once
	checked *cel.Ast
	program cel.Program
	err     error
}

// Compile reports a syntax error, an unknown name, or a result that can never have the right type.
func (e *Expression) Compile() error {
	e.once.Do(func() {
		if err := e.compile(); err != nil {
			e.err = fmt.Errorf("%s: %w", e.Location, err)
		}
	})
	return e.err
}

func (e *Expression) compile() error {
	env, err := environment()
	if err != nil {
		return err
	}
	checked, issues := env.Compile(e.Source)
	if err := issues.Err(); err != nil {
		if strings.Contains(err.Error(), "'_?_:_'") {
			return fmt.Errorf("%w\nBoth results of ?: must have one type. "+
				"To mix types, wrap one result in dyn(), as in: condition ? dyn('never') : 3600", err)
		}
		return err
	}
	if !e.Result.accepts(checked.OutputType()) {
		return fmt.Errorf("the expression gives %s, but must give %s", checked.OutputType(), e.Result.description)
	}
	e.checked = checked
	options := append(payFirst(env, checked), cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	e.program, err = env.Program(checked, options...)
	return err
}

// evaluate returns nil for an empty optional and for null, which both mean that there is no value.
func (e *Expression) evaluate(object Object) (ref.Val, error) {
	if err := e.Compile(); err != nil {
		return nil, err
	}
	value, _, err := e.program.Eval(map[string]any{objectVariable: object})
	if err != nil {
		// cel-go exports no type for this error, so its text is all that there is to go by.
		if field, missing := strings.CutPrefix(err.Error(), ErrMissingField.Error()); missing {
			err = fmt.Errorf("%w%s", ErrMissingField, field)
		}
		return nil, e.failed(err)
	}
	if optional, ok := value.(*types.Optional); ok {
		if !optional.HasValue() {
			return nil, nil
		}
		value = optional.GetValue()
	}
	if value == types.NullValue {
		return nil, nil
	}
	return value, nil
}

func (e *Expression) failed(err error) error { return fmt.Errorf("%s: %w", e.Key, err) }

// Result is what an expression must give.
type Result struct {
	description string
	kinds       []types.Kind
	// optional is whether the expression may give an optional of those kinds, or null.
	optional bool
}

func (r Result) accepts(t *cel.Type) bool {
	if r.optional && t.TypeName() == types.OptionalType.TypeName() {
		t = t.Parameters()[0]
	}
	// The type of a field of the object is not known until the expression runs.
	kind := t.Kind()
	return kind == types.DynKind || slices.Contains(r.kinds, kind) || (r.optional && kind == types.NullTypeKind)
}
