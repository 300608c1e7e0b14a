// Package verify decides what an account or a labeler really signed. It takes bytes and a key, and
// neither fetches nor remembers anything.
//
// A commit's signature covers only the root of the account's Merkle search tree. The list of
// operations beside it is unsigned, so [Verifier.Commit] looks each one up in the signed tree and
// returns those that the tree confirms. It then undoes them, to see whether they are all that
// changed. Honest servers send commits that cannot be undone, so that outcome is reported, and is
// never an error.
//
// [OpenRepo] checks a whole repository against the same kind of key, [Record] one record with its proof,
// [CheckLabel] a label, and [ParseToken] a service-auth JWT.
//
// CIDs are binary, without the zero byte that precedes them in CBOR. A nil key verifies nothing.
//
// K-256 signatures are checked in pure Go, or by libsecp256k1 through cgo under the build tag of that name.
package verify
