package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/event"
	"github.com/hookd/hookd/internal/include"
)

// These limits are in bytes.
const (
	maxName        = 100
	maxLineExcerpt = 120 // of a record that a line is about
	maxExcerpt     = 300 // of a post that is answered or quoted
	maxJSON        = 700
	maxIndented    = 8 << 10 // Indenting can make JSON a hundred times as long.
	maxPageURL     = 300
)

// nouns are what people call the records of a collection.
var nouns = map[string]string{
	"app.bsky.feed.post": "post", "app.bsky.feed.generator": "feed", "app.bsky.graph.list": "list",
	"app.bsky.graph.starterpack": "starter pack", "app.bsky.actor.profile": "profile", "app.bsky.labeler.service": "labeler",
}

var gapCauses = map[string]string{
	event.GapExpired:    "they waited too long to be delivered",
	event.GapUpstream:   "the upstream could not resume where hookd had stopped",
	event.GapChain:      "the account's commits did not join up",
	event.GapDamaged:    "hookd's database was damaged",
	event.GapUnverified: "they could not be verified",
	event.GapLoading:    "a set of accounts was still loading",
	event.GapPurged:     "the queue was purged",
}

func isPosted(e gjson.Result) bool {
	kind := e.Get("kind").Str
	return kind == event.KindLabel || kind == event.KindGap || kind == event.KindCommit && e.Get("commit.operation").Str != event.Delete
}

// A describer makes an event's item. Records are not validated, so any field may be missing or have another type.
type describer struct {
	event           gjson.Result
	room            int // bytes for the main text; at 0, pictures and strangers' links are left out too
	picturesAsLinks bool

	record, context gjson.Result
}

func (d describer) item() item {
	d.record, d.context = d.event.Get("commit.record"), d.event.Get("context")
	switch d.event.Get("kind").Str {
	case event.KindGap:
		return d.gap()
	case event.KindLabel:
		return d.label()
	}
	action := func(icon, verb string, object ...span) item {
		return line(grey, slices.Concat([]span{text(icon + " ")}, d.author().spans(), []span{text(" " + verb + " ")}, object)...)
	}
	subject := d.record.Get("subject")
	uri := subject.Get("uri").Str
	switch collection := d.event.Get("commit.collection").Str; {
	case !d.record.IsObject():
	case collection == "app.bsky.feed.post":
		return d.post()
	case collection == "app.bsky.feed.like" && uri != "":
		return action("❤️", "liked", d.subject(uri)...)
	case collection == "app.bsky.feed.repost" && uri != "":
		return action("🔁", "reposted", d.subject(uri)...)
	case collection == "app.bsky.graph.follow" && syntax.IsDID(subject.Str):
		return action("➕", "followed", d.account(subject.Str).spans()...)
	case collection == "app.bsky.graph.block" && syntax.IsDID(subject.Str):
		return action("🚫", "blocked", d.account(subject.Str).spans()...)
	case collection == "app.bsky.graph.listitem" && syntax.IsDID(subject.Str):
		return action("📋", "added", slices.Concat(d.account(subject.Str).spans(), []span{text(" to ")}, d.subject(d.record.Get("list").Str))...)
	case collection == "app.bsky.actor.profile":
		return action("✏️", "updated", text("their profile"))
	}
	return d.otherRecord()
}

func (d describer) author() account { return d.account(d.event.Get("did").Str) }

// account describes a DID from whichever part of the context knows it.
func (d describer) account(did string) account {
	if did == d.event.Get("did").Str {
		return d.accountFrom(did, d.context.Get("author"))
	}
	return d.accountFrom(did, d.context.Get("accounts."+gjson.Escape(did)))
}

func (d describer) accountFrom(did string, author gjson.Result) account {
	a := account{name: oneLine(author.Get("displayName").Str, maxName), did: oneLine(did, maxName), profile: page(did)}
	if handle := author.Get("handle").Str; syntax.IsHandle(handle) && handle != syntax.InvalidHandle {
		a.handle = cut(handle, maxName)
	}
	if d.room > 0 && !d.picturesAsLinks {
		a.avatar = safeURL(author.Get("avatar").Str)
	}
	return a
}

func page(subject string) string {
	if url := include.WebURL(subject); len(url) <= maxPageURL {
		return url
	}
	return ""
}

// ref names a record, as in "a post by Ana", and returns the start of its text or name if the context has that.
func (d describer) ref(uri string, limit int) (name []span, excerpt string) {
	parsed, err := syntax.ParseURI(uri)
	if err != nil {
		return []span{text(cmp.Or(oneLine(uri, maxName), "something"))}, ""
	}
	if parsed.Collection == "" {
		return d.account(parsed.Authority).spans(), ""
	}
	found := d.context.Get("refs." + gjson.Escape(uri))
	noun, owner := cmp.Or(nouns[parsed.Collection], "record"), d.account(parsed.Authority)
	if author := found.Get("author"); author.Exists() {
		owner = d.accountFrom(parsed.Authority, author)
	}
	name = []span{link("a "+noun, page(uri))}
	if found.Exists() && found.Type == gjson.Null {
		name = []span{text("a " + noun + " that is gone")}
	}
	if owner.handle != "" && found.Raw != "null" {
		name = append(append(name, text(" by ")), owner.spans()...)
	}
	record := found.Get("record")
	return name, oneLine(cmp.Or(record.Get("text").Str, record.Get("name").Str, record.Get("displayName").Str), min(limit, d.room))
}

// subject is ref for use in a line.
func (d describer) subject(uri string) []span {
	name, excerpt := d.ref(uri, maxLineExcerpt)
	if excerpt == "" {
		return name
	}
	return append(name, text(": “"+excerpt+"”"))
}

func (d describer) label() item {
	label := d.event.Get("label")
	before, after := " put the label ", " on "
	if label.Get("neg").Bool() {
		before, after = " withdrew the label ", " from "
	}
	uri := label.Get("uri").Str
	if syntax.IsDID(uri) {
		uri = "at://" + uri
	}
	value := bold(cmp.Or(oneLine(label.Get("val").Str, maxName), ellipsis))
	return line(grey, slices.Concat([]span{text("🏷️ ")}, d.account(label.Get("src").Str).spans(), []span{text(before), value, text(after)}, d.subject(uri))...)
}

func (d describer) gap() item {
	const layout = "2 Jan 2006 15:04:05"
	gap := d.event.Get("gap")
	what, verb := "Events", " may be missing"
	switch dropped := gap.Get("dropped").Int(); {
	case dropped == 1:
		what, verb = "1 event", " is missing"
	case dropped > 1:
		what, verb = humanize.Comma(dropped)+" events", " are missing"
	}
	spans := []span{text("⚠️ " + what)}
	if d.event.Get("did").Exists() {
		spans = append(append(spans, text(" of ")), d.author().spans()...)
	}
	switch from, to := timeOf(gap.Get("from")), timeOf(gap.Get("to")); {
	case to.IsZero():
	case from.IsZero():
		verb += " before " + to.Format(layout) + " UTC"
	default:
		verb += " between " + from.Format(layout) + " and " + to.Format(layout) + " UTC"
	}
	reason := gap.Get("reason").Str
	return line(amber, append(spans, text(verb+": "+cmp.Or(gapCauses[reason], oneLine(reason, maxName))+"."))...)
}

// timeOf returns zero for a time that is invalid, or that a chat service could not show.
func timeOf(value gjson.Result) time.Time {
	t, err := time.Parse(time.RFC3339Nano, value.Str)
	if t = t.UTC(); err != nil || t.Year() < 2000 || t.Year() > 2200 {
		return time.Time{}
	}
	return t
}

// card starts an item that has an author. Its time is when the record says it was written, unless that is in the future.
func (d describer) card() item {
	it := item{author: new(d.author()), url: page(d.event.Get("commit.uri").Str), time: timeOf(d.event.Get("time")), color: blue}
	if written := timeOf(d.record.Get("createdAt")); !written.IsZero() && written.Before(it.time) {
		it.time = written
	}
	return it
}

func (d describer) otherRecord() item {
	it, collection := d.card(), cmp.Or(oneLine(d.event.Get("commit.collection").Str, 2*maxName), "record")
	verb := "created"
	if d.event.Get("commit.operation").Str == event.Update {
		verb = "updated"
	}
	it.color, it.summary = grey, it.author.title()+" "+verb+" a record in "+collection
	it.add(styleText, bold(collection), text(" · "+verb))
	if !d.record.IsObject() {
		it.add(styleText, text("The record could not be read."))
		return it
	}
	shown := d.record.Raw
	if indented := new(bytes.Buffer); len(shown) <= maxIndented && json.Indent(indented, []byte(shown), "", "  ") == nil {
		shown = indented.String()
	}
	// JSON has another spelling for a backquote, which could otherwise end the block of code.
	it.add(styleCode, text(strings.ReplaceAll(clean(cut(shown, min(maxJSON, d.room))), "`", `\u0060`)))
	return it
}
