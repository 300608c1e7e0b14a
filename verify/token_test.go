package verify

import (
	"slices"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/simnet"
)

const (
	testService = "did:web:hooks.example"
	testMethod  = "dev.hookd.createSubscription"
)

func atTestTime(j *simnet.JWT) {
	j.Claims["iat"], j.Claims["exp"], j.Claims["jti"] = testNow.Unix(), testNow.Unix()+60, "once"
}

func TestTokenRules(t *testing.T) {
	a := newNetwork(t, simnet.Options{}).NewAccount("")
	now := testNow.Unix()
	for _, tc := range []struct {
		field string
		value any // nil removes the field
		ok    bool
	}{
		{"typ", nil, true}, {"typ", "at+jwt", false}, {"typ", "refresh+jwt", false}, {"typ", "application/DPoP+JWT", false},
		{"kid", "#atproto", true}, {"kid", "#atproto_label", false}, {"kid", object{}, false},
		{"alg", "none", false}, {"alg", "HS256", false}, {"alg", "unheard of", false}, {"alg", nil, false},
		{"crit", []string{"b64"}, false},
		{"iss", nil, false}, {"iss", "alice.example", false}, {"iss", a.DID + "#atproto_labeler", false},
		{"aud", testService + "#hookd", true}, {"aud", []string{testService}, true}, {"aud", testService + "#other", false},
		{"aud", "did:web:other.example", false}, {"aud", []string{testService, testDID}, false}, {"aud", nil, false},
		{"lxm", nil, false}, {"lxm", "dev.hookd.createKey", false},
		{"jti", nil, false}, {"jti", strings.Repeat("x", maxTokenID+1), false},
		{"exp", now + 1, true}, {"exp", now, false}, {"exp", now + 3660, true}, {"exp", now + 3661, false},
		{"exp", nil, false}, {"exp", now * 1000, false}, {"exp", 1e300, false},
		{"iat", now + 60, true}, {"iat", now + 61, false}, {"iat", nil, true},
		{"nbf", now + 60, true}, {"nbf", now + 61, false},
	} {
		token := a.Token(testService, testMethod, atTestTime, func(j *simnet.JWT) {
			part := j.Claims
			if slices.Contains([]string{"typ", "kid", "alg", "crit"}, tc.field) {
				part = j.Header
			}
			if part[tc.field] = tc.value; tc.value == nil {
				delete(part, tc.field)
			}
		})
		_, err := ParseToken(token, testService, testMethod, testNow)
		if tc.ok != (err == nil) || (err != nil && !strings.Contains(err.Error(), tc.field)) {
			t.Errorf("%s = %v: got %v", tc.field, tc.value, err)
		}
	}
	for _, token := range []string{"", "a.b", "a.b.c", "e30.e30.", strings.Repeat("e", 1<<20)} {
		if _, err := ParseToken(token, testService, testMethod, testNow); err == nil {
			t.Errorf("accepted %.20q", token)
		}
	}
}

func TestTokenSignatures(t *testing.T) {
	n := newNetwork(t, simnet.Options{})
	for c, otherAlg := range map[simnet.Curve]string{simnet.K256: "ES256", simnet.P256: "ES256K"} {
		a, stranger := n.NewAccount("", simnet.WithCurve(c)), n.NewAccount("", simnet.WithCurve(c))
		key := must(ParseKey(a.PublicKey()))
		parse := func(token string) *Token { return must(ParseToken(token, testService, testMethod, testNow)) }
		token := a.Token(testService, testMethod, atTestTime)
		if got := parse(token); got.Issuer != a.DID || got.ID != "once" {
			t.Errorf("got %+v", got)
		}
		wantRejection(t, parse(token).Verify(key), "")
		wantRejection(t, parse(a.Token(testService, testMethod, atTestTime, func(j *simnet.JWT) { j.HighS = true })).Verify(key), "")

		wantRejection(t, parse(token).Verify(nil), ErrSignature)
		wantRejection(t, parse(token).Verify(must(ParseKey(stranger.PublicKey()))), ErrSignature)
		wantRejection(t, parse(token[:strings.LastIndex(token, ".")+1]).Verify(key), ErrSignature)
		wantRejection(t, parse(a.Token(testService, testMethod, atTestTime, func(j *simnet.JWT) { j.Header["alg"] = otherAlg })).Verify(key), ErrSignature)
	}
}

// Without the key, no change to a token can make it claim anything else.
func FuzzToken(f *testing.F) {
	a := newNetwork(f, simnet.Options{}).NewAccount("")
	key, honest := must(ParseKey(a.PublicKey())), a.Token(testService, testMethod, atTestTime)
	f.Add(honest)
	f.Fuzz(func(t *testing.T, token string) {
		got, err := ParseToken(token, testService, testMethod, testNow)
		if err != nil {
			if strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' }) {
				t.Fatalf("a control character in %q", err)
			}
		} else if got.Verify(key) == nil && !strings.HasPrefix(honest, got.signed+".") {
			t.Fatalf("verified %+v", got)
		}
	})
}
