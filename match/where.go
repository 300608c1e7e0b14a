package match

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	maxWhereBytes = 2_000
	maxWhereDepth = 50
	maxErrorBytes = 300
)

const whereHint = "an expression is CEL over event and record, such as !has(record.reply)"

// whereEnv is built on first use: most services have no expression, and need not hold it in memory.
var whereEnv = sync.OnceValues(func() (*cel.Env, error) {
	return newEnv(func(known eventTypes) types.Provider { return known })
})

// newEnv declares what a where and a Body have in common.
func newEnv(provider func(eventTypes) types.Provider, more ...cel.EnvOption) (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	return cel.NewEnv(append([]cel.EnvOption{
		cel.CustomTypeProvider(provider(eventTypes{registry})),
		cel.Variable("event", cel.ObjectType(eventType)),
		cel.Variable("record", recordType()),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserRecursionLimit(maxWhereDepth),
		cel.ASTValidators(cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
	}, more...)...)
}

// where is a compiled expression.
type where struct {
	program                 cel.Program
	errors                  *errorCounter // shared by the expressions of one set
	readsEvent, readsRecord bool
	readsProof, readsHandle bool // these are not known until the event has been verified
}

// needsRecord reports whether the expression reads nothing but the record.
func (w *where) needsRecord() bool { return w.readsRecord && !w.readsEvent }

func compileWhere(source string, patterns *patterns) (*where, error) {
	if len(source) > maxWhereBytes {
		return nil, fmt.Errorf("%d bytes, and an expression has at most %d", len(source), maxWhereBytes)
	}
	env, err := whereEnv()
	if err != nil {
		return nil, fmt.Errorf("starting CEL: %w", err)
	}
	checked, err := parseAndCheck(env, source, patterns.stored, whereHint)
	if err != nil {
		return nil, err
	}
	if result := checked.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, fmt.Errorf("the expression must be true or false, but its type is %s", result)
	}
	w := &where{}
	if err := w.inspect(checked.NativeRep(), patterns); err != nil {
		return nil, err
	}
	w.program, err = newProgram(env, checked, patterns, func(literal ref.Val) ref.Val { return literal })
	if err != nil {
		return nil, err
	}
	if !w.readsEvent && !w.readsRecord {
		if result, _, err := w.program.Eval(cel.NoVars()); err != nil || result != types.True {
			return nil, errors.New("the expression uses neither event nor record, and is never true")
		}
	}
	return w, nil
}

// inspect finds what the expression reads, and compiles its patterns. It looks at types and not names,
// because a loop variable may be named event too.
func (w *where) inspect(checked *ast.AST, patterns *patterns) error {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked), ast.AllMatcher()) {
		field := "" // stays empty if the value is used whole
		if parent, ok := node.Parent(); ok && parent.Kind() == ast.SelectKind {
			field = parent.AsSelect().FieldName()
		}
		switch {
		case node.Type().TypeName() == eventType:
			w.readsEvent = true
			w.readsProof = w.readsProof || field == "proof" || field == ""
			w.readsHandle = w.readsHandle || field == "identity" || field == ""
			w.readsRecord = w.readsRecord || field == ""
		case node.Type().TypeName() == commitType:
			w.readsRecord = w.readsRecord || field == "record" || field == ""
		case node.Kind() == ast.IdentKind && strings.TrimPrefix(node.AsIdent(), ".") == "record":
			w.readsRecord = true
		case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == overloads.Matches:
			args := node.AsCall().Args()
			source, ok := args[len(args)-1].AsLiteral().(types.String)
			if !ok {
				return errors.New("the pattern given to matches must be one quoted string")
			}
			if err := patterns.add(string(source)); err != nil {
				return err
			}
		}
	}
	return nil
}

type verdict uint8

const (
	verdictFalse verdict = iota
	verdictTrue
	verdictNoRecord // it depends on a record, and the event has none
	verdictError    // it could not be evaluated
)

// check evaluates the expression and counts an error, which it turns into verdictFalse. A nil where is
// true. So is one that the budget does not allow, which makes the hit undecided.
func (w *where) check(ev *evaluation, budget Budget) verdict {
	switch {
	case w == nil:
		return verdictTrue
	case w.needsRecord() && ev.record.cbor == nil:
		return verdictNoRecord
	case ev.unverified && w.readsHandle && ev.kind == kindIdentity:
		return verdictTrue
	case budget == nil:
		return w.run(ev)
	case !budget.Available():
		ev.hit.Undecided = true
		return verdictTrue
	}
	began := time.Now()
	v := w.run(ev)
	budget.Spend(time.Since(began))
	return v
}

func (w *where) run(ev *evaluation) verdict {
	var v verdict
	if ev.unverified && w.readsProof {
		v = w.evalForAnyProof(ev)
	} else {
		v = w.eval(ev, ev.event.Proof)
	}
	if v == verdictError {
		w.errors.add(&ev.event)
		return verdictFalse
	}
	return v
}

// evalForAnyProof is true if the event would match with some value of proof, which is not yet known.
func (w *where) evalForAnyProof(ev *evaluation) verdict {
	likeliest := w.eval(ev, "complete")
	for _, proof := range []string{"signed", "none"} {
		if v := w.eval(ev, proof); likeliest == verdictTrue || v == verdictTrue || v == verdictNoRecord && ev.kind != kindCommit {
			return verdictTrue
		}
	}
	return likeliest
}

func (w *where) eval(ev *evaluation, proof string) verdict {
	result, _, err := w.program.Eval(ev.variables.bind(ev, w, proof))
	switch {
	case err != nil:
		return verdictError
	case result == types.True:
		return verdictTrue
	case result == types.False:
		return verdictFalse
	case types.IsUnknown(result):
		return verdictNoRecord
	}
	return verdictError
}
