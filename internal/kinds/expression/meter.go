package expression

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// cel-go charges for a call only after it has run, which can take minutes or gigabytes. It also charges next to nothing
// if the overload depends on the type of one of the object's fields. So every call here is paid for before it runs.

// payFirst returns the options that make a program do so.
func payFirst(env *cel.Env, checked *cel.Ast) []cel.ProgramOption {
	loops := ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.ComprehensionKind))
	return []cel.ProgramOption{
		cel.CostTrackerOptions(cost.OverloadTracker(payment{}.OverloadID(), func(_ []ref.Val, price ref.Val) *uint64 {
			return new(uint64(price.(types.Int)))
		})),
		cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			// A turn of a loop such as filter(x, false) would be free, so a constant condition costs as much as dyn().
			isCondition := func(loop ast.NavigableExpr) bool { return loop.AsComprehension().LoopCondition().ID() == node.ID() }
			if _, isConstant := node.(interpreter.InterpretableConst); isConstant && slices.ContainsFunc(loops, isCondition) {
				same := &functions.Overload{Unary: func(value ref.Val) ref.Val { return value }}
				return &paidCall{node, "dyn", []interpreter.InterpretableV2{node}, same}, nil
			}
			call, isCall := node.(interpreter.InterpretableCall)
			if !isCall || convertsAConstant(call) {
				return node, nil
			}
			overload, err := overloadOf(env, call)
			// Only the logical operators take errors as arguments, and they cost next to nothing.
			if overload == nil || overload.NonStrict {
				return node, err
			}
			return &paidCall{node, call.Function(), call.Args(), overload}, nil
		}),
	}
}

// convertsAConstant is true of a call such as duration('1h'), which cel-go evaluates as it compiles.
func convertsAConstant(call interpreter.InterpretableCall) bool {
	if !overloads.IsTypeConversionFunction(call.Function()) {
		return false
	}
	_, isConstant := call.Args()[0].(interpreter.InterpretableConst)
	return isConstant
}

// overloadOf finds a call's implementation as cel-go's planner does. It returns nil if the environment has none.
func overloadOf(env *cel.Env, call interpreter.InterpretableCall) (*functions.Overload, error) {
	if name := call.Function(); name == operators.Equals || name == operators.NotEquals {
		return &functions.Overload{Binary: func(a, b ref.Val) ref.Val {
			return types.Bool((types.Equal(a, b) == types.True) == (name == operators.Equals))
		}}, nil
	}
	bindings, err := env.Functions()[call.Function()].Bindings()
	for _, name := range []string{call.OverloadID(), call.Function()} {
		if i := slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name }); i >= 0 {
			return bindings[i], nil
		}
	}
	return nil, err
}

// payment is the call under which cel-go's tracker is told a price.
type payment struct{}

func (payment) Function() string   { return "payment" }
func (payment) OverloadID() string { return "payment" }

// paidCall takes the place of a call in a program.
type paidCall struct {
	interpreter.InterpretableV2
	function string
	args     []interpreter.InterpretableV2
	overload *functions.Overload
}

func (c *paidCall) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, c.Exec)
}

func (c *paidCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		if args[i] = arg.Exec(frame); types.IsError(args[i]) {
			return args[i]
		}
	}
	// Past the limit, this ends the evaluation.
	frame.CostTracker().EvalZeroArity(frame, c.ID(), payment{}, types.Int(price(c.function, args)))
	switch o := c.overload; {
	case o.OperandTrait != 0 && !args[0].Type().HasTrait(o.OperandTrait):
	case len(args) == 1 && o.Unary != nil:
		return o.Unary(args[0])
	case len(args) == 2 && o.Binary != nil:
		return o.Binary(args[0], args[1])
	case o.Function != nil:
		return o.Function(args...)
	}
	return types.NewErr("no such overload: %s", c.function)
}
