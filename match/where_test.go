package match

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhere(t *testing.T) {
	e := post(alice, `{"text": "Hello", "langs": ["en"], "n": 9007199254740993, "f": 1.5, "none": null,
		"createdAt": "2026-01-02T03:04:05Z", "raw": {"$bytes": "AQ"},
		"embed": {"media": {"images": [{"alt": "", "image": {"ref": {"a": {"b": [{"c": 1}]}}}}]}}}`)
	type outcome struct {
		matches bool
		errors  uint64
	}
	yes, no, failed := outcome{true, 0}, outcome{}, outcome{false, 1}
	for where, want := range map[string]outcome{
		`!has(record.reply) && "en" in record.langs`:                   yes,
		`"ja" in record.langs`:                                         no,
		`record.n == 9007199254740993 && record.n != 9007199254740992`: yes,
		`record.n % 2 == 1 && record.f > 1 && record.none == null`:     yes,
		`record.raw["$bytes"] == "AQ"`:                                 yes,
		`record.text.matches("(?i)^hel") && size(record.text) == 5`:    yes,
		`record.?reply.parent.uri.orValue("") == ""`:                   yes,
		`record.embed.media.images.exists(i, i.alt == "")`:             yes,
		`"embed" in record && record.embed == record.embed`:            yes,
		`record.langs.map(l, l + "!").filter(l, l != "") == ["en!"]`:   yes,
		`{"en": true}[record.langs[0]]`:                                yes,
		`timestamp(record.createdAt) == timestamp(event.time)`:         yes,
		`event.kind == "commit" && event.did == "ALICE" && event.live`: yes,
		`event.commit.uri == "at://ALICE/POSTS/" + event.commit.rkey`:  yes,
		`event.commit.cid.startsWith("bafyrei") && !has(event.label)`:  yes,
		`event.commit.record.text == "Hello"`:                          yes,
		`event.proof == "complete"`:                                    yes,
		`event.proof == "none" && record.absent`:                       no,
		`record.absent == 1 || true`:                                   yes,
		`record.absent == 1`:                                           failed,
		`record.text`:                                                  failed,
		`record.text > 1`:                                              failed,
		`record.n.matches("1")`:                                        failed,
		`event.label.val == "spam"`:                                    failed,
	} {
		s := compile(Filter{Where: names.Replace(where)})
		if _, ok := ask(t, s, e); (outcome{ok, s.WhereErrors()}) != want {
			t.Errorf("%s: got %v and %d errors, want %+v", where, ok, s.WhereErrors(), want)
		}
	}
}

func TestWhereOnEventsWithoutARecord(t *testing.T) {
	renamed, suspended := marker("identity", alice), marker("account", alice)
	renamed.Handle, suspended.Status = "alice.example", "suspended"
	deletion := commit(alice, "delete", posts, "")
	for _, tc := range []struct {
		filter string
		e      *Event
		want   bool
	}{
		{`{"where": "!has(record.reply)"}`, deletion, false},
		{`{"where": "event.live && !has(record.reply)"}`, deletion, false},
		{`{"where": "event.live && has(event.commit.record) && event.commit.record.a"}`, deletion, false},
		{`{"where": "event.commit.operation == 'delete' || record.a"}`, deletion, true},
		{`{"kinds": ["identity"], "where": "event.identity.handle.endsWith('.example')"}`, renamed, true},
		{`{"kinds": ["identity"], "where": "event.identity.handle == 'bob.example'"}`, renamed, false},
		{`{"kinds": ["account"], "where": "!event.account.active && event.account.status == 'suspended'"}`, suspended, true},
		{`{"kinds": ["commit", "account"], "where": "has(record.text)"}`, suspended, true},
		{`{"kinds": ["commit", "account"], "where": "event.proof == 'none' && has(record.text)"}`, suspended, true},
		{`{"labelers": ["LABELER"], "where": "!event.label.neg && !has(event.label.exp)"}`, label(labeler, bob, "", "spam"), true},
		{`{"labelers": ["LABELER"], "where": "event.label.val.startsWith('!')"}`, label(labeler, bob, "", "spam"), false},
	} {
		s := compile(parse(tc.filter)...)
		if _, got := ask(t, s, tc.e); got != tc.want || s.WhereErrors() > 0 {
			t.Errorf("%s on %s: got %v and %d errors", tc.filter, tc.e.Kind, got, s.WhereErrors())
		}
	}
}

func TestEachFailingEventIsCountedOnce(t *testing.T) {
	failing, sound := compile(parse(`{"where": "record.a"}, {"where": "record.b"}`)...), compile(Filter{Where: "has(record.a)"})
	var x Index
	x.Put(1, failing)
	x.Put(2, sound)
	for i := range 1000 {
		e := post(alice, fmt.Sprintf(`{"n": %d}`, i))
		if x.WantsRecord(e) || i%2 == 0 && len(x.Match(e, nil)) > 0 {
			t.Fatal("an error matched")
		}
	}
	if failing.WhereErrors() != 1000 || sound.WhereErrors() != 0 {
		t.Errorf("counted %d and %d", failing.WhereErrors(), sound.WhereErrors())
	}
}

// Each of these is true, and would take seconds or years to show it.
func TestCostlyExpressionsAreStopped(t *testing.T) {
	ones := func(n int) string { return "[" + strings.Repeat("1,", n) + "1]" }
	e := post(alice, `{"n": 1, "text": "`+strings.Repeat("é", 250_000)+`", "few": `+ones(500)+`, "deep": [`+ones(5000)+`]}`)
	grow := func(step string) string { return strings.Repeat(".map(a, dyn("+step+"))", 20) }
	for _, where := range []string{
		`record.few.all(i, record.few.all(j, record.few.all(k, true)))`,
		`record.few.all(i, size(record.text) > 0)`,
		`record.few.all(i, record.text + record.text != "")`,
		`record.few.all(i, int(record.text) > 0 || true)`,
		`record.few.all(i, record.deep == record.deep)`,
		`record.few.all(i, !(2 in record.deep[0]))`,
		`record.few.all(i, timestamp(0).getHours("No/Where") > 0 || true)`,
		`!record.text.matches("(.?){200}x")`,
		`[record.text]` + grow("a + a") + `.size() > 0`,
		`[record.deep]` + grow("a + a + a") + `.all(a, a == a)`,
		`[record.n]` + grow("[a, a, a, a, a]") + `.all(a, a == a)`,
		`[record.n]` + grow("{1: a, 2: a, 3: a}") + `.all(a, a in [a])`,
		`[record.n]` + grow("optional.of([a, a, a, a])") + `.all(a, [?dyn([a])] == [] || true)`,
	} {
		s := compile(Filter{Where: where})
		var ok bool
		bytes := allocated(func() { _, ok = s.Match(e) })
		if ok || s.WhereErrors() != 1 || bytes > 32<<20 {
			t.Errorf("%.70s: got %v and %d errors, in %d bytes", where, ok, s.WhereErrors(), bytes)
		}
	}
}

func TestLargeRecords(t *testing.T) {
	long := post(alice, `{"text": "`+strings.Repeat("a", 900_000)+`"}`)
	manyValues := post(alice, `{"text": "a", "list": [`+strings.Repeat("{},", maxWhereValues)+`1]}`)
	for _, where := range []string{`record.text.contains("a")`, `event.commit.record.text.startsWith("a")`} {
		s := compile(Filter{Where: where})
		if _, ok := ask(t, s, long); !ok {
			t.Errorf("%s does not match a long text", where)
		}
		if _, ok := ask(t, s, manyValues); ok || s.WhereErrors() != 1 {
			t.Errorf("%s on too many values: got %v and %d errors", where, ok, s.WhereErrors())
		}
	}
}
