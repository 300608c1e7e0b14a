package match

import (
	"fmt"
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

// nestedLoops puts body inside 14 loops. In the format of each, %[1]d is its number and %[2]d the one before.
func nestedLoops(format, body string) string {
	for i := 14; i > 0; i-- {
		body = fmt.Sprintf(format, i, i-1) + body + ")"
	}
	return "[record].all(v0, " + body + ")"
}

func matching(pattern string) string { return `record.text.matches(r"` + pattern + `")` }

func TestPatternsThatAreCostlyToCompileAreRefused(t *testing.T) {
	const large, costly = "at most 1000", "too costly"
	var manyPatterns []string
	for i := range 50 {
		manyPatterns = append(manyPatterns, matching(fmt.Sprint("a{990}", i)))
	}
	for where, cause := range map[string]string{
		matching("(" + strings.Repeat("a", 1900) + "){1000}"):                    large,
		matching(strings.Repeat("a{1000}", 250)):                                 large,
		matching(strings.Repeat("(", 900) + strings.Repeat(")", 900) + "{1000}"): large,
		matching(strings.Repeat(`\pL`, 600)):                                     costly,
		matching("(?i)[" + strings.Repeat("B-\U0001e942", 100) + "]"):            costly,
		matching("(?si:[" + strings.Repeat(`B-\x{1e942}`, 100) + "])"):           costly,
		strings.Join(manyPatterns, "||"):                                         costly,
	} {
		var err error
		bytes := allocated(func() { _, err = Compile([]Filter{{Where: where}}) })
		if err == nil || !strings.Contains(err.Error(), cause) || bytes > 16<<20 {
			t.Errorf("%.70s: got %v, in %d bytes", where, err, bytes)
		}
	}
}

// Left to itself, CEL's checker would build huge types for most of these, or infer them from the comparisons.
func TestTypesCannotGrow(t *testing.T) {
	var compared, indexed []string
	for i := 14; i > 0; i-- {
		compared = append(compared, fmt.Sprintf("v%[1]d==[{v%[2]d:v%[2]d}]", i, i-1))
		indexed = append(indexed, fmt.Sprintf("v%[1]d[v%[2]d]==v%[2]d", i, i-1))
	}
	tree := func(leaf string) string {
		return strings.NewReplacer("x", leaf).Replace("{{{x:x}:{x:x}}:{{x:x}:{x:x}}}")
	}
	wrapped := func(open string, n int, inner, end string) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
	}
	for _, where := range []string{
		`[record]` + strings.Repeat(".map(x,{x:x})", 15) + `.size() > 0`,
		`[record]` + strings.Repeat(".map(x,true,{x:x})", 15) + `.size() > 0`,
		`[record]` + strings.Repeat(".map(x,{x:{x:{x:{x:x}}}})", 8) + `.size() > 0`,
		`[record]` + strings.Repeat(".map(x,{[x][0]:true?x:x})", 15) + `.size() > 0`,
		`[record]` + strings.Repeat(".map(x,{x:x}).filter(x,true)", 15) + `.size() > 0`,
		`[record]` + strings.Repeat(".map(x,[[[[[[[[[[[[[[[x]]]]]]]]]]]]]]])", 40) + `== []`,
		`[record]` + strings.Repeat(".map(x,type(optional.of(type(x))))", 40) + `== []`,
		`record.?a` + strings.Repeat(".optMap(x,{x:x})", 15) + `.hasValue()`,
		`record.?a` + strings.Repeat(".optFlatMap(x,optional.of({x:x}))", 15) + `.hasValue()`,
		nestedLoops("[{v%[2]d:v%[2]d}].all(v%[1]d, ", "true"),
		nestedLoops("{{v%[2]d:v%[2]d}:1}.exists(v%[1]d, ", "true"),
		"record.a" + strings.Repeat("=="+wrapped("[", 24, "[]", "]"), 38),
		"record.a==[" + strings.Repeat(wrapped("[", 22, "[]", "]")+",", 42) + "]",
		"record.a==[" + strings.Repeat(wrapped("{{}:", 22, "{}", "}")+",", 17) + "]",
		"record.a==[" + strings.Repeat(wrapped("type(", 22, "[]", ")")+",", 14) + "]",
		"record.a==" + tree(tree("[]")),
		"record.a==" + wrapped("[[[[[[[[[[", 2, "[]", "]]]]]]]]]]") + strings.Repeat("+[]", 40),
		"record.a==[" + strings.Repeat(wrapped("[", 8, "[]", "]")+",", 100) + "]",
		"record.a==[" + strings.Repeat("[],", 600) + "]",
		"record.a==[" + strings.Repeat("{},", 600) + "]",
		nestedLoops("[[]].all(v%[1]d, ", strings.Join(compared, "&&")),
		nestedLoops("[{}].all(v%[1]d, ", strings.Join(indexed, "&&")),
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
		`[optional.of(1)].all(o, [?o] == [1] && o.orValue(2) == 1 && type(o) == optional_type) && has(record.text)`,
		`[timestamp(9)].all(t, t - duration("1s") < t && t - t == duration("0s")) && record.langs.map(l, l == "en")[0]`,
		`[record]` + strings.Repeat(".map(x,{'a':x,'b':[x]})", 6) + `.size() == 1`,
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

// The first release accepted each of these.
func TestStoredExpressionsStillWork(t *testing.T) {
	var many []string
	for i := range 50 {
		many = append(many, matching(fmt.Sprint("^hi$|a{980}", i)))
	}
	for _, where := range []string{
		strings.Join(many, "||"),
		`[[[[[[[[[[[[record.text]]]]]]]]]]]] == [[[[[[[[[[[["hi"]]]]]]]]]]]]`,
		matching("^h[" + strings.Repeat(`\pL`, 400) + "]$"),
		matching("^hi(?:a{1000}b{1000}c{1000}){0}$"),
	} {
		filters := []Filter{{Where: where}}
		if _, err := Compile(filters); err == nil {
			t.Errorf("%.70s was accepted as new", where)
		}
		s := must(CompileStored(filters))
		_, hi := ask(t, s, saying("hi"))
		_, bye := ask(t, s, saying("bye"))
		if !hi || bye || s.WhereErrors() > 0 {
			t.Errorf("%.70s: got %v, %v and %d errors", where, hi, bye, s.WhereErrors())
		}
	}
}
