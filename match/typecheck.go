package match

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// maxTypeSize bounds the type of a value that an expression builds. A list of strings has size 2,
// and a map from strings to such lists has size 4.
const maxTypeSize = 20

// parseAndCheck is env.Compile with a bound on the work of CEL's type checker, which has none of its
// own and cannot be interrupted. That work follows the size of the types, and a type can double with
// each variable that is used twice, as in [record].map(x, {x: x}).map(x, {x: x}).
//
// An expression whose text builds a large type is refused. The checker can also infer a large type
// that the text does not show, from [] and ==, so it is given each loop variable as dyn(x). No type is
// then shared, and none can be larger than the text that builds it.
func parseAndCheck(env *cel.Env, source string) (*cel.Ast, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	var sizes typeSizes
	// The names of these two types have type parameters, which the checker shares among all their uses.
	sizes.of(parsed.NativeRep().Expr(), map[string]int{"list": 1, "map": 1, ".list": 1, ".map": 1})
	if sizes.largest > maxTypeSize {
		return nil, errors.New("the expression builds lists or maps that are nested too deeply; test the record's fields directly")
	}

	factory, nextID := ast.NewExprFactory(), ast.MaxID(parsed.NativeRep())
	for _, use := range sizes.variableUses {
		nextID++
		use.SetKindCase(factory.NewCall(use.ID(), overloads.TypeConvertDyn, factory.NewIdent(nextID, use.AsIdent())))
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	// The calls are taken out again, so that they cost nothing at run time.
	for _, use := range sizes.variableUses {
		variable := use.AsCall().Args()[0]
		checked.NativeRep().SetReference(use.ID(), checked.NativeRep().ReferenceMap()[variable.ID()])
		use.SetKindCase(variable)
	}
	return checked, nil
}

func firstIssue(issues *cel.Issues) error {
	first := issues.Errors()[0]
	return fmt.Errorf("%s (line %d, column %d); an expression is CEL over event and record, such as !has(record.reply)",
		syntax.Clean(first.Message, maxErrorBytes), max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1)
}

// typeSizes estimates the sizes of an expression's types from its text.
type typeSizes struct {
	largest      int
	variableUses []ast.Expr // of the variables that the author declared
}

// of returns the size of the type of e, given the sizes of the variables in scope.
func (t *typeSizes) of(e ast.Expr, scope map[string]int) int {
	size := 1
	switch e.Kind() {
	case ast.IdentKind:
		name := e.AsIdent()
		size = max(scope[name], 1)
		if scope[name] > 0 && !strings.HasPrefix(name, "@") { // a macro's own variables begin with @
			t.variableUses = append(t.variableUses, e)
		}
	case ast.SelectKind:
		size = t.of(e.AsSelect().Operand(), scope)
	case ast.ListKind:
		size = 1 + t.largestOf(e.AsList().Elements(), scope)
	case ast.MapKind:
		var keys, values []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			keys, values = append(keys, entry.AsMapEntry().Key()), append(values, entry.AsMapEntry().Value())
		}
		size = 1 + t.largestOf(keys, scope) + t.largestOf(values, scope)
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			t.of(field.AsStructField().Value(), scope)
		}
	case ast.CallKind:
		size = t.ofCall(e.AsCall(), scope)
	case ast.ComprehensionKind:
		size = t.ofLoop(e.AsComprehension(), scope)
	}
	t.largest = max(t.largest, size)
	return min(size, maxTypeSize+1) // so that doubling cannot overflow
}

func (t *typeSizes) largestOf(list []ast.Expr, scope map[string]int) int {
	size := 1
	for _, e := range list {
		size = max(size, t.of(e, scope))
	}
	return size
}

func (t *typeSizes) ofCall(call ast.CallExpr, scope map[string]int) int {
	size := t.largestOf(call.Args(), scope)
	if call.IsMemberFunction() {
		size = max(size, t.of(call.Target(), scope))
	}
	switch call.FunctionName() {
	case overloads.TypeConvertType, "of", "ofNonZeroValue": // these wrap their argument's type in another
		return size + 1
	case overloads.TypeConvertDyn:
		return 1
	}
	return size
}

func (t *typeSizes) ofLoop(loop ast.ComprehensionExpr, outer map[string]int) int {
	scope := maps.Clone(outer)
	scope[loop.AccuVar()] = t.of(loop.AccuInit(), outer)
	body := maps.Clone(scope)
	body[loop.IterVar()] = max(t.of(loop.IterRange(), outer)-1, 1)
	t.of(loop.LoopCondition(), body)
	scope[loop.AccuVar()] = t.of(loop.LoopStep(), body)
	return t.of(loop.Result(), scope)
}
