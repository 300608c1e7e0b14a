package simnet

import (
	"cmp"
	"net/http"
	"strings"
	"sync"
)

// Directory is the PLC directory. Its Faults are keyed by DID.
type Directory struct {
	Faults
	frozen sync.Map // DID to document
}

// Freeze keeps serving the account's document as it is now, like a mirror that lags, until unfreeze is called.
func (d *Directory) Freeze(a *Account) (unfreeze func()) {
	d.frozen.Store(a.DID, a.document())
	return func() { d.frozen.Delete(a.DID) }
}

func (n *Network) getDocument(w http.ResponseWriter, r *http.Request) {
	did := r.PathValue("did")
	if !n.PLC.shouldServe(w, r, did) {
		return
	}
	if document, ok := n.PLC.frozen.Load(did); ok {
		writeJSON(w, http.StatusOK, document.(object))
	} else if a := n.Account(did); a != nil {
		writeJSON(w, http.StatusOK, a.document())
	} else {
		writeJSON(w, http.StatusNotFound, object{"message": "DID not registered: " + did})
	}
}

func (a *Account) document() object {
	a.mu.Lock()
	defer a.mu.Unlock()
	method := func(fragment string, k key) object {
		methodType, multibase := k.public(a.legacy)
		if !a.legacy { // Old documents have relative ids.
			fragment = a.DID + fragment
		}
		return object{"id": fragment, "type": methodType, "controller": a.DID, "publicKeyMultibase": multibase}
	}
	names := []string{}
	if a.handle != "" {
		names = append(names, "at://"+a.handle)
	}
	methods := []object{method("#atproto", a.key)}
	services := []object{{"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": cmp.Or(a.pds, a.network.URL)}}
	if l := a.labeler; l != nil {
		methods = append(methods, method("#atproto_label", l.labelKey))
		services = append(services, object{"id": "#atproto_labeler", "type": "AtprotoLabeler", "serviceEndpoint": l.URL})
	}
	return object{
		"@context": []string{"https://www.w3.org/ns/did/v1"},
		"id":       a.DID, "alsoKnownAs": names, "verificationMethod": methods, "service": services,
	}
}

func (n *Network) resolveHandle(w http.ResponseWriter, r *http.Request) {
	handle := strings.ToLower(r.URL.Query().Get("handle"))
	if !n.Handles.shouldServe(w, r, handle) {
		return
	}
	n.mu.RLock()
	a := n.handles[handle]
	n.mu.RUnlock()
	if a == nil {
		writeError(w, http.StatusBadRequest, "InvalidRequest", "Unable to resolve handle")
		return
	}
	writeJSON(w, http.StatusOK, object{"did": a.DID})
}
