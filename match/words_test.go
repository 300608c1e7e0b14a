package match

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

func TestKeywords(t *testing.T) {
	for _, tc := range []struct {
		keyword string
		in, out []string
	}{
		{"cat", []string{"cat", "A CAT!", "my cat's bowl", "#cat", "(cat)", "cat🐈", "猫cat猫", "c\u00adat", "ＣＡＴ", "𝐜𝐚𝐭", "cat™"}, []string{"", "cats", "bobcat", "cat_food", "cat5", "c at", "cát", "cat\u0301"}},
		{"New York", []string{"in new york.", "NEW \n YORK", "new\u00a0york", "new new york"}, []string{"new yorker", "newyork", "new, york", "york new", "new"}},
		{"café", []string{"CAFÉ", "cafe\u0301 noir"}, []string{"cafe", "cafés"}},
		{"cafe\u0301", []string{"café"}, nil},
		{"straße", []string{"STRASSE", "STRAẞE"}, []string{"hauptstraße"}},
		{"office", []string{"oﬃce"}, nil},
		{"don't", []string{"I don’t"}, []string{"dont"}},
		{"c++", []string{"C++ is", "c++20"}, []string{"c+", "abc++"}},
		{"example.com", []string{"see example.com/a"}, []string{"example.community", "example com"}},
		{"istanbul", []string{"İSTANBUL", "Istanbul"}, nil},
		{"οδός", []string{"ΟΔΌΣ"}, []string{"έξοδός"}},
		{"кот", []string{"Мой КОТ."}, []string{"котёнок"}},
		{"שלום", []string{"שלום עולם"}, []string{"ושלום"}},
		{"سلام", []string{"قال سلام،"}, []string{"السلام"}},
		{"कम", []string{"बहुत कम है"}, []string{"कमी", "कमल"}},
		{"猫", []string{"我的猫很可爱", "子猫が"}, []string{"犬"}},
		{"ラーメン", []string{"味噌ラーメンを", "ﾗｰﾒﾝ"}, []string{"ラー メン"}},
		{"か", []string{"いか"}, []string{"が", "か\u3099"}},
		{"고양이", []string{"고양이가 좋다", norm.NFD.String("고양이")}, []string{"고양"}},
		{"แมว", []string{"ฉันรักแมวมาก"}, []string{"แม่"}},
		{"❤", []string{"I❤️you"}, nil},
		{"👍", []string{"👍🏽"}, nil},
		{"🇸🇪", []string{"🇪🇸🇸🇪"}, []string{"🇪🇸🇪🇸"}},
		{"#Go", []string{"#go", "love #GO!", "＃go", "#rust #go"}, []string{"go", "#golang", "page#go", "# go", "#go言語"}},
		{"#sci", []string{"#sci", "#sci...", "(#sci)", "#sci!? yes", "#sci- fi", "#sci-fi #sci", "#sci。"}, []string{"#sci-fi", "#sci.fi", "#sci's", "#sci/fi", "#sci🚀", "#sci+", "#sci--fi!", "#sci#fi"}},
		{"#sci-fi", []string{"#Sci-Fi, yes"}, []string{"#sci-fi-art", "#sci", "sci-fi"}},
		{"love #sci", []string{"love #sci!"}, []string{"love #sci-fi"}},
		{"#sci news", []string{"#sci news-feed"}, nil},
		{"a.b.c.d.e.f g h i", []string{"x a.b.c.d.e.f g h i j"}, []string{"a.b.c.d.e.f g h"}},
		{"#猫", []string{"#猫 です", "好き#猫"}, []string{"#猫好き", "猫"}},
	} {
		s := compile(Filter{Keywords: []string{tc.keyword}})
		for want, texts := range map[bool][]string{true: tc.in, false: tc.out} {
			for _, text := range texts {
				if hit, got := ask(t, s, saying(text)); got != want || got && hit.Matched[0] != tc.keyword {
					t.Errorf("%q in %q: got %+v, %v", tc.keyword, text, hit, got)
				}
			}
		}
	}
}

func TestWhereKeywordsAreLookedFor(t *testing.T) {
	s := compile(Filter{Keywords: []string{"#art", "cat"}})
	for record, want := range map[string]bool{
		`{"tags": ["x", "ART"]}`: true,
		`{"tags": ["#art"]}`:     true,
		`{"text": "look", "facets": [{"features": [{"uri": "x"}, {"tag": "Art"}]}]}`: true,

		`{"tags": ["cat", "arts", "ar", "t"]}`:                           false,
		`{"tag": "art", "description": "cat"}`:                           false,
		`{"embed": {"text": "cat"}}`:                                     false,
		`{"text": ["cat"], "tags": {"a": "art"}}`:                        false,
		`{"text": "` + strings.Repeat("a ", maxTextBytes/2) + `cat"}`:    false,
		`{"text": "` + strings.Repeat(" ", maxTextBytes-3) + `catalog"}`: false,
		`{"text": "cat ` + strings.Repeat("a", maxTextBytes) + `"}`:      true,
	} {
		if _, got := ask(t, s, post(alice, record)); got != want {
			t.Errorf("%.80s: got %v", record, got)
		}
	}
}

func TestKeywordsTakeMemoryInProportionToTheirBytes(t *testing.T) {
	for _, tail := range []string{strings.Repeat(".", 95), strings.Repeat(" a", 47), strings.Repeat("猫", 95)} {
		typed := 0
		held := retained(func() any {
			x := new(Index)
			for id := range 2 {
				keywords := make([]string, maxKeywords)
				for i := range keywords {
					keywords[i] = fmt.Sprint(id*maxKeywords+i, tail)
					typed += len(keywords[i])
				}
				x.Put(uint64(id), compile(Filter{Keywords: keywords}))
			}
			return x
		})
		if held > 10*typed {
			t.Errorf("%.10q: %d bytes of keywords hold %d", tail, typed, held)
		}
	}
}

// Folding turns U+FDFA into 18 characters.
func TestKeywordThatGrowsWhenFolded(t *testing.T) {
	filters := []Filter{{Keywords: []string{strings.Repeat("\ufdfa", 16), strings.Repeat("\ufdfa", 17)}}}
	if _, err := Compile(filters); err == nil || !strings.HasPrefix(err.Error(), "filters[0].keywords: ") || !strings.Contains(err.Error(), "306 characters") {
		t.Errorf("got %v", err)
	}
	if hit, _ := ask(t, must(CompileStored(filters)), saying(strings.Repeat("\ufdfa", 17))); len(hit.Matched) == 0 {
		t.Error("the stored keyword does not match")
	}
}

func TestRepeatsOfAKeywordTakeNoMemory(t *testing.T) {
	s, e := compile(Filter{Keywords: []string{".", "..", "...", "...."}}), saying(strings.Repeat(".", maxTextBytes))
	var hit Hit
	if bytes := allocated(func() { hit, _ = s.Match(e) }); len(hit.Matched) != 4 || bytes > 8<<20 {
		t.Errorf("matched %q in %d bytes", hit.Matched, bytes)
	}
}

// Any text is a keyword that finds itself, in whichever Unicode form it is written.
func FuzzKeyword(f *testing.F) {
	for _, seed := range []string{"#Go lang", "İﬁ ß", "ﾗｰﾒﾝが", "🇫🇷🇩", "한글 e\u0301"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, keyword string) {
		s, err := Compile([]Filter{{Keywords: []string{keyword}}})
		// Past 30 combining marks in a row the forms are no longer equivalent, and folding the
		// Greek iota subscript turns a mark into a letter.
		decomposed := norm.NFD.String(keyword)
		if err != nil || strings.ContainsAny(norm.NFKD.String(keyword), norm.GraphemeJoiner+"\u0345") {
			return
		}
		for _, text := range []string{keyword, "before " + keyword + " after", decomposed} {
			if _, ok := ask(t, s, saying(text)); !ok {
				t.Fatalf("%+q is not found in %+q", keyword, text)
			}
		}
	})
}
