package match

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// maxValueDepth bounds how deep a new expression may nest the values that it builds. The checker's
// work grows with the cube of that depth.
const maxValueDepth = 10

// parseAndCheck is env.Compile with a bound on the work of CEL's type checker, which has none of its
// own and cannot be interrupted. That work follows the size of the types, and a type can double with
// each variable that is used twice, as in [record].map(x, {x: x}).map(x, {x: x}).
//
// So the checker is given each loop variable as dyn(x). No type is then shared, and none can be larger
// than the text that builds it. A stored expression that env.Compile accepts is never refused.
//
// hint follows any error that CEL finds.
func parseAndCheck(env *cel.Env, source string, stored bool, hint string) (*cel.Ast, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues, hint)
	}
	root := ast.NavigateAST(parsed.NativeRep())
	if !stored && len(ast.MatchDescendants(root, isTooDeep)) > 0 {
		return nil, fmt.Errorf("the expression builds lists or maps that are nested more than %d deep; test the record's fields directly", maxValueDepth)
	}
	uses := ast.MatchDescendants(root, sharesType)
	factory, nextID := ast.NewExprFactory(), ast.MaxID(parsed.NativeRep())
	for _, use := range uses {
		nextID++
		use.SetKindCase(factory.NewCall(use.ID(), overloads.TypeConvertDyn, factory.NewIdent(nextID, use.AsIdent())))
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues, hint)
	}
	// The calls are taken out again, so that they cost nothing at run time.
	for _, use := range uses {
		variable := use.AsCall().Args()[0]
		checked.NativeRep().SetReference(use.ID(), checked.NativeRep().ReferenceMap()[variable.ID()])
		use.SetKindCase(factory.NewIdent(use.ID(), variable.AsIdent()))
	}
	return checked, nil
}

func isTooDeep(e ast.NavigableExpr) bool {
	depth := 0
	for ok := true; ok; e, ok = e.Parent() {
		wraps := e.Kind() == ast.CallKind && slices.Contains([]string{"type", "of", "ofNonZeroValue"}, e.AsCall().FunctionName())
		if wraps || e.Kind() == ast.ListKind || e.Kind() == ast.MapKind {
			depth++
		}
	}
	return depth > maxValueDepth
}

// sharesType reports whether e is a name whose uses would all share one inferred type. Those are the
// variables that the author declared, and the two types that have type parameters.
func sharesType(e ast.NavigableExpr) bool {
	name := e.AsIdent()
	if e.Kind() != ast.IdentKind || strings.HasPrefix(name, "@") { // a macro's own variables begin with @
		return false
	}
	for child := e; ; {
		parent, ok := child.Parent()
		if !ok {
			return slices.Contains([]string{"list", "map"}, strings.TrimPrefix(name, "."))
		}
		if parent.Kind() == ast.ComprehensionKind {
			loop := parent.AsComprehension()
			inScope := child.ID() != loop.IterRange().ID() && child.ID() != loop.AccuInit().ID()
			if inScope && (name == loop.IterVar() || name == loop.AccuVar()) {
				return true
			}
		}
		child = parent
	}
}

func firstIssue(issues *cel.Issues, hint string) error {
	first := issues.Errors()[0]
	return fmt.Errorf("%s (line %d, column %d); %s",
		syntax.Clean(first.Message, maxErrorBytes), max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, hint)
}
