package match

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// allocated returns the bytes that f allocates. Unlike time, it measures work alike on every machine.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// nestedLoops puts body inside n loops. In the format of each, %[1]d is its number and %[2]d the one before.
func nestedLoops(n int, format, body string) string {
	for i := n; i > 0; i-- {
		body = fmt.Sprintf(format, i, i-1) + body + ")"
	}
	return "[record].all(v0, " + body + ")"
}

func matching(pattern string) string { return `record.text.matches(r"` + pattern + `")` }

func TestExpressionsThatAreCostlyToCompileAreRefused(t *testing.T) {
	const nested, large, costly = "nested too deeply", "at most 1000", "too costly"
	var manyPatterns []string
	for i := range 50 {
		manyPatterns = append(manyPatterns, matching(fmt.Sprint("a{990}", i)))
	}
	for where, cause := range map[string]string{
		`[record]` + strings.Repeat(".map(x,{x:x})", 15) + `.size() > 0`:                      nested,
		`[record]` + strings.Repeat(".map(x,true,{x:x})", 15) + `.size() > 0`:                 nested,
		`[record]` + strings.Repeat(".map(x,{x:{x:{x:{x:x}}}})", 8) + `.size() > 0`:           nested,
		`[record]` + strings.Repeat(".map(x,{[x][0]:true?x:x})", 15) + `.size() > 0`:          nested,
		`[record]` + strings.Repeat(".map(x,{x:x}).filter(x,true)", 15) + `.size() > 0`:       nested,
		`[record]` + strings.Repeat(".map(x,[[[[[[[[[[[[[[[x]]]]]]]]]]]]]]])", 40) + `== []`:  nested,
		`[record]` + strings.Repeat(".map(x,type(optional.of(type(x))))", 40) + `== []`:       nested,
		`record.?a` + strings.Repeat(".optMap(x,{x:x})", 15) + `.hasValue()`:                  nested,
		`record.?a` + strings.Repeat(".optFlatMap(x,optional.of({x:x}))", 15) + `.hasValue()`: nested,
		nestedLoops(14, "[{v%[2]d:v%[2]d}].all(v%[1]d, ", "true"):                             nested,
		nestedLoops(14, "{{v%[2]d:v%[2]d}:1}.exists(v%[1]d, ", "true"):                        nested,
		matching("(" + strings.Repeat("a", 1900) + "){1000}"):                                 large,
		matching(strings.Repeat("a{1000}", 250)):                                              large,
		matching(strings.Repeat("(", 900) + strings.Repeat(")", 900) + "{1000}"):              large,
		matching(strings.Repeat(`\pL`, 600)):                                                  costly,
		matching("(?i)[" + strings.Repeat("B-\U0001e942", 100) + "]"):                         costly,
		matching("(?si:[" + strings.Repeat(`B-\x{1e942}`, 100) + "])"):                        costly,
		strings.Join(manyPatterns, "||"):                                                      costly,
	} {
		var err error
		bytes := allocated(func() { _, err = Compile([]Filter{{Where: where}}) })
		if err == nil || !strings.Contains(err.Error(), cause) || bytes > 16<<20 {
			t.Errorf("%.70s: got %v, in %d bytes", where, err, bytes)
		}
	}
}

// The text of these shows only small values. CEL's checker would infer huge types from the comparisons.
func TestInferredTypesCannotGrow(t *testing.T) {
	var compared, indexed []string
	for i := 14; i > 0; i-- {
		compared = append(compared, fmt.Sprintf("v%[1]d==[{v%[2]d:v%[2]d}]", i, i-1))
		indexed = append(indexed, fmt.Sprintf("v%[1]d[v%[2]d]==v%[2]d", i, i-1))
	}
	tree := func(leaf string) string {
		return strings.NewReplacer("x", leaf).Replace("{{{x:x}:{x:x}}:{{x:x}:{x:x}}}")
	}
	for _, where := range []string{
		nestedLoops(14, "[[]].all(v%[1]d, ", strings.Join(compared, "&&")),
		nestedLoops(14, "[{}].all(v%[1]d, ", strings.Join(indexed, "&&")),
		"record.a && map == type({" + tree("1") + ":" + tree("list") + "})" + strings.Repeat("&&[]==["+tree("map")+"]", 25),
		strings.Repeat("[1].map(x,{__result__:__result__})+", 20) + "[] == record.a",
	} {
		if bytes := allocated(func() { _, _ = Compile([]Filter{{Where: where}}) }); bytes > 16<<20 {
			t.Errorf("%.70s took %d bytes", where, bytes)
		}
	}
}

func TestElaborateExpressionsAreAccepted(t *testing.T) {
	e := post(alice, `{"text": "Été 猫", "langs": ["en"], "facets": [{"features": [{"tag": "a"}, {"uri": "b"}]}]}`)
	for _, where := range []string{
		`record.facets.exists(f, f.features.exists(x, has(x.tag) && ["a", "b"].exists(y, y == x.tag)))`,
		`record.facets.map(f, f.features.filter(x, has(x.tag)).map(x, {"tag": [x.tag]})) == [[{"tag": ["a"]}]]`,
		`{"en": {"words": ["猫"]}, "fr": {"words": []}}[record.langs[0]].words.exists_one(w, record.text.contains(w))`,
		`record.langs` + strings.Repeat(`.map(l, l + "").filter(l, l != "")`, 20) + ` == ["en"]`,
		`record.?text.optMap(t, t.size()).optFlatMap(n, optional.of(n + 1)).orValue(0) == 6`,
		`type(record.langs) == list && type(record) == map && type(record.?a) == optional_type`,
		`[1].all(event, event == 1) && [event].all(e, e.proof == "complete" && e.commit.record.langs == ["en"])`,
		`[1].all(record, record == 1 && .record.langs == ["en"])`,
		matching(`(?i)^[a-zà-ÿа-яぁ-んァ-ン一-龥\x{1F600}-\x{1F64F}\p{Greek} ]{1,300}$`),
		matching(`^\pL{900,}`) + " || true",
	} {
		s, err := Compile([]Filter{{Where: where}})
		if err != nil {
			t.Errorf("%s: %v", where, err)
		} else if _, ok := ask(t, s, e); !ok {
			t.Errorf("%s does not match, with %d errors", where, s.WhereErrors())
		}
	}
}

func TestCompiledPatternsAreSmall(t *testing.T) {
	filters := make([]Filter, maxWheres)
	for i := range filters {
		filters[i].Where = matching(`^\pL{990}$`)
	}
	if bytes := retained(func() any { return compile(filters...) }); bytes > 4<<20 {
		t.Errorf("the patterns hold %d bytes", bytes)
	}
}

// retained returns the bytes that stay in use for as long as the result of build does.
func retained(build func() any) int {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	built := build()
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(built)
	return int(after.HeapAlloc) - int(before.HeapAlloc)
}

func TestStoredExpressionThatIsNowRefused(t *testing.T) {
	filters := []Filter{{DIDs: []string{alice}, Where: `[record]` + strings.Repeat(".map(x,{x:x})", 6) + `.size() > 0`}, {DIDs: []string{bob}}}
	var refusals []error
	s := must(CompileStored(filters, func(err error) { refusals = append(refusals, err) }))
	if len(refusals) != 1 || !strings.HasPrefix(refusals[0].Error(), "filters[0].where: ") || !reflect.DeepEqual(s.Filters(), filters) {
		t.Errorf("refused %v, and kept %+v", refusals, s.Filters())
	}
	if _, ok := ask(t, s, post(alice, `{}`)); ok || s.WhereErrors() != 1 {
		t.Errorf("the refused expression gave %v and %d errors", ok, s.WhereErrors())
	}
	if _, ok := ask(t, s, post(bob, `{}`)); !ok {
		t.Error("the other filter does not match")
	}
}
