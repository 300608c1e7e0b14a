package dagcbor

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
	"github.com/ipfs/go-cid"

	"github.com/hookd/hookd/internal/sharedtest"
)

func TestAppendJSON(t *testing.T) {
	const v = "\xa1\x61v"
	const old = "QmbWqxBEKC3P8tqsKc98xmWNzrzDtRLMiMPL8wBuTGsMnR"
	for name, tc := range map[string]struct {
		in, want string
		err      error
	}{
		"empty":            {in: "\xa0", want: `{}`},
		"simple values":    {in: v + "\x84\xf4\xf5\xf6\x80", want: `{"v":[false,true,null,[]]}`},
		"bytes":            {in: v + "\x42\xfb\xff", want: `{"v":{"$bytes":"+/8"}}`},
		"past 2^53":        {in: v + "\x1b\x00\x20\x00\x00\x00\x00\x00\x01", want: `{"v":9007199254740993}`},
		"highest integer":  {in: v + "\x1b" + strings.Repeat("\xff", 8), want: `{"v":18446744073709551615}`},
		"lowest integer":   {in: v + "\x3b" + strings.Repeat("\xff", 8), want: `{"v":-18446744073709551616}`},
		"floats":           {in: v + "\x82\xfb\x3f\xf8\x00\x00\x00\x00\x00\x00\xf9\x34\x00", want: `{"v":[1.5,0.25]}`},
		"invalid UTF-8":    {in: v + "\x64a\xed\xa0b", want: "{\"v\":\"a\ufffd\ufffdb\"}"},
		"controls":         {in: v + "\x68\x00\n\"\\\x1b\u2028", want: `{"v":"\u0000\n\"\\\u001b\u2028"}`},
		"unsorted keys":    {in: "\xa2\x62bb\x01\x61a\x02", want: `{"bb":1,"a":2}`},
		"version 0 link":   {in: v + string(must(cbor.Marshal(link(cid.MustParse(old).Bytes())))), want: `{"v":{"$link":"` + old + `"}}`},
		"128 deep":         {in: nested(128), want: `{"v":` + strings.Repeat("[", 127) + "1" + strings.Repeat("]", 127) + "}"},
		"129 deep":         {in: nested(129), err: errDepth},
		"a million deep":   {in: nested(1e6), err: errDepth},
		"adjacent repeat":  {in: "\xa2\x61v\x01\x61v\x02", err: errDuplicate},
		"distant repeat":   {in: v + "\xa3\x61b\x01\x61a\x02\x61b\x03", err: errDuplicate},
		"repeat once text": {in: "\xa2\x61\xfe\x01\x61\xff\x02", err: errDuplicate},
		"NaN":              {in: v + "\xf9\x7e\x00", err: errNotFinite},
		"link to no CID":   {in: v + "\xd8\x2a\x42\x00\x07", err: errLink},
		"truncated":        {in: v, err: errTruncated},
		"trailing":         {in: "\xa0\x00", err: errTrailing},
		"not a map":        {in: "\x80", err: errNotMap},
	} {
		got, err := AppendJSON([]byte("before"), []byte(tc.in))
		if string(got) != "before"+tc.want || !errors.Is(err, tc.err) {
			t.Errorf("%s: got %s, %v; want %s, %v", name, got, err, tc.want, tc.err)
		}
	}
}

func TestFromJSON(t *testing.T) {
	if got := must(FromJSON(must(AppendJSON(nil, sample)))); !bytes.Equal(got, sample) {
		t.Errorf("a round trip gave %x, want %x", got, sample)
	}
	for in, want := range map[string]string{
		`{"bb":1.0,"c":1.5,"a":18446744073709551615}` + "\n": `{"a":18446744073709551615,"c":1.5,"bb":1}`,
		`{"v":{"$bytes":"AQ=="}}`:                            `{"v":{"$bytes":"AQ"}}`,
		`{"v":{"$bytes":""}}`:                                `{"v":{"$bytes":""}}`,
		`{"v":{"$link":"no"}}`:                               `{"v":{"$link":"no"}}`,
	} {
		if got := must(AppendJSON(nil, must(FromJSON([]byte(in))))); string(got) != want {
			t.Errorf("%s came back as %s", in, got)
		}
	}
	for _, in := range []string{``, `null`, `[]`, `{}{}`, `{"v":1e999}`, `{"v":`} {
		if _, err := FromJSON([]byte(in)); err == nil {
			t.Errorf("accepted %q", in)
		}
	}
}

type vector struct {
	Note string
	JSON json.RawMessage
	CBOR string `json:"cbor_base64"`
	CID  string
}

func vectors(t *testing.T, name string) (list []vector) {
	path := sharedtest.Path(t, "testdata/interop/data-model/data-model-"+name+".json")
	if err := json.Unmarshal(must(os.ReadFile(path)), &list); err != nil || len(list) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return list
}

func decoded(text []byte) (v any) {
	if err := json.Unmarshal(text, &v); err != nil {
		panic(err)
	}
	return v
}

func TestEncodingVectors(t *testing.T) {
	for _, v := range vectors(t, "fixtures") {
		block := must(base64.RawStdEncoding.DecodeString(v.CBOR))
		if got := must(AppendJSON(nil, block)); !reflect.DeepEqual(decoded(got), decoded(v.JSON)) {
			t.Errorf("got %s, want %s", got, v.JSON)
		}
		if got := must(FromJSON(v.JSON)); !bytes.Equal(got, block) {
			t.Errorf("got %x, want %x", got, block)
		}
		if got := AppendCID(nil, Sum(block)); string(got) != v.CID {
			t.Errorf("got %s, want %s", got, v.CID)
		}
	}
}

// Records are passed on, not judged, so of the invalid ones only what is not an object is refused.
func TestValidityVectors(t *testing.T) {
	for _, v := range append(vectors(t, "valid"), vectors(t, "invalid")...) {
		block, err := FromJSON(v.JSON)
		if (err == nil) != (v.JSON[0] == '{') {
			t.Fatalf("%s: %v", v.Note, err)
		}
		if err == nil && !reflect.DeepEqual(decoded(must(AppendJSON(nil, block))), decoded(v.JSON)) {
			t.Errorf("%s changed in a round trip", v.Note)
		}
	}
}

// asJSON turns a value from the CBOR library into what encoding/json must read in its atproto form.
func asJSON(v any) any {
	switch v := v.(type) {
	case map[any]any:
		m := map[string]any{}
		for key, value := range v {
			m[string([]rune(key.(string)))] = asJSON(value)
		}
		return m
	case []any:
		for i := range v {
			v[i] = asJSON(v[i])
		}
	case string:
		return string([]rune(v))
	case []byte:
		return map[string]any{"$bytes": base64.RawStdEncoding.EncodeToString(v)}
	case cbor.Tag:
		return map[string]any{"$link": must(cid.Cast(v.Content.([]byte)[1:])).String()}
	case uint64:
		return float64(v)
	case int64:
		return float64(v)
	case big.Int:
		f, _ := v.Float64()
		return f
	}
	return v
}

func FuzzAppendJSON(f *testing.F) {
	for _, seed := range []string{string(sample), nested(128), "\xa2\x61\xfe\x01\x61\xff\x02", "\xa1\x61v\xfa\x3f\x80\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		text, err := AppendJSON(nil, record)
		if err != nil {
			return
		}
		var want any
		if err := library.Unmarshal(record, &want); err != nil {
			t.Fatalf("accepted what the library refuses: %v", err)
		}
		if want = asJSON(want); !utf8.Valid(text) || !reflect.DeepEqual(decoded(text), want) {
			t.Fatalf("got %s, want %#v", text, want)
		}
	})
}

func FuzzFromJSON(f *testing.F) {
	f.Add(must(AppendJSON(nil, sample)))
	f.Add([]byte(`{"v":[1e3,-0.5,{"$link":"b"},{"$bytes":"A="}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		record, err := FromJSON(text)
		if err != nil {
			return
		}
		back, err := AppendJSON(nil, record)
		if errors.Is(err, errDepth) {
			return
		}
		if again, _ := FromJSON(back); err != nil || !bytes.Equal(again, record) {
			t.Fatalf("%x became %s (%v), then %x", record, back, err, again)
		}
	})
}

func BenchmarkAppendJSON(b *testing.B) {
	b.SetBytes(int64(len(sample)))
	var buf []byte
	for b.Loop() {
		buf = must(AppendJSON(buf[:0], sample))
	}
}
