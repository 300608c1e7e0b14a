package simnet

import "net/http"

// ServeHTTP answers a request as the network's port would, for a test that runs in fake time and so cannot use sockets.
func (n *Network) ServeHTTP(w http.ResponseWriter, r *http.Request) { n.mux.ServeHTTP(w, r) }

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
