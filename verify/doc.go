// Package verify decides what an account or a labeler really signed. It takes bytes and a key, and
// neither fetches nor remembers anything.
//
// A commit's signature covers only the root of the account's Merkle search tree. The list of
// operations beside it is unsigned, so [Verifier.Commit] looks each one up in the signed tree and
// returns those that the tree confirms. It then undoes them, to see whether they are all that
// changed. Honest servers send commits that cannot be undone, so that outcome is reported, and is
// never an error.
//
// CIDs are binary, without the zero byte that precedes them in CBOR. A nil key verifies nothing.
//
// K-256 signatures are checked in pure Go, or by libsecp256k1 through cgo under the build tag of that name.
package verify

// A Rejection is a reason for refusing a commit, a repository or a label. The reasons are a fixed
// set, fit to label a metric. Find one in an error with errors.As.
type Rejection string

func (r Rejection) Error() string { return string(r) }

// ErrSignature means that the key did not make the signature. It is the only rejection for which
// it is worth trying again with a newer key.
const ErrSignature Rejection = "bad_signature"

const (
	errTooLarge       Rejection = "too_large"
	errCAR            Rejection = "bad_car"
	errBlock          Rejection = "bad_block"
	errCommit         Rejection = "bad_commit"
	errCommitMismatch Rejection = "commit_mismatch"
	errFutureRev      Rejection = "future_rev"
	errTree           Rejection = "bad_tree"
	errLabel          Rejection = "bad_label"
	errLabelSource    Rejection = "wrong_label_source"
)
