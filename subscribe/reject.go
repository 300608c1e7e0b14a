package subscribe

// A rejection is why a frame was refused. Its text is what OnReject is given.
type rejection string

func (r rejection) Error() string { return string(r) }

// After these the connection cannot be trusted, so it is dropped and the position is tried again.
const (
	errOversized  rejection = "frame_too_big"
	errTextFrame  rejection = "text_frame"
	errUnparsable rejection = "unparsable_frame"
	errBadSeq     rejection = "bad_seq"
	errOutOfOrder rejection = "seq_out_of_order"
)

// These make a frame Invalid, and the stream goes on.
const (
	errField         rejection = "bad_field"
	errDID           rejection = "bad_did"
	errTime          rejection = "bad_time"
	errRev           rejection = "bad_rev"
	errBlocksTooBig  rejection = "blocks_too_big"
	errTooManyOps    rejection = "too_many_ops"
	errTooManyLabels rejection = "too_many_labels"
	errLabelFields   rejection = "too_many_label_fields"
	errLabelSources  rejection = "too_many_label_sources"
)

// This one is only counted: the rest of the commit is passed on.
const errWithheld rejection = "ops_withheld"
