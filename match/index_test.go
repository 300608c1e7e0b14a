package match

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

// There are few values, so that filters match events often.
var (
	someAccounts    = []string{alice, bob, bot}
	someCollections = []string{posts, likes, follows, "app.bsky.feedback.post", "com.example.note"}
	somePatterns    = append([]string{"app.*", "app.bsky.feed.*", "com.example.*"}, someCollections...)
	someSubjects    = []string{alice, bob, bot, botPost, "at://" + bob + "/" + posts + "/2"}
	someWords       = []string{"new", "New", "york", "yorker", "cat", "#cat", "#dog"}
	someKeywords    = []string{"new york", "NEW", "york", "new new york", "cat", "#cat", "#dog"}
	someHosts       = []string{"example.com", "www.example.com", "news.example.com", "badexample.com", "example.com.test"}
	someLangs       = []string{"en", "EN-us", "enm", "de-EN"}
	someLabels      = []string{"spam", "art"}
	someLabelers    = []string{labeler, bot}
)

type generator struct{ *rand.Rand }

func (g generator) one(values ...string) string { return values[g.IntN(len(values))] }

func (g generator) some(values []string, most int) []string {
	picked := []string{}
	for range g.IntN(most + 1) {
		picked = append(picked, g.one(values...))
	}
	return picked
}

// field returns some of the values once in odds calls, and otherwise nil.
func (g generator) field(odds int, values ...string) []string {
	if g.IntN(odds) > 0 {
		return nil
	}
	return append(g.some(values, 2), g.one(values...))
}

// filters generates filters, discarding those that Compile refuses.
func (g generator) filters() (filters []Filter) {
	for count := 1 + g.IntN(3); len(filters) < count; {
		f := Filter{
			DIDs: g.field(3, someAccounts...), Collections: g.field(3, somePatterns...),
			Operations: g.field(4, operationNames[:]...), Kinds: g.field(4, kindNames[:]...),
			Subjects: g.field(4, someSubjects...), Keywords: g.field(4, someKeywords...),
			Labels: g.field(4, "spam", "art", "*"), Labelers: g.field(3, labeler, bot, "self"),
			DIDsIn: g.field(4, someSets...), DIDsNotIn: g.field(8, someSets...), SubjectsIn: g.field(6, someSets...),
			Domains: g.field(8, someHosts...), Langs: g.field(10, someLangs...), Embeds: g.field(10, embedNames[:]...),
		}
		if f.Keywords != nil {
			f.KeywordFields = g.field(2, keywordFieldNames[:]...)
		}
		if g.IntN(6) == 0 {
			f.Where = g.one(slices.Sorted(maps.Keys(plainWheres))...)
		}
		if _, err := Compile([]Filter{f}); err == nil {
			filters = append(filters, f)
		}
	}
	return filters
}

func (g generator) fact() fact {
	f := fact{kind: g.one("commit", g.one(kindNames[:]...), g.one("commit", "label")), did: g.one(someAccounts...), proof: g.one("complete", "signed")}
	switch f.kind {
	case "member":
		f.set, f.active = g.one(someSets...), g.IntN(2) == 0
	case "label":
		f.collection, f.src, f.value = g.one("", posts, likes), g.one(someLabelers...), g.one(someLabels...)
	case "commit":
		f.collection, f.operation = g.one(someCollections...), g.one(operationNames[:]...)
		if f.hasRecord = f.operation != "delete" && g.IntN(10) > 0; f.hasRecord {
			f.words, f.tags, f.links = g.some(someWords, 5), g.some([]string{"cat", "Dog"}, 1), g.some(someSubjects, 3)
			f.selfLabels, f.reply = g.some(someLabels, 2), g.IntN(2) == 0
			g.addPostParts(&f)
		}
	}
	return f
}

func (g generator) addPostParts(f *fact) {
	text := func() string { return strings.Join(g.some(someWords, 3), " ") }
	f.facetHosts, f.langs, f.notes, f.quote = g.some(someHosts, 2), g.some(someLangs, 2), []string{text(), text()}, g.IntN(3) == 0
	switch f.media = g.one("", "images", "gallery", "video", "external"); f.media {
	case "images", "gallery":
		f.mediaTexts = []string{text(), text()}
	case "video":
		f.mediaTexts = []string{text()}
	case "external":
		f.mediaTexts, f.cardHost = []string{text(), text()}, g.one(someHosts...)
	}
}

func (f fact) embed() object {
	media := object{"$type": "app.bsky.embed." + f.media}
	switch f.media {
	case "images":
		media["images"] = []object{{"alt": f.mediaTexts[0]}, {"alt": f.mediaTexts[1]}}
	case "gallery":
		media["items"] = []object{{"alt": f.mediaTexts[0]}, {"alt": f.mediaTexts[1]}}
	case "video":
		media["alt"] = f.mediaTexts[0]
	case "external":
		media["external"] = object{"uri": "https://" + f.cardHost, "title": f.mediaTexts[0], "description": f.mediaTexts[1]}
	}
	switch {
	case f.quote && f.media == "":
		return object{"$type": "app.bsky.embed.record"}
	case f.quote:
		return object{"$type": "app.bsky.embed.recordWithMedia", "media": media}
	}
	return media
}

// sets has accounts that are about to join, and a set that is loading, only if unsettled.
func (g generator) sets(unsettled bool) plainSets {
	p := plainSets{members: map[string][]string{}, soon: map[string][]string{}}
	for _, did := range someAccounts {
		if p.members[did] = g.some(someSets, 2); unsettled {
			p.soon[did], p.loading = g.some(someSets, 1), g.some(someSets, 1)
		}
	}
	return p
}

func (f fact) event() *Event {
	e := marker(f.kind, f.did)
	switch {
	case f.kind == "label":
		e = label(f.src, f.did, f.collection, f.value)
	case f.hasRecord:
		values := []object{}
		for _, value := range f.selfLabels {
			values = append(values, object{"val": value})
		}
		facets := []object{}
		for _, host := range f.facetHosts {
			facets = append(facets, object{"features": []object{{"uri": "https://" + host + "/example.com"}}})
		}
		record := object{
			"text": strings.Join(f.words, " "), "tags": f.tags, "other": object{"links": f.links, "notes": f.notes},
			"labels": object{"values": values}, "embed": f.embed(), "facets": facets, "langs": f.langs,
		}
		if f.reply {
			record["reply"] = object{}
		}
		e = commit(f.did, f.operation, f.collection, string(must(json.Marshal(record))))
	case f.kind == "commit":
		e = commit(f.did, f.operation, f.collection, "")
	}
	e.Proof, e.Set, e.Active = f.proof, setID(f.set), f.active
	return e
}

// Subscriptions come, change and go, and after each step the index must answer as the plain matcher does.
func TestIndexAgreesWithAPlainMatcher(t *testing.T) {
	hitsByKind := map[string]int{}
	for seed := range uint64(40) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		sets := new(plainSets)
		x := Index{Members: sets}
		stored, room := map[uint64][]Filter{}, 1+seed%10*3 // with few, a missed one is not masked by others
		for range 60 {
			if id := g.Uint64N(room); g.IntN(4) == 0 {
				delete(stored, id)
				x.Delete(id)
			} else {
				stored[id] = g.filters()
				x.Put(id, compile(stored[id]...).WithMembers(sets, setID))
			}
			for range 10 {
				f := g.fact()
				*sets, f.sets = g.sets(g.IntN(3) == 0), sets
				hits, err := compareWithPlain(&x, stored, f)
				if err != nil {
					t.Fatalf("seed %d, %+v: %v\nfilters: %s", seed, f, err, must(json.Marshal(stored)))
				}
				hitsByKind[f.kind] += hits
			}
		}
		for id := range stored {
			x.Delete(id)
		}
		if left := keysIn(reflect.ValueOf(&x.tables).Elem()); left > 0 || x.HasContent() || x.didsInRules != 0 {
			t.Fatalf("seed %d: an emptied index holds %d keys, and HasContent is %v", seed, left, x.HasContent())
		}
	}
	for _, kind := range kindNames {
		if hitsByKind[kind] < 300 {
			t.Errorf("only %d hits on %s events, which shows too little", hitsByKind[kind], kind)
		}
	}
}

func compareWithPlain(x *Index, stored map[uint64][]Filter, f fact) (hits int, err error) {
	e := f.event()
	var got, want []string
	var naming []uint64
	var mayBeNamed, wholeChain bool
	ready := those(f.sets.members[f.did], func(set string) bool { return !slices.Contains(f.sets.loading, set) })
	possible := slices.Concat(f.sets.members[f.did], f.sets.soon[f.did])
	vague := len(f.sets.soon) > 0 // whether an event may rightly be verified in vain
	for _, hit := range x.Match(e, nil) {
		got = append(got, fmt.Sprint(hit.ID, strings.ToLower(fmt.Sprint(hit.Matched))))
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if matched, ok := plainMatch(stored[id], f); ok {
			want = append(want, fmt.Sprint(id, strings.ToLower(fmt.Sprint(matched))))
		}
		if slices.ContainsFunc(stored[id], func(filter Filter) bool { return plainNames(filter, f.did, ready) }) {
			naming = append(naming, id)
		}
		for _, filter := range stored[id] {
			names := plainNames(filter, f.did, possible)
			mayBeNamed, wholeChain = mayBeNamed || names, wholeChain || names && filter.DIDsIn != nil && f.kind == "commit"
			vague = vague || filter.DIDsNotIn != nil || strings.Contains(filter.Where, "event.proof")
		}
	}
	switch wanted := worthVerifying(x, e); {
	case !slices.Equal(got, want):
		return 0, fmt.Errorf("got hits %v, want %v", got, want)
	case !wanted && len(want) > 0:
		return 0, fmt.Errorf("not worth verifying, though it has hits %v", want)
	case wholeChain && x.Wants(e.DID, e.Collection, e.Operation) != Yes:
		return 0, errors.New("a member's commit is not wanted")
	case x.MayBeNamed(e.DID) != mayBeNamed:
		return 0, fmt.Errorf("MayBeNamed is not %v", mayBeNamed)
	case wanted && len(want) == 0 && !vague && !wholeChain:
		return 0, fmt.Errorf("an honest %s is verified in vain", f.kind)
	case !slices.Equal(x.Naming(e.DID), naming) || x.Named(e.DID) != (naming != nil):
		return 0, fmt.Errorf("named by %v, want %v", x.Naming(e.DID), naming)
	}
	return len(want), nil
}

func keysIn(v reflect.Value) (n int) {
	if v.Type() == reflect.TypeFor[bloomFilter]() {
		return 0 // its bits are not keys
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			n += keysIn(field)
		}
	case reflect.Array:
		for _, element := range v.Seq2() {
			n += keysIn(element)
		}
	case reflect.Int32:
		n = int(max(v.Int(), -v.Int()))
	default:
		n = v.Len()
	}
	return n
}

func TestOthersChangesNeverHideASubscription(t *testing.T) {
	var x Index
	s, e := compile(parse(`{"subjects": ["BOT"], "where": "has(record.text)"}, {"keywords": ["new york"]}`)...), post(alice, `{"text": "new york", "a": "BOT"}`)
	x.Put(0, s)
	var group sync.WaitGroup
	for id := range uint64(4) {
		group.Go(func() {
			for range 200 {
				x.Put(1+id, s)
				x.Put(0, s)
				if hits := x.Match(e, nil); !worthVerifying(&x, e) || len(hits) < 2 || hits[0].ID != 0 || len(hits[0].Matched) != 2 {
					t.Errorf("got %+v", hits)
				}
				x.Delete(1 + id)
			}
		})
	}
	group.Wait()
}
