package wire

// A client divides its work by these limits on one call. docs/api.md states them.
const (
	MaxPageSize   = 1000
	MaxListLength = 10_000 // This is also the most accounts that one change to a set may have.
	MaxPutMembers = 50_000 // As DIDs, they fit a request's body.
	MaxLookups    = 1000   // handles and labelers
	MaxEventIDs   = 500    // They fit the server's limit on a request's headers.
)
