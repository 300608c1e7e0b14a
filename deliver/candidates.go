package deliver

// These bound how many messages one round of a search reads. A large message counts as several.
const (
	minLookAhead          = 100
	otherAccountLookAhead = 1000 // when there is only one account among the first messages
	maxLookAhead          = 10_000
	bytesPerMessageRead   = 4 << 10

	// lookAheadCycle is the number of doublings that take 1 past maxLookAhead.
	lookAheadCycle = 15
)

// lookAhead doubles with each refused sample, so that the search sees past a long run of bad events.
// After its maximum it starts again, so that most rounds of a long outage read little.
func (sr *search) lookAhead() int {
	return min(max(1<<(sr.refusedSamples%lookAheadCycle), minLookAhead), maxLookAhead)
}

// candidates lists the positions of the messages that could be a sample, and sets noSample. A message
// never can if an earlier one is about the same record. inOrder has the first message of each other
// account. outOfOrder has the later messages of other accounts, and then those of the blocker's account.
func (s *sender) candidates() (inOrder, outOfOrder []uint64) {
	bl, lookAhead := &s.search.blocker, s.search.lookAhead()
	accounts, records := map[uint64]bool{bl.account: true}, map[[2]uint64]bool{{bl.account, bl.record}: true}
	var own []uint64
	var skipped, read int
	s.queue.Peek(bl.samplesFrom, func(m Message) bool {
		record, cost := [2]uint64{m.Account, m.Record}, 1+len(m.Body)/bytesPerMessageRead
		_, finished := s.finishedEarly(m)
		if finished {
			cost = 0 // Their number is bounded, and may be more than lookAhead.
		}
		switch {
		case records[record] || finished:
			if read == 0 { // The next round need not read this message again.
				bl.samplesFrom, skipped = m.Position+1, skipped+cost
				return skipped < otherAccountLookAhead
			}
		case !accounts[m.Account]:
			accounts[m.Account], records[record] = true, true
			inOrder = append(inOrder, m.Position)
		case m.Account != bl.account:
			records[record] = true
			outOfOrder = append(outOfOrder, m.Position)
		default:
			records[record] = true
			own = append(own, m.Position)
		}
		read += cost
		return read < lookAhead || len(inOrder) == 0 && read < otherAccountLookAhead
	})
	bl.noSample = read == 0
	return inOrder, append(outOfOrder, own...)
}

// sampleAvailable reads the queue again, and reports whether a message can now be a sample.
func (s *sender) sampleAvailable() bool {
	s.candidates()
	return !s.search.blocker.noSample
}
