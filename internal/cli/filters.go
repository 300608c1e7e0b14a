package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/hookd/hookd/match"
)

func filterFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("did", "events of this `ACCOUNT`: a handle, DID or profile URL"),
		listFlag("did-in", "events of the members of this `SET`: a list's or starter pack's URL, follows:ACCOUNT, blocks:ACCOUNT, label:VALUE@LABELER, collection:NSID or set:NAME"),
		listFlag("did-not-in", "leave out events of the members of this `SET`"),
		listFlag("collection", "records of this `NSID`, or prefix.*"),
		listFlag("operation", "only this `OPERATION`: create, update or delete"),
		listFlag("kind", "only this `KIND`: commit, identity, account, sync, label or member"),
		listFlag("subject", "records that point at this `ACCOUNT` or at:// URI, such as mentions, likes and follows"),
		listFlag("subject-in", "records that point at a member of this `SET`"),
		listFlag("keyword", "records whose text has this `WORD`, phrase or #tag"),
		listFlag("keyword-field", "look for keywords in this `FIELD`: text (the default), alt, card or any"),
		listFlag("domain", "records that link to this `HOST`, or one below it"),
		listFlag("lang", "records in this `LANGUAGE`, such as en or pt-BR"),
		listFlag("embed", "posts with this `EMBED`: image, video, link or quote"),
		listFlag("label", "labels with this `VALUE`; * is any"),
		&cli.StringSliceFlag{Name: "label-from", Aliases: []string{"labeler"}, Usage: "labels that this `LABELER` made, or self (default: the server's --default-labeler)"},
		listFlag("where", "events for which this CEL `EXPRESSION` is true"),
		listFlag("filter", "also what this other filter matches: `JSON` for one or a list, or @FILE"),
	}
}

// readFilters makes one filter of the filter flags, and adds those of --filter. It returns nil if there are none.
func readFilters(r *flagReader) (filters []json.RawMessage) {
	// An empty value is most often an unset shell variable. It is refused, because ignoring it would match everything.
	values := func(name string, given []string) []string {
		if !r.cmd.IsSet(name) {
			return nil
		}
		if len(given) == 0 {
			r.addProblem(name, errEmpty)
		}
		return given
	}
	split := func(name string) []string { return values(name, splitList(r.cmd, name)) }
	// A set may have a space in it, as in "follows: alice.example".
	sets := func(name string) (given []string) {
		for set := range strings.SplitSeq(strings.Join(r.cmd.StringSlice(name), ","), ",") {
			if set = strings.TrimSpace(set); set != "" {
				given = append(given, set)
			}
		}
		return values(name, given)
	}
	f := match.Filter{
		DIDs: split("did"), Collections: split("collection"), Operations: split("operation"), Kinds: split("kind"),
		DIDsIn: sets("did-in"), DIDsNotIn: sets("did-not-in"), SubjectsIn: sets("subject-in"),
		Subjects: split("subject"), Labels: split("label"), Labelers: split("label-from"),
		Keywords: values("keyword", r.cmd.StringSlice("keyword")), KeywordFields: split("keyword-field"),
		Domains: split("domain"), Langs: split("lang"), Embeds: split("embed"), Where: readWhere(r),
	}
	if !reflect.ValueOf(f).IsZero() {
		encoded, _ := json.Marshal(f) // Encoding strings cannot fail.
		filters = append(filters, encoded)
	}
	for _, typed := range r.cmd.StringSlice("filter") {
		more, err := parseFilters(typed)
		if err != nil {
			r.addProblem("filter", err)
		}
		filters = append(filters, more...)
	}
	return filters
}

// readWhere refuses a second expression, which could be meant as either "and" or "or".
func readWhere(r *flagReader) string {
	given := r.cmd.StringSlice("where")
	switch {
	case len(given) == 0:
		return ""
	case len(given) > 1:
		r.addProblem("where", errors.New("give it once, and join expressions with && or ||"))
	case strings.TrimSpace(given[0]) == "":
		r.addProblem("where", errEmpty)
	}
	return given[0]
}

func requireFilters(r *flagReader, filters []json.RawMessage) {
	if filters == nil && r.problems == nil {
		r.problems = append(r.problems, "say what to match, such as --did alice.example, --subject bot.example, or --kind commit for every record")
	}
}

// parseFilters reads one filter or a list, as JSON or from @FILE. It leaves checking their fields to the server.
func parseFilters(typed string) (filters []json.RawMessage, err error) {
	if typed, err = textOrFile(typed); err != nil {
		return nil, err
	}
	if strings.HasPrefix(typed, "{") {
		filters = make([]json.RawMessage, 1)
		err = json.Unmarshal([]byte(typed), &filters[0])
	} else if strings.HasPrefix(typed, "[") {
		err = json.Unmarshal([]byte(typed), &filters)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if len(filters) == 0 {
		return nil, errors.New(`give JSON such as '{"subjects": ["bot.example"]}', a list of those, or @FILE`)
	}
	return filters, nil
}
