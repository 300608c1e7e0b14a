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
