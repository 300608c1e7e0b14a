package match

import (
	"errors"
	"fmt"
	"regexp"
	resyntax "regexp/syntax"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/hookd/hookd/internal/syntax"
)

// The bounds are counts and not times, so that every instance reaches the same verdict.
const (
	maxWhereBytes  = 2_000
	maxWhereDepth  = 50
	maxWhereCost   = 10_000    // in CEL's units: about one for each step, or for ten bytes of text
	maxWhereValues = 1_000_000 // elements held at once
	maxPatternSize = 1_000     // instructions of a regular expression
	maxPatternWork = 3_000_000 // those instructions times the bytes searched
	maxErrorBytes  = 300
)

// whereEnv is built on first use: most services have no expression, and need not hold it in memory.
var whereEnv = sync.OnceValues(func() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	return cel.NewEnv(
		cel.CustomTypeProvider(eventTypes{registry}),
		cel.Variable("event", cel.ObjectType(eventType)),
		cel.Variable("record", recordType()),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserRecursionLimit(maxWhereDepth),
		cel.RegexProgramSizeLimit(maxPatternSize),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
	)
})

// where is a compiled expression.
type where struct {
	program                             cel.Program
	readsEvent, readsRecord, readsProof bool
}

// needsRecord reports whether the expression has nothing to go on without a record.
func (w *where) needsRecord() bool { return w.readsRecord && !w.readsEvent }

func compileWhere(source string) (*where, error) {
	if len(source) > maxWhereBytes {
		return nil, fmt.Errorf("%d bytes, and an expression has at most %d", len(source), maxWhereBytes)
	}
	env, err := whereEnv()
	if err != nil {
		return nil, fmt.Errorf("starting CEL: %w", err)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s (line %d, column %d); an expression is CEL over event and record, such as !has(record.reply)",
			syntax.Clean(first.Message, maxErrorBytes), max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1)
	}
	if result := checked.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, fmt.Errorf("the expression must be true or false, but its type is %s", result)
	}
	w := &where{}
	if err := w.inspect(checked.NativeRep()); err != nil {
		return nil, err
	}
	w.program, err = env.Program(checked, cel.CostLimit(maxWhereCost), cel.MemoryLimit(maxWhereValues), cel.OptimizeRegex(&boundedMatches))
	if err != nil {
		return nil, errors.New(syntax.Clean(err.Error(), maxErrorBytes))
	}
	if !w.readsEvent && !w.readsRecord {
		if result, _, err := w.program.Eval(cel.NoVars()); err != nil || result != types.True {
			return nil, errors.New("the expression uses neither event nor record, and is never true")
		}
	}
	return w, nil
}

// inspect finds what the expression reads. It goes by types, which a loop variable that happens to
// be named event does not share.
func (w *where) inspect(checked *ast.AST) error {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked), ast.AllMatcher()) {
		field := "" // stays empty if the value is used whole
		if parent, ok := node.Parent(); ok && parent.Kind() == ast.SelectKind {
			field = parent.AsSelect().FieldName()
		}
		switch {
		case node.Type().TypeName() == eventType:
			w.readsEvent = true
			w.readsProof = w.readsProof || field == "proof" || field == ""
			w.readsRecord = w.readsRecord || field == ""
		case node.Type().TypeName() == commitType:
			w.readsRecord = w.readsRecord || field == "record" || field == ""
		case node.Kind() == ast.IdentKind && node.AsIdent() == "record":
			w.readsRecord = true
		case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == overloads.Matches:
			if args := node.AsCall().Args(); args[len(args)-1].Kind() != ast.LiteralKind {
				return errors.New("the pattern given to matches must be one quoted string")
			}
		}
	}
	return nil
}

// boundedMatches compiles each pattern once, and refuses too large a search before it starts.
// CEL's own limit is charged only after a call has returned.
var boundedMatches = interpreter.RegexOptimization{
	Function:   overloads.Matches,
	RegexIndex: 1,
	Factory: func(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		size, err := patternSize(pattern)
		if err != nil {
			return nil, err
		}
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			text, ok := args[0].(types.String)
			if !ok {
				return types.MaybeNoSuchOverloadErr(args[0])
			}
			if len(text) > maxPatternWork/size {
				return types.NewErr("the text is too long for this pattern")
			}
			return types.Bool(re.MatchString(string(text)))
		}), nil
	},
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

type verdict uint8

const (
	fails verdict = iota
	holds
	undecided // it depends on a record, and the event has none
)

// judge evaluates the expression, if there is one, and notes an error in t.whereFailed.
func (w *where) judge(t *trial) verdict {
	switch {
	case w == nil:
		return holds
	case w.needsRecord() && t.record.cbor == nil:
		return undecided
	case t.unverified && w.readsProof:
		for _, proof := range []string{"complete", "signed", "none"} {
			if w.eval(t, proof) == holds {
				return holds
			}
		}
		return fails
	}
	return w.eval(t, t.event.Proof)
}

func (w *where) eval(t *trial, proof string) verdict {
	result, _, err := w.program.Eval(t.variables.bind(t, w, proof))
	switch {
	case err == nil && result == types.True:
		return holds
	case err == nil && types.IsUnknown(result):
		return undecided
	case err != nil || result != types.False:
		t.whereFailed = true
	}
	return fails
}
