package api

import (
	"net/http"
	"strings"
)

// A method is served at its REST route and at /xrpc/dev.hookd.<name>.
type method struct {
	name, verb, path string
	handle           func(*server, *call) error
}

var methods = []method{
	{"createSubscription", http.MethodPost, "/v1/subscriptions", (*server).createSubscription},
	{"listSubscriptions", http.MethodGet, "/v1/subscriptions", (*server).listSubscriptions},
	{"getSubscription", http.MethodGet, "/v1/subscriptions/:id", (*server).getSubscription},
	{"updateSubscription", http.MethodPatch, "/v1/subscriptions/:id", (*server).updateSubscription},
	{"putSubscription", http.MethodPut, "/v1/subscriptions/:id", (*server).putSubscription},
	{"checkSubscription", http.MethodPut, "/v1/subscriptions/:id/check", (*server).checkSubscription},
	{"deleteSubscription", http.MethodDelete, "/v1/subscriptions/:id", (*server).deleteSubscription},
	{"testSubscription", http.MethodPost, "/v1/subscriptions/:id/test", (*server).testSubscription},
	{"pauseSubscription", http.MethodPost, "/v1/subscriptions/:id/pause", (*server).pauseSubscription},
	{"resumeSubscription", http.MethodPost, "/v1/subscriptions/:id/resume", (*server).resumeSubscription},
	{"rotateSecret", http.MethodPost, "/v1/subscriptions/:id/rotate-secret", (*server).rotateSecret},
	{"replay", http.MethodPost, "/v1/subscriptions/:id/replay", (*server).replay},
	{"purge", http.MethodPost, "/v1/subscriptions/:id/purge", (*server).purge},
	{"listEvents", http.MethodGet, "/v1/subscriptions/:id/events", (*server).listEvents},
	{"listAttempts", http.MethodGet, "/v1/subscriptions/:id/attempts", (*server).listAttempts},
	{"listDeadLetters", http.MethodGet, "/v1/subscriptions/:id/dead-letters", (*server).listDeadLetters},
	{"redrive", http.MethodPost, "/v1/subscriptions/:id/dead-letters/redrive", (*server).redrive},
	{"previewFilters", http.MethodPost, "/v1/preview", (*server).previewFilters},
	{"putSet", http.MethodPut, "/v1/sets/:name", (*server).putSet},
	{"checkSet", http.MethodPut, "/v1/sets/:name/check", (*server).checkSet},
	{"updateSet", http.MethodPost, "/v1/sets/:name/members", (*server).updateSet},
	{"listSets", http.MethodGet, "/v1/sets", (*server).listSets},
	{"getSet", http.MethodGet, "/v1/sets/:name", (*server).getSet},
	{"listSetMembers", http.MethodGet, "/v1/sets/:name/members", (*server).listSetMembers},
	{"deleteSet", http.MethodDelete, "/v1/sets/:name", (*server).deleteSet},
	{"createKey", http.MethodPost, "/v1/keys", (*server).createKey},
	{"listKeys", http.MethodGet, "/v1/keys", (*server).listKeys},
	{"deleteKey", http.MethodDelete, "/v1/keys/:id", (*server).deleteKey},
	{"getStatus", http.MethodGet, "/v1/status", (*server).getStatus},
}

// nsid is also the lxm that a JWT needs, on either route.
func (m method) nsid() string { return "dev.hookd." + m.name }

func (m method) takesID() bool { return strings.Contains(m.path, ":id") }

// param is what the route calls the thing that it acts on: a set has a name, and all else an id.
func (m method) param() string {
	if strings.Contains(m.path, ":name") {
		return "name"
	}
	return "id"
}

func (m method) xrpcVerb() string {
	if m.verb == http.MethodGet {
		return http.MethodGet
	}
	return http.MethodPost
}
