package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hookd/hookd/internal/atproto/identity"
	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/render"
	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/internal/subscription"
	"github.com/hookd/hookd/internal/wire"
	"github.com/hookd/hookd/match"
)

// warningsAbout lists what is legal and probably wrong. It uses no network: names has what is known of the accounts.
// The filters may be as they were typed, so that a warning's field is that of the request.
func warningsAbout(spec *subscription.Spec, names map[string]identity.Name) []wire.Warning {
	warnings := []wire.Warning{}
	warn := func(field, message string) {
		if message != "" && len(warnings) < maxWarnings {
			warnings = append(warnings, wire.Warning{Field: field, Message: message})
		}
	}
	warn("format", formatWarning(spec))
	for i, f := range spec.Filters {
		check := func(field string, values []string, warning func(string) string) {
			for j, value := range values {
				if message := warning(strings.TrimSpace(value)); message != "" {
					warn(place{i, field, j}.String(), message)
				}
			}
		}
		check("collections", f.Collections, collectionWarning)
		check("keywords", f.Keywords, keywordWarning)
		check("subjects", f.Subjects, func(subject string) string { return subjectWarning(f, subject) })
	}
	for at, did := range accountsIn(spec.Filters) {
		if flaw := flawOfDID(did); flaw != "" {
			warn(at.String(), fmt.Sprintf("%s is no account's DID: %s", syntax.Quote(did), flaw))
		} else if names[did].NotFound {
			warn(at.String(), fmt.Sprintf("the directory does not know %s; check the DID, or give the account's handle", syntax.Quote(did)))
		}
	}
	return warnings
}

func formatWarning(spec *subscription.Spec) string {
	format, service := render.Format(cmp.Or(spec.Format, string(render.Events))), render.Detect(spec.URL)
	if service == render.Events || format == service || format == render.Custom {
		return ""
	}
	return fmt.Sprintf("the URL is a %s webhook, which will refuse the format %s; set the format to %[1]s", service, format)
}

var knownCollections = []string{
	"app.bsky.feed.post", "app.bsky.feed.like", "app.bsky.feed.repost", "app.bsky.feed.generator", "app.bsky.feed.postgate",
	"app.bsky.feed.threadgate", "app.bsky.graph.follow", "app.bsky.graph.block", "app.bsky.graph.list", "app.bsky.graph.listitem",
	"app.bsky.graph.listblock", "app.bsky.graph.starterpack", "app.bsky.graph.verification", "app.bsky.actor.profile",
	"app.bsky.actor.status", "app.bsky.labeler.service", "app.bsky.notification.declaration", "chat.bsky.actor.declaration",
	"com.atproto.lexicon.schema", "com.whtwnd.blog.entry", "site.standard.document", "site.standard.publication", "xyz.statusphere.status",
}

// knownValues has the known collections, and then each prefix of theirs, such as app.bsky.feed.*.
var knownValues = func() []string {
	values := slices.Clone(knownCollections)
	for _, collection := range knownCollections {
		for i, c := range collection {
			if prefix := collection[:i] + ".*"; c == '.' && strings.Count(prefix, ".") > 1 && !slices.Contains(values, prefix) {
				values = append(values, prefix)
			}
		}
	}
	return values
}()

func collectionWarning(typed string) string {
	last := strings.LastIndexByte(typed, '.')
	if last < 0 {
		return ""
	}
	collection, name := strings.ToLower(typed[:last])+typed[last:], typed[last:]
	if slices.Contains(knownValues, collection) {
		return ""
	}
	for _, isMeant := range []func(known string) bool{
		func(known string) bool { return known == collection+".*" || known+".*" == collection },
		func(known string) bool { return withinOneSlip(strings.ToLower(collection), known) },
		func(known string) bool { // such as app.bsky.feed.follow
			return name != ".*" && strings.HasPrefix(collection, "app.bsky.") && strings.HasPrefix(known, "app.bsky.") && strings.HasSuffix(known, name)
		},
	} {
		if i := slices.IndexFunc(knownValues, isMeant); i >= 0 {
			return fmt.Sprintf("%s is not a collection that hookd knows; did you mean %s?", syntax.Quote(typed), knownValues[i])
		}
	}
	return ""
}

// withinOneSlip reports whether a and b differ at most by one letter that is added, dropped, changed or swapped with the next.
func withinOneSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}

func keywordWarning(keyword string) string {
	const quotes = "\"'`“”„‘’«»"
	bare := strings.Trim(keyword, quotes)
	switch {
	case bare != "" && !strings.HasPrefix(keyword, bare) && !strings.HasSuffix(keyword, bare):
		return fmt.Sprintf("the quotes are part of the keyword, so only a text that has them matches; a phrase needs none: %s", syntax.Clean(bare, maxMessageBytes))
	case strings.HasSuffix(keyword, "*") && !strings.HasPrefix(keyword, "*"):
		return "* is not a wildcard, so only a text that has it matches; give each form of the word as a keyword"
	case strings.Contains(keyword, " OR "):
		return "OR is part of the phrase; give each choice as a keyword, and any of them matches"
	}
	return ""
}

// subjectWarning leaves alone a filter that asks for the records which do point at lists, such as their items.
func subjectWarning(f match.Filter, subject string) string {
	u, _ := syntax.Subject(subject)
	if u.Collection != sets.ListCollection && u.Collection != sets.StarterPackCollection ||
		slices.Contains(f.Collections, sets.ListItemCollection) || slices.Contains(f.Collections, "app.bsky.graph.listblock") {
		return ""
	}
	return "this matches records that point at the list itself; for what its members write use didsIn, and for what points at them use subjectsIn"
}
