package match

import (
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
