package store

import "fmt"

// A damageError says that the file holds something that hookd did not write, and cannot do without.
type damageError struct {
	path  string
	cause error
}

func (e *damageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v: restore a backup over it, or delete it to start afresh", e.path, e.cause)
}

func (e *damageError) Unwrap() error { return e.cause }
