package state

import (
	"encoding/binary"
	"time"

	"github.com/hookd/hookd/internal/sets"
	"github.com/hookd/hookd/store"
)

// The table of sets has five sorts of row. Each key starts with one of these bytes.
const (
	setRow     = 's' // The set's id follows.
	memberRow  = 'm' // The id and the member's DID follow.
	itemRow    = 'i' // The id and the item's key follow.
	expiryRow  = 'x' // A time, the id and the item's key follow.
	pendingRow = 'p' // A serial number follows.
)

func setKey(row byte, id uint32) string {
	return string(binary.BigEndian.AppendUint32([]byte{row}, id))
}

// SetsSize returns the bytes that all sets take.
func (db *DB) SetsSize() int64 {
	_, size := db.store.Size(store.Sets)
	return size
}

// NewSetID returns an id that has not been used before.
func (c *Change) NewSetID() uint32 { return uint32(c.tx.Sequence(store.Sets)) }

// Sets returns every set.
func (v *View) Sets() (all []*sets.Set) {
	v.tx.Scan(store.Sets, string(setRow), "", func(_ string, value []byte) bool {
		all = append(all, decode[sets.Set](v, "a set", value))
		return true
	})
	return all
}

// PutSet stores a set.
func (c *Change) PutSet(s *sets.Set) { c.tx.Put(store.Sets, setKey(setRow, s.ID), encode(s)) }

// DeleteSet removes a set that has no members or items left.
func (c *Change) DeleteSet(id uint32) { c.tx.Delete(store.Sets, setKey(setRow, id)) }

// A Member is an account's place in a set. The zero Member is that of an account that is not in it.
type Member struct {
	Items    uint32 // This many items put it there.
	JoinedAt time.Time
}

// Member returns an account's place in a set.
func (v *View) Member(id uint32, did string) Member {
	b := v.tx.Get(store.Sets, setKey(memberRow, id)+did)
	if b == nil {
		return Member{}
	}
	return Member{binary.BigEndian.Uint32(b), time.Unix(int64(binary.BigEndian.Uint32(b[4:])), 0)}
}

// SetMember stores an account's place in a set, or deletes it if it has no items.
func (c *Change) SetMember(id uint32, did string, m Member) {
	if key := setKey(memberRow, id) + did; m.Items == 0 {
		c.tx.Delete(store.Sets, key)
	} else {
		c.tx.Put(store.Sets, key, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, m.Items), uint32(m.JoinedAt.Unix())))
	}
}

// PendingMembers are part of a large change to a set. The change has been accepted, and they have yet to be written.
type PendingMembers struct {
	Set         uint32
	Cause       string // This goes into the ids of member events.
	Remove, Add []string
}

// AddPendingMembers stores a part behind the others.
func (c *Change) AddPendingMembers(p PendingMembers) {
	c.tx.Put(store.Sets, string(pendingRow)+store.NumberKey(c.NewSerial()), encode(&p))
}

// HasPendingMembers reports whether any part is stored.
func (v *View) HasPendingMembers() bool { return v.firstKey(store.Sets, string(pendingRow), "") != "" }

// TakePendingMembers removes and returns the first part. There must be one.
func (c *Change) TakePendingMembers() *PendingMembers {
	key := c.firstKey(store.Sets, string(pendingRow), "")
	defer c.tx.Delete(store.Sets, key)
	return decode[PendingMembers](&c.View, "part of a change to a set", c.tx.Get(store.Sets, key))
}

// A MemberChange is an account's joining or leaving a set. One that waits is stored under these field names.
type MemberChange struct {
	DID     string
	Set     uint32
	SetName string
	Joined  bool
	At      time.Time
	Cause   string   // This goes into the id of the member event.
	Others  []uint32 // The account was in these other sets when it joined.
	Unread  bool     // Until it joined, hookd read only some of the account's commits.
}

// Members lists up to limit of a set's members that sort after a DID.
func (db *DB) Members(id uint32, after string, limit int) ([]string, error) {
	return get(db, func(v *View) []string { return v.Members(id, after, limit) })
}

// Members lists up to limit of a set's members that sort after a DID.
func (v *View) Members(id uint32, after string, limit int) (dids []string) {
	prefix := setKey(memberRow, id)
	v.tx.Scan(store.Sets, prefix, prefix+after, func(key string, _ []byte) bool {
		dids = append(dids, key[len(prefix):])
		return len(dids) < limit
	})
	return dids
}

// An Item is a record or a label that puts an account into a set. The zero Item is one that is not stored.
type Item struct {
	_ struct{} `cbor:",toarray"`

	Key        string `cbor:"-"` // This is the record's key, or the labelled DID.
	DID        string // This is empty for an item that is gone, and that a load under way must not bring back.
	Version    string // This is a rev or a label's time. A later version sorts higher.
	Generation uint64
	Expires    int64 // This is in Unix seconds, and 0 is never.
}

// Item returns one of a set's items.
func (v *View) Item(id uint32, key string) Item {
	item := decode[Item](v, "a set's item", v.tx.Get(store.Sets, setKey(itemRow, id)+key))
	item.Key = key
	return *item
}

// Items lists up to limit of a set's items whose keys sort after one.
func (v *View) Items(id uint32, after string, limit int) (items []Item) {
	prefix := setKey(itemRow, id)
	v.tx.Scan(store.Sets, prefix, prefix+after, func(key string, value []byte) bool {
		item := decode[Item](v, "a set's item", value)
		item.Key = key[len(prefix):]
		items = append(items, *item)
		return len(items) < limit
	})
	return items
}

// ReplaceItem stores an item in place of the old one with its key. One without a Version is deleted.
func (c *Change) ReplaceItem(id uint32, old, item Item) {
	if old.Expires != 0 {
		c.tx.Delete(store.Sets, expiryKey(id, old))
	}
	if item.Version == "" {
		c.tx.Delete(store.Sets, setKey(itemRow, id)+old.Key)
		return
	}
	c.tx.Put(store.Sets, setKey(itemRow, id)+item.Key, encode(&item))
	if item.Expires != 0 {
		c.tx.Put(store.Sets, expiryKey(id, item), nil)
	}
}

const expirySetAt = 1 + 8

func expiryKey(id uint32, item Item) string {
	b := binary.BigEndian.AppendUint64([]byte{expiryRow}, uint64(item.Expires))
	return string(binary.BigEndian.AppendUint32(b, id)) + item.Key
}

// An ExpiredItem names an item whose time has come.
type ExpiredItem struct {
	Set uint32
	Key string
}

// ExpiredItems lists up to limit items that have expired.
func (v *View) ExpiredItems(limit int) (expired []ExpiredItem) {
	now := time.Now().Unix()
	v.tx.Scan(store.Sets, string(expiryRow), "", func(key string, _ []byte) bool {
		if int64(binary.BigEndian.Uint64([]byte(key[1:]))) > now {
			return false
		}
		expired = append(expired, ExpiredItem{binary.BigEndian.Uint32([]byte(key[expirySetAt:])), key[expirySetAt+4:]})
		return len(expired) < limit
	})
	return expired
}
