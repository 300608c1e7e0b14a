package wire

// An Error is the body of every answer that is not a success, in the form that XRPC uses.
type Error struct {
	Name    string `json:"error"` // one of those that openapi.yaml lists
	Message string `json:"message"`
	Field   string `json:"field,omitempty"` // set if one field is at fault. Message then begins with it and a colon.
}

func (e *Error) Error() string { return e.Message }
