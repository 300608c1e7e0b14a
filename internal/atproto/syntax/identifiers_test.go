package syntax

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// The grammars again, written the slow and obvious way.
const dnsLabel = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?`

var grammars = map[string]struct {
	valid   func([]byte) bool
	pattern *regexp.Regexp
	also    func(string) bool
}{
	"DID": {IsDID[[]byte], regexp.MustCompile(`^did:[a-z]+:[\w.:%-]*[\w.-]$`), func(s string) bool { return len(s) <= 2048 }},
	"handle": {IsHandle[[]byte], regexp.MustCompile(`^(` + dnsLabel + `\.)+` + dnsLabel + `$`), func(s string) bool {
		return len(s) <= 253 && s[strings.LastIndexByte(s, '.')+1] > '9'
	}},
	"NSID": {IsNSID[[]byte], regexp.MustCompile(`^(` + dnsLabel + `\.){2,}[a-zA-Z][a-zA-Z0-9]{0,62}$`), func(s string) bool {
		return len(s) <= 317 && s[0] > '9'
	}},
	"record key": {IsRecordKey[[]byte], regexp.MustCompile(`^[\w.:~-]{1,512}$`), func(s string) bool { return s != "." && s != ".." }},
	"TID":        {IsTID[[]byte], regexp.MustCompile(`^[2-7a-j][2-7a-z]{12}$`), func(string) bool { return true }},
	"datetime": {IsDatetime[[]byte], regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`), func(s string) bool {
		t, err := time.Parse(time.RFC3339, s)
		return err == nil && len(s) <= 64 && t.UTC().Year() >= 0 && !strings.HasSuffix(s, "-00:00")
	}},
}

func FuzzIdentifiers(f *testing.F) {
	segment := strings.Repeat("a", 63) + "."
	for _, seed := range []string{
		"", ".", "..", "did:a:b", "did:a:", "did::b", "did:web:a%3A1", "a.b", "a.1", "a-.b", "1.a.b", "a.b.c-d", "a.b.cD1", "~:_",
		"3kabcdefghijk", "kkabcdefghijk", "2024-02-29T23:59:59.5+01:00", "2023-02-29T00:00:00Z", "2023-01-01T24:00:00Z",
	} {
		f.Add(seed)
	}
	for extra := range 2 { // at each limit, and one past it
		a := func(n int) string { return strings.Repeat("a", n+extra) }
		for _, seed := range []string{"did:a:" + a(2042), a(512), a(63) + ".b.c", strings.Repeat(segment, 3) + a(61), strings.Repeat(segment, 4) + a(61)} {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, s string) {
		for name, g := range grammars {
			if got := g.valid([]byte(s)); got != (g.pattern.MatchString(s) && g.also(s)) {
				t.Errorf("%q as a %s: got %v", s, name, got)
			}
		}
	})
}

func TestChecksDoNotAllocate(t *testing.T) {
	for name, value := range map[string]string{
		"DID": "did:plc:abc", "handle": "a.example", "NSID": "a.b.c", "record key": "a", "TID": "3kabcdefghijk", "datetime": "2026-01-02T03:04:05+01:00",
	} {
		b, ok := []byte(value), false
		if n := testing.AllocsPerRun(10, func() { ok = grammars[name].valid(b) }); n > 0 || !ok {
			t.Errorf("%s: got %v in %v allocations", name, ok, n)
		}
	}
}

func TestTIDsHoldATime(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC)
	if got := TIDTime(TID(now, 1<<20-1)); !got.Equal(now) {
		t.Errorf("came back as %v", got)
	}
	if TID(now, 1023) >= TID(now.Add(time.Microsecond), 0) {
		t.Error("a later TID sorts first")
	}
	if got := TID(time.Time{}, 1); got != "2222222222223" {
		t.Errorf("before 1970: got %s", got)
	}
	if got := TIDTime("self"); !got.IsZero() {
		t.Errorf("not a TID: got %v", got)
	}
}
