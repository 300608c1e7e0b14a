package match

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/syntax"
)

// untypedNull stands in for null while a body is checked, because CEL's checker refuses test ? "text" : null.
// It is as long as null, so that errors keep their columns.
const untypedNull = "_nil"

const bodyHint = `a body is CEL over event, record and context, such as {"text": record.text}`

var bodyEnv = sync.OnceValues(func() (*cel.Env, error) {
	return newEnv(func(known eventTypes) types.Provider { return deliveredTypes{known} },
		cel.Variable("context", recordType()), cel.Constant(untypedNull, cel.DynType, types.NullValue))
})

// deliveredTypes adds the fields that an event has only once it is queued.
type deliveredTypes struct{ eventTypes }

func (p deliveredTypes) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if known, ok := p.eventTypes.FindStructFieldType(name, field); ok {
		return known, true
	}
	added := map[string][]string{eventType: {"id", "gap", "member"}, commitType: {"prev", "matched", "recordError"}}
	return &types.FieldType{Type: cel.DynType}, slices.Contains(added[name], field)
}

// A Body is a CEL expression that makes a request's body from a queued event. It has the bounds of a filter's where,
// and is safe for concurrent use.
type Body struct {
	// ContextFields are the fields of context that the expression names.
	ContextFields []string

	program cel.Program
}

// CompileBody compiles an expression over event, record and context.
func CompileBody(source string) (*Body, error) {
	if len(source) > maxWhereBytes {
		return nil, fmt.Errorf("%d bytes, and an expression has at most %d", len(source), maxWhereBytes)
	}
	env, err := bodyEnv()
	if err != nil {
		return nil, fmt.Errorf("starting CEL: %w", err)
	}
	checked, err := parseAndCheck(env, withUntypedNulls(env, source), false, bodyHint)
	if err != nil {
		return nil, err
	}
	results := []types.Kind{types.StringKind, types.MapKind, types.ListKind, types.StructKind, types.DynKind}
	if result := checked.OutputType(); !slices.Contains(results, result.Kind()) {
		return nil, fmt.Errorf("the expression must give a map, a list, a string or null, but its type is %s", result)
	}
	patterns := newPatterns(false)
	if err := new(where).inspect(checked.NativeRep(), patterns); err != nil {
		return nil, err
	}
	program, err := newProgram(env, checked, patterns, sortIfMap)
	if err != nil {
		return nil, err
	}
	return &Body{ContextFields: contextFields(checked.NativeRep()), program: program}, nil
}

func withUntypedNulls(env *cel.Env, source string) string {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return source
	}
	runes := []rune(source)
	for _, node := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.LiteralKind)) {
		at, ok := parsed.NativeRep().SourceInfo().GetOffsetRange(node.ID())
		if ok && node.AsLiteral() == types.NullValue && strings.HasPrefix(string(runes[at.Start:]), "null") {
			copy(runes[at.Start:], []rune(untypedNull))
		}
	}
	return string(runes)
}

func contextFields(checked *ast.AST) (fields []string) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.IdentKind)) {
		parent, ok := node.Parent()
		switch {
		case !ok || node.AsIdent() != "context":
		case parent.Kind() == ast.SelectKind:
			fields = append(fields, parent.AsSelect().FieldName())
		case slices.Contains([]string{operators.OptSelect, operators.Index, operators.OptIndex}, parent.AsCall().FunctionName()):
			if name, ok := parent.AsCall().Args()[1].AsLiteral().(types.String); ok {
				fields = append(fields, string(name))
			}
		}
	}
	return fields
}

// Eval runs the expression on an event's JSON, which may have a context. The same event always gives the same value.
// Where the event has no record or no context, that variable is an empty map.
func (b *Body) Eval(event []byte) (ref.Val, error) {
	parsed := gjson.ParseBytes(event)
	record := sync.OnceValue(func() ref.Val {
		left := maxWhereValues
		if value := objectOf(parsed.Get("commit.record"), &left); left >= 0 {
			return value
		}
		return types.NewErr("the record has too many values")
	})
	result, _, err := b.program.Eval(map[string]any{
		"record":  record,
		"event":   func() ref.Val { return eventValue(parsed, record) },
		"context": func() ref.Val { return objectOf(parsed.Get("context"), new(math.MaxInt)) }, // Its maker bounds its size.
	})
	if err != nil {
		return nil, errors.New(syntax.Clean(err.Error(), maxErrorBytes))
	}
	return result, nil
}
