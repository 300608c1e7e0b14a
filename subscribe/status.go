package subscribe

import (
	"time"
)

// Status is a stream's health at one moment.
type Status struct {
	Connected bool
	Seq       int64
	Frames    uint64        // given to OnFrame
	LastEvent time.Time     // when the last of them was read
	Lag       time.Duration // how old it was then, by the host's clock
	LastError string        // why the stream is not connected
	DownSince time.Time     // zero while it is connected; a brief connection that carried nothing does not move it
}

// Status may be called at any time, from any goroutine.
func (s *Stream) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	if !status.Connected {
		status.DownSince = s.downSince
	}
	if sent, ok := parseTime(s.eventTime); ok {
		status.Lag = max(status.LastEvent.Sub(sent), 0)
	}
	return status
}

func (s *Stream) countFrame(f *Frame) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Seq, s.status.LastEvent = f.Seq, now
	s.status.Frames++
	s.eventTime = append(s.eventTime[:0], f.timestamp()...)
}

func (s *Stream) setConnection(connected bool, seq int64, lastError string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Connected, s.status.Seq, s.status.LastError = connected, seq, lastError
}

func (s *Stream) markDown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.downSince = time.Now()
}
