package simnet

import (
	"bufio"
	"net/http"
	"sync/atomic"
)

// PDS hosts every account's repository. Its Faults are keyed by DID.
type PDS struct {
	Faults
	downloads   counter
	ignoreSince atomic.Bool
}

// Downloads counts the repositories, whole or partial, that getRepo has served for a DID or for All.
func (p *PDS) Downloads(did string) int { return p.downloads.get(did) }

// IgnoreSince makes getRepo send the whole repository whatever it is asked, as some servers do.
func (p *PDS) IgnoreSince(on bool) { p.ignoreSince.Store(on) }

// head is a repository at one moment.
type head struct {
	did, rev, status string
	root             *node
	commit           []byte
}

// head finds the repository that a request names, or answers the request.
func (n *Network) head(w http.ResponseWriter, r *http.Request, evenInactive bool) (head, bool) {
	did := r.URL.Query().Get("did")
	if !n.PDS.shouldServe(w, r, did) {
		return head{}, false
	}
	h := head{status: "deleted"}
	if a := n.Account(did); a != nil {
		a.mu.Lock()
		h = head{did, a.rev, a.status, a.root, a.headLocked()}
		a.mu.Unlock()
	}
	switch {
	case h.status == "deleted":
		writeError(w, http.StatusBadRequest, "RepoNotFound", "Could not find repo for DID: "+did)
	case h.status != "" && !evenInactive:
		writeError(w, http.StatusBadRequest, "RepoDeactivated", "Repo has been deactivated: "+did)
	default:
		return h, true
	}
	return head{}, false
}

// getRepo with `since` sends, as the reference PDS does, the blocks of the current repository
// that were written after that revision. So it sends not even the commit if nothing has changed.
func (n *Network) getRepo(w http.ResponseWriter, r *http.Request) {
	h, ok := n.head(w, r, false)
	if !ok {
		return
	}
	n.PDS.downloads.add(h.did)
	since := r.URL.Query().Get("since")
	whole := since == "" || n.PDS.ignoreSince.Load()

	w.Header().Set("Content-Type", "application/vnd.ipld.car")
	buffer := bufio.NewWriterSize(w, 64<<10)
	defer buffer.Flush()
	out := newCAR(buffer, cidOf(h.commit))
	if whole || h.rev > since {
		out.add(cidOf(h.commit), h.commit)
	}
	h.root.walk(func(n *node) {
		if whole || n.rev > since {
			out.add(n.cid, n.block())
		}
	}, func(l *leaf) {
		if whole || l.rev > since {
			out.add(l.cid, l.block)
		}
	})
}

func (n *Network) getLatestCommit(w http.ResponseWriter, r *http.Request) {
	if h, ok := n.head(w, r, false); ok {
		writeJSON(w, http.StatusOK, object{"cid": cidOf(h.commit).String(), "rev": h.rev})
	}
}

func (n *Network) getRepoStatus(w http.ResponseWriter, r *http.Request) {
	h, ok := n.head(w, r, true)
	switch {
	case !ok:
	case h.status == "":
		writeJSON(w, http.StatusOK, object{"did": h.did, "active": true, "rev": h.rev})
	default:
		writeJSON(w, http.StatusOK, object{"did": h.did, "active": false, "status": h.status})
	}
}

// getRecord sends the commit, the nodes on the way to a path, and the record if there is one.
func (n *Network) getRecord(w http.ResponseWriter, r *http.Request) {
	h, ok := n.head(w, r, false)
	if !ok {
		return
	}
	path := r.URL.Query().Get("collection") + "/" + r.URL.Query().Get("rkey")
	w.Header().Set("Content-Type", "application/vnd.ipld.car")
	out := newCAR(w, cidOf(h.commit))
	out.add(cidOf(h.commit), h.commit)
	for at := h.root; at != nil; {
		out.add(at.cid, at.block())
		i, found := at.search(path)
		if found {
			out.add(at.leaves[i].cid, at.leaves[i].block)
			return
		}
		at = at.children[i]
	}
}
