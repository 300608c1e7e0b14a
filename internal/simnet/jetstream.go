package simnet

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// JetstreamOptions configure a Jetstream server.
type JetstreamOptions struct {
	Key       string // The archive's methods require it, unless it is empty.
	BlockRows int    // rows in a block; 0 is 4,096
	PageSize  int    // most units in a page of a plan, and segments in a page of a listing; 0 is the real limits
}

// Jetstream is a Jetstream v2 server at the network's URL. It sees every write, even one withheld
// from the relay, and no forgery. Its Faults are keyed by method, such as "getBlock".
type Jetstream struct {
	Faults
	options JetstreamOptions

	mu        monitor
	rows      []*row // sealed or not, less those compacted away; never changed in place
	seq       int64
	sealed    int64 // the highest seq in a segment
	minCursor int64 // the lowest cursor that the socket takes
	segments  []*segment
	readers   map[*reader]bool
	queries   []string
	shortLeft int // how many more downloads end early
	shortSize int // the bytes after which they end
}

// The kinds of row, as a segment numbers them.
const (
	rowCreate = iota + 1
	rowUpdate
	rowDelete
	rowIdentity
	rowAccount
	rowSync
	rowResync
)

var (
	rowKinds      = [...]string{"", "commit", "commit", "commit", "identity", "account", "sync", "commit"}
	rowOperations = [...]string{rowCreate: "create", rowUpdate: "update", rowDelete: "delete", rowResync: "create"}
)

type row struct {
	seq, witnessed             int64
	did, collection, rkey, rev string
	payload                    []byte
	kind                       byte
	replacesRecords            bool // a sync or a deletion, which overrides the account's earlier records
}

// EnableJetstream starts the server, once. It is separate from New because it keeps every event.
// Records that exist already enter it as a real server's bootstrap rows do.
func (n *Network) EnableJetstream(o JetstreamOptions) *Jetstream {
	o.BlockRows = cmp.Or(o.BlockRows, 4096)
	j := &Jetstream{options: o, readers: map[*reader]bool{}}
	const prefix = " /xrpc/network.bsky.jetstream."
	n.mux.HandleFunc("POST"+prefix+"planSnapshot", j.archiveMethod("planSnapshot", j.planSnapshot))
	n.mux.HandleFunc("GET"+prefix+"listSegments", j.archiveMethod("listSegments", j.listSegments))
	n.mux.HandleFunc("GET"+prefix+"getSegment", j.archiveMethod("getSegment", j.getSegment))
	n.mux.HandleFunc("GET"+prefix+"getBlock", j.archiveMethod("getBlock", j.getBlock))
	n.mux.HandleFunc("GET"+prefix+"subscribeEvents", j.subscribeEvents)

	n.mu.Lock()
	n.jetstream.Store(j)
	existing := slices.Sorted(maps.Keys(n.accounts))
	n.mu.Unlock()
	for _, did := range existing {
		a := n.Account(did)
		a.mu.Lock()
		j.addRepo(a, rowCreate)
		a.mu.Unlock()
	}
	return j
}

func (j *Jetstream) archiveMethod(name string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !j.shouldServe(w, r, name):
		case j.options.Key != "" && r.Header.Get("Authorization") != "Bearer "+j.options.Key:
			writeJSON(w, http.StatusUnauthorized, object{"error": "invalid bearer credential"})
		default:
			serve(w, r)
		}
	}
}

func (j *Jetstream) add(rows ...*row) {
	rows = slices.DeleteFunc(rows, func(r *row) bool { return len(r.rkey) > 255 || len(r.collection) > 255 }) // A segment cannot hold them.
	j.mu.change(func() {
		now := time.Now().UnixMicro()
		for _, r := range rows {
			j.seq++
			r.seq, r.witnessed = j.seq, now
		}
		j.rows = append(j.rows, rows...)
	})
}

func recordRow(kind byte, did, rev string, l *leaf) *row {
	collection, rkey, _ := strings.Cut(l.path, "/")
	return &row{kind: kind, did: did, rev: rev, collection: collection, rkey: rkey, payload: l.block}
}

// addRepo adds every record, under the repository's rev. The account is locked, or not yet shared.
func (j *Jetstream) addRepo(a *Account, kind byte) {
	var rows []*row
	a.root.walk(nil, func(l *leaf) { rows = append(rows, recordRow(kind, a.DID, a.rev, l)) })
	j.add(rows...)
}

// addChanges leaves out a write that a later one in the same commit supersedes, since its block is never sent.
func (j *Jetstream) addChanges(did string, d *draft) {
	var rows []*row
	for _, c := range d.changes {
		if c.block == nil || d.root.get(c.path) == c.leaf {
			rows = append(rows, recordRow(byte(slices.Index(rowOperations[:], c.action)), did, d.rev, c.leaf))
		}
	}
	j.add(rows...)
}

func (j *Jetstream) addMarker(a *Account, f Frame) {
	r := &row{did: a.DID, payload: encode(f.Body)}
	switch f.Type {
	case "#identity":
		r.kind = rowIdentity
	case "#account":
		r.kind, r.replacesRecords = rowAccount, a.status == "deleted"
	default:
		r.kind, r.replacesRecords, r.rev = rowSync, true, a.rev
	}
	j.add(r)
	if r.kind == rowSync {
		j.addRepo(a, rowResync)
	}
}

// Seq is the last sequence number issued.
func (j *Jetstream) Seq() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.seq
}

// Seal moves the events that only the socket can reach into a new segment, and returns the sealed tip.
func (j *Jetstream) Seal() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealLocked()
	return j.sealed
}

func (j *Jetstream) sealLocked() {
	var blocks []segmentBlock
	for rows := range slices.Chunk(j.rowsAfterLocked(j.sealed), j.options.BlockRows) {
		blocks = append(blocks, newSegmentBlock(rows))
	}
	if len(blocks) > 0 {
		j.segments = append(j.segments, memorySegment(len(j.segments), blocks))
		j.sealed = j.seq
	}
}

func (j *Jetstream) rowsAfterLocked(seq int64) []*row {
	i, _ := slices.BinarySearchFunc(j.rows, seq+1, func(r *row, seq int64) int { return cmp.Compare(r.seq, seq) })
	return j.rows[i:]
}

// Compact seals, then rewrites each segment that holds a record which a later event overrides.
// Names, block numbers and bounds stay; checksums and offsets change.
func (j *Jetstream) Compact() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealLocked()
	stale := map[*row]bool{}
	wiped, overridden := map[string]bool{}, map[[3]string]bool{}
	for _, r := range slices.Backward(j.rows) {
		record := [3]string{r.did, r.collection, r.rkey}
		if r.collection != "" && r.kind != rowDelete {
			stale[r] = wiped[r.did] || overridden[record]
		}
		if r.kind == rowUpdate || r.kind == rowDelete {
			overridden[record] = true
		}
		wiped[r.did] = wiped[r.did] || r.replacesRecords
	}
	fresh := func(rows []*row) []*row {
		return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return stale[r] })
	}
	j.rows = fresh(j.rows)
	j.segments = slices.Clone(j.segments)
	for i, s := range j.segments {
		if s.path != "" {
			continue
		}
		blocks := slices.Clone(s.blocks)
		for k := range blocks {
			blocks[k].rows = fresh(blocks[k].rows)
		}
		j.segments[i] = memorySegment(i, blocks)
	}
}

// Expire seals, and from then on the socket answers CursorTooOld to a cursor below the sealed tip.
func (j *Jetstream) Expire() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealLocked()
	j.minCursor = j.sealed
}

// CutShort makes the next count downloads end after size bytes, as they do when a quota runs out.
func (j *Jetstream) CutShort(count, size int) {
	j.mu.change(func() { j.shortLeft, j.shortSize = count, size })
}

// rowFilter is the filter of a plan or a socket.
type rowFilter struct {
	Kinds       []string `json:"kinds"`
	DIDs        []string `json:"dids"`
	Collections []string `json:"collections"`
}

// refusal says why the real server would refuse the filter. It also prepares the filter for matches.
func (f rowFilter) refusal() string {
	slices.Sort(f.DIDs)
	switch {
	case len(f.Kinds) > 4 || len(f.DIDs) > 10_000 || len(f.Collections) > 100:
		return "too many values"
	case slices.ContainsFunc(f.Kinds, func(k string) bool { return !slices.Contains(rowKinds[1:], k) }):
		return "unknown kind"
	case len(f.Collections) > 0 && len(f.Kinds) > 0 && !slices.Contains(f.Kinds, "commit"):
		return "collections need the kind commit"
	case slices.ContainsFunc(f.Collections, func(c string) bool { return strings.Count(c, ".") < 2 }):
		return "a collection needs two labels before its last"
	}
	return ""
}

func (f rowFilter) matches(r *row) bool {
	if _, found := slices.BinarySearch(f.DIDs, r.did); len(f.DIDs) > 0 && !found {
		return false
	}
	if len(f.Kinds) > 0 && !slices.Contains(f.Kinds, rowKinds[r.kind]) {
		return false
	}
	return r.collection == "" || len(f.Collections) == 0 || slices.ContainsFunc(f.Collections, func(c string) bool {
		prefix, wild := strings.CutSuffix(c, "*")
		return c == r.collection || wild && strings.HasPrefix(r.collection, prefix)
	})
}
