package store

// Bury is the old name of AddDeadLetter.
//
// Deprecated: Use [Queue.AddDeadLetter].
func (q *Queue) Bury(position uint64, attempt []byte) { q.AddDeadLetter(position, attempt) }

// AddDeadLetter copies an undelivered message to the dead letters, with the attempt at which it was refused.
func (q *Queue) AddDeadLetter(position uint64, attempt []byte) {
	var letter []byte
	q.Peek(position, func(m Message) bool {
		if m.Position == position {
			letter = append(append(appendNumbers(nil, m.Account, m.Record, uint64(len(attempt))), attempt...), m.Body...)
		}
		return false
	})
	if letter != nil {
		q.change(func() {
			q.deadTail++
			q.s.stageLocked(deadTable, NumberKey(q.id, q.deadTail), letter)
		})
	}
}

// DeadLetters visits those after a position, oldest first. They have positions of their own, from 1, and no time.
func (q *Queue) DeadLetters(after uint64, visit func(m Message, attempt []byte) bool) {
	st, _ := q.snapshot()
	q.s.view(func(tx *Tx) {
		for position := max(after, st.deadHead); position < st.deadTail; position++ {
			if m, attempt, ok := tx.deadLetter(q, position+1); ok && !visit(m, attempt) {
				return
			}
		}
	})
}

func (tx *Tx) deadLetter(q *Queue, position uint64) (m Message, attempt []byte, ok bool) {
	b := tx.Get(deadTable, NumberKey(q.id, position))
	if b == nil {
		return m, nil, false
	}
	var size uint64
	b = readNumbers(b, &m.Account, &m.Record, &size)
	m.Position, m.Body = position, b[size:]
	return m, b[:size], true
}

// Redrive moves the oldest dead letters to the end of their queue, as many as suit one transaction and
// at most limit. It returns their number.
func (tx *Tx) Redrive(q *Queue, limit uint64) (count uint64) {
	st, _ := q.snapshot()
	position := st.deadHead
	for work := 0; position < st.deadTail && count < limit && work < tx.s.workLimit(); {
		position++
		if m, _, ok := tx.deadLetter(q, position); ok {
			tx.Append(m, q.id)
			tx.Delete(deadTable, NumberKey(q.id, position))
			count++
			work += 1 + len(m.Body)/1024
		}
	}
	q.change(func() { q.deadHead = position })
	return count
}
