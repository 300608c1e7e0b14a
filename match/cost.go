package match

import (
	"regexp"
	resyntax "regexp/syntax"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// The bounds are counts and not times, so that every instance reaches the same verdict.
const (
	maxWhereCost   = 10_000 // about one for each step, value compared, or bytesPerCost of text
	bytesPerCost   = 100
	maxWhereValues = 10_000 // in a record that an expression may read
	maxPatternSize = 1_000  // instructions of a regular expression
)

// A meter prices the calls of one expression. CEL's own prices go by static types, which a record's
// fields lack, so by them joining two megabytes of text would cost as much as adding two numbers.
type meter struct{ patternSizes map[string]int }

func (m *meter) options() []cel.ProgramOption {
	return []cel.ProgramOption{
		cel.CostTracking(m), cel.CostLimit(maxWhereCost), cel.CustomDecorator(weighLiteral),
		cel.OptimizeRegex(&interpreter.RegexOptimization{Function: overloads.Matches, RegexIndex: 1, Factory: m.compileSearch}),
	}
}

// CallCost is asked after each call has returned.
func (m *meter) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	return new(uint64(m.price(function, args)))
}

// price charges for all that goes into a new list or map. A few steps could otherwise build a vast
// value out of shared parts, and one call on it would run for hours before being charged.
func (m *meter) price(function string, args []ref.Val) int {
	switch function {
	case literal:
		return addWeight(0, args[0])
	case operators.Equals, operators.NotEquals:
		return addWeight(addWeight(0, args[0]), args[1])
	case operators.Add, operators.In:
		if list, ok := args[1].(traits.Lister); ok {
			return addWeight(textSize(args[0])/bytesPerCost, list)
		}
	case overloads.Matches:
		pattern, _ := args[1].(types.String)
		return 1 + textSize(args[0])*m.patternSizes[string(pattern)]/bytesPerCost
	}
	cost := 1
	for _, arg := range args {
		cost += textSize(arg) / bytesPerCost
	}
	return cost
}

func textSize(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	}
	return 0
}

// addWeight adds the cost of visiting all of v to sum, and gives up once that is past the limit.
func addWeight(sum int, v ref.Val) int {
	sum += 1 + textSize(v)/bytesPerCost
	switch v := v.(type) {
	case *types.Optional:
		if v.HasValue() {
			sum = addWeight(sum, v.GetValue())
		}
	case traits.Iterable:
		object, isMap := v.(traits.Mapper)
		for it := v.Iterator(); sum <= maxWhereCost && it.HasNext() == types.True; {
			item := it.Next()
			if sum = addWeight(sum, item); isMap {
				sum = addWeight(sum, object.Get(item))
			}
		}
	}
	return sum
}

// literal names a call that returns its argument, so that the meter sees each list or map that is written out.
const literal = "@literal"

func weighLiteral(step interpreter.Interpretable) (interpreter.Interpretable, error) {
	built, ok := step.(interpreter.InterpretableConstructor)
	if !ok {
		return step, nil
	}
	return interpreter.NewCall(step.ID(), literal, literal, []interpreter.InterpretableV2{built}, func(args ...ref.Val) ref.Val { return args[0] }), nil
}

// compileSearch compiles a pattern once, and refuses too large a search before it starts.
func (m *meter) compileSearch(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	if m.patternSizes[pattern], err = patternSize(pattern); err != nil {
		return nil, err
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		switch {
		case !ok:
			return types.NoSuchOverloadErr()
		case m.price(overloads.Matches, args) > maxWhereCost:
			return types.NewErr("the text is too long for this pattern")
		}
		return types.Bool(re.MatchString(string(text)))
	}), nil
}

func patternSize(pattern string) (int, error) {
	tree, err := resyntax.Parse(pattern, resyntax.Perl)
	if err != nil {
		return 0, err
	}
	program, err := resyntax.Compile(tree.Simplify())
	if err != nil {
		return 0, err
	}
	return len(program.Inst), nil
}
