package identity

import (
	"encoding/json"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/syntax"
	"github.com/hookd/hookd/internal/sharedtest"
)

// mixedDocument has entries for other protocols, and misleading ones, ahead of those that count.
const mixedDocument = `{
	"id": "did:plc:alice",
	"alsoKnownAs": ["https://alice.example.com", 7, "at://not a handle", "at://Alice.Example.com", "at://second.example.com"],
	"verificationMethod": [
		"did:plc:alice#reference",
		{"id": "#jwk", "type": ["JsonWebKey"], "publicKeyJwk": {"kty": "EC"}},
		{"id": "did:plc:bob#atproto", "type": "Multikey", "publicKeyMultibase": "` + oldKey + `"},
		{"id": "#atproto", "controller": "did:plc:bob", "type": "Multikey", "publicKeyMultibase": "` + oldKey + `"},
		{"id": "#atproto", "type": "Multikey", "publicKeyMultibase": "zbroken"},
		{"id": "#atproto_label", "type": "Multikey", "publicKeyMultibase": "` + oldKey + `"},
		{"id": "did:plc:alice#atproto", "controller": "did:plc:alice", "type": "Multikey", "publicKeyMultibase": "` + newKey + `"}
	],
	"service": [
		{"id": "#didcomm", "type": "DIDCommMessaging", "serviceEndpoint": {"uri": "https://example.com"}},
		{"id": "#atproto_pds", "type": "Other", "serviceEndpoint": "https://other.example.com"},
		{"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": "https://user:pw@pds.example.com:8443/?x=#y"},
		{"id": "#atproto_labeler", "type": "AtprotoLabeler", "serviceEndpoint": "ftp://labeler.example.com"}
	]
}`

func TestDocumentEntriesThatDoNotCountArePassedOver(t *testing.T) {
	id, err := parseDocument(alice, []byte(mixedDocument))
	if err != nil {
		t.Fatal(err)
	}
	if !hasKey(id, newKey) || !hasKey(&Identity{Key: id.LabelKey}, oldKey) ||
		id.Handle != aliceHandle || id.PDS != "https://pds.example.com:8443" || id.Labeler != "" {
		t.Errorf("got %+v", id)
	}
}

func TestCapturedDocuments(t *testing.T) {
	data, err := os.ReadFile(sharedtest.Path(t, "testdata/pds-capture/did_docs.json"))
	var documents map[string]json.RawMessage
	if err != nil || json.Unmarshal(data, &documents) != nil || len(documents) == 0 {
		t.Fatal("no documents: ", err)
	}
	for did, body := range documents {
		id, err := parseDocument(did, body)
		labeler := strings.Contains(string(body), "#atproto_labeler")
		if err != nil || id.Key == nil || id.PDS == "" || !strings.HasSuffix(id.Handle, ".test") || (id.LabelKey != nil && id.Labeler != "") != labeler {
			t.Errorf("%s: %+v, %v", did, id, err)
		}
	}
}

func FuzzDocument(f *testing.F) {
	for _, seed := range []string{mixedDocument, documentOf(alice, oldKey, aliceHandle), `{"id": "did:plc:alice", "service": 1}`, `[]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		id, err := parseDocument(alice, body)
		if err != nil {
			return
		}
		if id.Handle != "" && (!syntax.IsHandle(id.Handle) || id.Handle != strings.ToLower(id.Handle)) {
			t.Errorf("handle %q", id.Handle)
		}
		for _, base := range []string{id.PDS, id.Labeler} {
			if u, err := url.Parse(base + "/xrpc/m"); err != nil || !strings.HasSuffix(u.Path, "/xrpc/m") || u.User != nil {
				t.Errorf("no method can be called at %q: %v", base, err)
			}
		}
		encoded, err := id.encode()
		kept := decode(alice, encoded)
		if err != nil || kept == nil {
			t.Fatalf("%+v does not survive the cache: %v", id, err)
		}
		kept.Fetched = id.Fetched
		if !reflect.DeepEqual(kept, id) {
			t.Errorf("the cache turned %+v into %+v", id, kept)
		}
	})
}
