package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// checkPossible refuses a filter with a part that no event can satisfy, since its author would
// otherwise wait for ever without learning why.
func (r *rule) checkPossible() error {
	f := &r.given
	commits, labels := r.kinds&kindCommit != 0, r.kinds&kindLabel != 0
	records := commits && !slices.Equal(f.Operations, []string{operationNames[opDelete]})
	commitField := r.commitField()
	switch {
	case r.kinds&kindMember != 0 && f.DIDsIn == nil:
		return errors.New(`.kinds: the kind "member" tells who joins or leaves a set in didsIn, and this filter has no didsIn`)
	case f.DIDsIn != nil && !slices.ContainsFunc(f.DIDsIn, func(set string) bool { return !slices.Contains(f.DIDsNotIn, set) }):
		return errors.New(".didsNotIn: it has every set that didsIn has, so no account can match")
	case f.KeywordFields != nil && f.Keywords == nil:
		return errors.New(".keywordFields: this says where to look for keywords, and the filter has none; add keywords")
	case f.Labels != nil && f.Labelers == nil:
		return errors.New(`.labelers: labels need a labeler; name one, or "self" for the labels that authors put on their own records`)
	case labels && f.Labelers == nil:
		return errors.New(`.labelers: the kind "label" needs a labeler`)
	case labels && len(r.labelers) == 0:
		return errors.New(`.kinds: self-labels arrive in commits, not as the kind "label"; leave kinds out, or name another labeler`)
	case !labels && len(r.labelers) > 0:
		return errors.New(`.kinds: a labeler's events are of the kind "label"; add it, or leave kinds out`)
	case !commits && r.self:
		return errors.New(`.kinds: self-labels arrive in commits; add "commit", or leave kinds out`)
	case commits && f.Labels != nil && !r.self:
		return errors.New(`.kinds: a commit matches labels only through the labeler "self"; use one filter for commits and another for labels`)
	case labels && commitField != "":
		return fmt.Errorf(".%s: a label event can never match this, which describes a commit; give labels a filter of their own, with dids and collections for what was labelled", commitField)
	case !commits && commitField != "":
		return fmt.Errorf(`.%s: only a commit can match this; add "commit" to kinds, or leave kinds out`, commitField)
	case !commits && !labels && r.collections != nil:
		return errors.New(`.collections: identity, account and sync events have no collection; add "commit" to kinds, or leave collections out`)
	case !records && r.byContent():
		return errors.New(`.operations: a delete has no record to look at; add "create", and the deletes of the records that matched will follow`)
	case len(r.dids) == 1 && r.subjects != nil && !slices.ContainsFunc(r.subjects, func(s string) bool { return subjectOwner(s) != r.dids[0] }):
		return errors.New(".subjects: a subject's own records never match, and dids allows no others; use two filters to get both what an account writes and what points at it")
	}
	return nil
}

// commitField names a field that only a commit can satisfy, if there is one.
func (r *rule) commitField() string {
	switch {
	case r.given.Operations != nil:
		return "operations"
	case r.searchField() != "":
		return r.searchField()
	case r.where != nil && (r.where.needsRecord() || r.where.readsRecord && r.kinds&kindCommit == 0):
		return "where"
	}
	return ""
}

func subjectOwner(subject string) string {
	owner, _, _ := strings.Cut(strings.TrimPrefix(subject, "at://"), "/")
	return owner
}
