package match

import (
	"bytes"
	"slices"
)

// Event is what filters look at. Its slices are only read, and not kept after a call.
type Event struct {
	Kind      string // commit, identity, account, sync, label or member
	Operation string // create, update or delete, for a commit

	// For a label, DID and Collection describe what was labelled.
	DID, Collection, RKey, Rev []byte

	CID    []byte // binary
	Time   []byte
	Record []byte // DAG-CBOR; nil if absent
	Live   bool
	Proof  string

	Active bool   // account; for member, whether the account joined or left
	Status string // account
	Handle string // identity
	Label  *Label
	Set    uint32 // member: the id of the set of accounts

	// Sets, unless nil, holds the ids of the sets that the account is in, and Members is not asked about
	// it. An event that is matched late can thus be judged by the sets of its own time.
	Sets []uint32
}

// Label is the content of a label event.
type Label struct {
	Src, URI, CID, Val, Cts, Exp string
	Neg                          bool
}

// Hit says that a subscription wants an event, and what follows from delivering it.
type Hit struct {
	ID uint64 // as given to Index.Put; zero from Set.Match

	// Matched holds the subjects and keywords that the record met, sorted.
	Matched []string

	// Updates and Deletes say that the record matched by its content, and must be remembered so that
	// its later update or delete can be delivered. Each is false if the filter's operations rule that
	// out, or if another filter will deliver it anyway and there is no Matched to carry.
	Updates, Deletes bool

	// Markers says that the subscription should get this account's identity, account and sync events
	// from now on, though its filters do not name the account.
	Markers bool

	// Undecided says that a where expression was not run, because the set's Budget was used up. The other
	// fields are as if it had been true. The caller must decide later, with a Set that has no budget.
	Undecided bool
}

// Want says whether an operation is wanted, judging only by its account, collection and action.
type Want uint8

// The answers of Index.Wants.
const (
	No    Want = iota
	Maybe      // ask WantsRecord, even for a delete
	Yes
)

// kinds is a set of event kinds, in the order of kindNames.
type kinds uint8

const (
	kindCommit kinds = 1 << iota
	kindIdentity
	kindAccount
	kindSync
	kindLabel
	kindMember

	kindMarkers = kindIdentity | kindAccount | kindSync
)

var kindNames = [...]string{"commit", "identity", "account", "sync", "label", "member"}

// kindOf is the empty set for an unknown name.
func kindOf(name string) kinds {
	if i := slices.Index(kindNames[:], name); i >= 0 {
		return 1 << i
	}
	return 0
}

// operation indexes operationNames.
type operation int

const (
	opCreate operation = iota
	opUpdate
	opDelete
	operationCount
)

var operationNames = [operationCount]string{"create", "update", "delete"}

func operationOf(name string) (operation, bool) {
	i := slices.Index(operationNames[:], name)
	return operation(i), i >= 0
}

// lowerDomain lowers all but the last segment of a collection, which alone is case-sensitive.
// It copies only if there is something to change.
func lowerDomain(collection []byte) []byte {
	domain := collection[:bytes.LastIndexByte(collection, '.')+1]
	for _, b := range domain {
		if b >= 'A' && b <= 'Z' {
			return append(bytes.ToLower(domain), collection[len(domain):]...)
		}
	}
	return collection
}
