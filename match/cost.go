package match

import (
	"errors"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// The bounds are counts and not times, so that every instance reaches the same verdict.
const (
	maxWhereCost   = 10_000 // about one for each step, value compared, or bytesPerCost of text
	bytesPerCost   = 100
	maxWhereValues = 10_000 // in a record that an expression may read
	timeZoneCost   = 100    // CEL reads a zone's file for each call that names one
)

// A costEstimator gives the cost of each call in one expression. CEL's own costs depend on static types,
// which a record's fields lack, so it would charge no more for joining megabytes of text than for adding numbers.
type costEstimator struct{ patterns *patterns }

// newProgram plans an expression within the limit on its cost. finish is applied to each list or map that is written out.
func newProgram(env *cel.Env, checked *cel.Ast, patterns *patterns, finish func(ref.Val) ref.Val) (cel.Program, error) {
	c := costEstimator{patterns}
	program, err := env.Program(checked,
		cel.CostTracking(c), cel.CostLimit(maxWhereCost), wrapLiterals(finish),
		cel.OptimizeRegex(&interpreter.RegexOptimization{Function: overloads.Matches, RegexIndex: 1, Factory: c.planSearch}),
	)
	if err != nil {
		return nil, errors.New(syntax.Clean(err.Error(), maxErrorBytes))
	}
	return program, nil
}

// CallCost is called by CEL after each call has returned.
func (c costEstimator) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	return new(uint64(c.cost(function, args)))
}

// cost charges for everything that goes into a new list or map. Otherwise a few steps could build a
// huge value out of shared parts, and one call on it would run for hours before being charged.
func (c costEstimator) cost(function string, args []ref.Val) int {
	switch function {
	case literal:
		return addCost(0, args[0])
	case operators.Equals, operators.NotEquals:
		return addCost(addCost(0, args[0]), args[1])
	case operators.Add, operators.In:
		if list, ok := args[1].(traits.Lister); ok {
			return addCost(textSize(args[0])/bytesPerCost, list)
		}
	case overloads.Matches:
		source, _ := args[1].(types.String)
		return 1 + textSize(args[0])*c.patterns.bySource[string(source)].size/bytesPerCost
	}
	cost := 1
	if len(args) == 2 && strings.HasPrefix(function, "get") { // getHours(zone) and its like
		cost = timeZoneCost
	}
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

// addCost adds the cost of visiting all of v to sum, and gives up once that is past the limit.
func addCost(sum int, v ref.Val) int {
	sum += 1 + textSize(v)/bytesPerCost
	switch v := v.(type) {
	case *types.Optional:
		if v.HasValue() {
			sum = addCost(sum, v.GetValue())
		}
	case traits.Iterable:
		object, isMap := v.(traits.Mapper)
		for it := v.Iterator(); sum <= maxWhereCost && it.HasNext() == types.True; {
			item := it.Next()
			sum = addCost(sum, item)
			if isMap {
				sum = addCost(sum, object.Get(item))
			}
		}
	}
	return sum
}

// literal names a call that returns its argument, so that the costEstimator sees each list or map that is written out.
const literal = "@literal"

// wrapLiterals passes each list or map that is written out through such a call, which applies finish to it.
func wrapLiterals(finish func(ref.Val) ref.Val) cel.ProgramOption {
	return cel.CustomDecorator(func(step interpreter.Interpretable) (interpreter.Interpretable, error) {
		built, ok := step.(interpreter.InterpretableConstructor)
		if !ok {
			return step, nil
		}
		return interpreter.NewCall(step.ID(), literal, literal, []interpreter.InterpretableV2{built}, func(args ...ref.Val) ref.Val { return finish(args[0]) }), nil
	})
}

// planSearch makes a call of matches use its compiled pattern, and refuse too large a search before it starts.
func (c costEstimator) planSearch(call interpreter.InterpretableCall, source string) (interpreter.InterpretableCall, error) {
	re := c.patterns.bySource[source]
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		switch {
		case !ok:
			return types.NoSuchOverloadErr()
		case c.cost(overloads.Matches, args) > maxWhereCost:
			return types.NewErr("the text is too long for this pattern")
		}
		return types.Bool(re.MatchString(string(text)))
	}), nil
}
