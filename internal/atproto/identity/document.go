package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/verify"
)

const maxEndpoint = 512 // bytes

type document struct {
	ID          string   `json:"id"`
	AlsoKnownAs []string `json:"alsoKnownAs"`
	Methods     []struct {
		ID         string `json:"id"`
		Type       string `json:"type"`
		Controller string `json:"controller"`
		Key        string `json:"publicKeyMultibase"`
	} `json:"verificationMethod"`
	Services []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Endpoint string `json:"serviceEndpoint"`
	} `json:"service"`
}

func parseDocument(did string, body []byte) (*Identity, error) {
	var doc document
	// Entries meant for other protocols have other shapes. Unmarshal reports them but decodes the rest.
	err := json.Unmarshal(body, &doc)
	if _, otherShape := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !otherShape {
		return nil, fmt.Errorf("the DID document is not JSON: %w", err)
	}
	if doc.ID != did {
		return nil, fmt.Errorf("the DID document's id is %s", syntax.Quote(doc.ID))
	}
	return &Identity{
		DID:      did,
		Key:      doc.key("#atproto"),
		LabelKey: doc.key("#atproto_label"),
		Handle:   doc.handle(),
		PDS:      doc.endpoint("#atproto_pds", "AtprotoPersonalDataServer"),
		Labeler:  doc.endpoint("#atproto_labeler", "AtprotoLabeler"),
	}, nil
}

func (d *document) hasFragment(id, fragment string) bool {
	return strings.TrimPrefix(id, d.ID) == fragment
}

func (d *document) key(fragment string) *verify.Key {
	for _, method := range d.Methods {
		if !d.hasFragment(method.ID, fragment) || method.Controller != "" && method.Controller != d.ID {
			continue
		}
		if key, err := verify.ParseKey(method.Type, method.Key); err == nil {
			return key
		}
	}
	return nil
}

func (d *document) handle() string {
	for _, alias := range d.AlsoKnownAs {
		if handle, ok := strings.CutPrefix(alias, "at://"); ok && syntax.IsHandle(handle) {
			return strings.ToLower(handle)
		}
	}
	return ""
}

// endpoint returns a service's base URL. The address guard checks the host later, when it is dialled.
func (d *document) endpoint(fragment, serviceType string) string {
	for _, service := range d.Services {
		if !d.hasFragment(service.ID, fragment) || service.Type != serviceType {
			continue
		}
		u, err := url.Parse(service.Endpoint)
		if err != nil || len(service.Endpoint) > maxEndpoint || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" {
			return ""
		}
		// Callers append a method's path, which a query or fragment would swallow.
		base := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}
		return base.String()
	}
	return ""
}
