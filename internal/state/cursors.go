package state

import (
	"fmt"
	"strings"
	"time"

	"github.com/hookd/hookd/store"
	"github.com/hookd/hookd/subscribe"
)

const (
	lastUpstreamKey  = "last upstream"
	leftJetstreamKey = "left jetstream"
	auditKey         = "audit"
)

// An Upstream names a stream whose cursor is kept.
type Upstream string

// Relay names a relay's firehose.
func Relay(url string) Upstream { return Upstream("firehose " + url) }

// Jetstream names a Jetstream server's socket.
func Jetstream(url string) Upstream { return Upstream("jetstream " + url) }

// IsJetstream reports whether Jetstream made the name.
func (u Upstream) IsJetstream() bool { return strings.HasPrefix(string(u), "jetstream ") }

// Labeler names a labeler's stream, at whichever host it is.
func Labeler(did string) Upstream { return Upstream("labeler " + did) }

// Cursor returns how far an upstream has been read, or the zero Position if it has not been.
func (db *DB) Cursor(u Upstream) (subscribe.Position, error) {
	return get(db, func(v *View) subscribe.Position {
		b := string(v.tx.Get(store.Cursors, string(u)))
		if len(b) != 16 {
			if b != "" {
				v.tx.Fail(fmt.Errorf("the cursor of %q has %d bytes", u, len(b)))
			}
			return subscribe.Position{}
		}
		return subscribe.Position{Seq: int64(store.KeyNumber(b)), Time: time.UnixMicro(int64(store.KeyNumber(b[8:])))}
	})
}

// Advance moves a cursor over events that nobody wants. It does not wait for the disk, because a crash
// only makes hookd read them again.
func (db *DB) Advance(u Upstream, to subscribe.Position) {
	db.store.Stage(store.Cursors, string(u), encodePosition(to))
}

// Advance moves a cursor over the events of this Change.
func (c *Change) Advance(u Upstream, to subscribe.Position) {
	c.tx.Put(store.Cursors, string(u), encodePosition(to))
}

func encodePosition(p subscribe.Position) []byte {
	return []byte(store.NumberKey(uint64(p.Seq), uint64(p.Time.UnixMicro())))
}

// DeleteCursor forgets how far an upstream has been read.
func (db *DB) DeleteCursor(u Upstream) { db.store.Stage(store.Cursors, string(u), nil) }

// LastUpstream returns the relay or Jetstream server that was read last, or "" for a new database.
func (db *DB) LastUpstream() (Upstream, error) {
	return get(db, func(v *View) Upstream { return Upstream(v.tx.Get(store.Cursors, lastUpstreamKey)) })
}

// SetLastUpstream records the relay or Jetstream server that is being read.
func (c *Change) SetLastUpstream(u Upstream) { c.tx.Put(store.Cursors, lastUpstreamKey, []byte(u)) }

// LastJetstreamAt returns the date of the cursor at which hookd last left a Jetstream server, or the zero time.
func (db *DB) LastJetstreamAt() (time.Time, error) {
	left, err := db.Cursor(leftJetstreamKey)
	return left.Time, err
}

// LeaveJetstream records the cursor at which hookd has left a Jetstream server.
func (c *Change) LeaveJetstream(at subscribe.Position) { c.Advance(leftJetstreamKey, at) }

// An Audit identifies one request to compare each named account's head with its PDS. The empty Audit is none.
type Audit string

// RequestAudit replaces any audit that is unfinished.
func (c *Change) RequestAudit() {
	c.tx.Put(store.Cursors, auditKey, []byte(store.NumberKey(c.NewSerial())))
}

// UnfinishedAudit returns the audit that is still to be done.
func (db *DB) UnfinishedAudit() (Audit, error) {
	return get(db, func(v *View) Audit { return Audit(v.tx.Get(store.Cursors, auditKey)) })
}

// FinishAudit records that an audit is done, unless another has been requested since.
func (db *DB) FinishAudit(done Audit) error {
	return db.store.Update(func(tx *store.Tx) {
		if Audit(tx.Get(store.Cursors, auditKey)) == done {
			tx.Delete(store.Cursors, auditKey)
		}
	})
}
