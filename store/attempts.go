package store

const keptAttempts = 100

// LogAttempt adds to the queue's ring of recent attempts.
func (q *Queue) LogAttempt(attempt []byte) {
	q.change(func() {
		q.s.stageLocked(attemptTable, NumberKey(q.id, q.attempts%keptAttempts), attempt)
		q.attempts++
	})
}

// Attempts visits those numbered below before, newest first. They count from 1, and 0 is the end.
func (q *Queue) Attempts(before uint64, visit func(number uint64, attempt []byte) bool) {
	st := q.snapshot()
	if before == 0 || before > st.attempts {
		before = st.attempts + 1
	}
	q.s.view(func(tx *Tx) {
		for n := before - 1; n > 0 && n+keptAttempts > st.attempts; n-- {
			if attempt := tx.Get(attemptTable, NumberKey(q.id, (n-1)%keptAttempts)); attempt != nil && !visit(n, attempt) {
				return
			}
		}
	})
}
