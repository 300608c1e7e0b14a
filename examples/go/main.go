// A hookd receiver: WEBHOOK_SECRET=whsec_... go run .
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	maxBody  = 8 << 20
	remember = 100_000
)

type event struct {
	ID, Kind, DID string
	Commit        struct{ URI string }
}

func handle(e event) error {
	_, err := fmt.Println(e.ID, e.Kind, cmp.Or(e.Commit.URI, e.DID))
	return err
}

type receiver struct {
	webhook *standardwebhooks.Webhook

	mu   sync.Mutex
	seen *lru.Cache[string, bool] // in production, a unique column in your database
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	var payload struct {
		Type, Challenge string
		Events          []event
	}
	// The signature covers the bytes as sent, so nothing may parse them first.
	if rc.webhook.Verify(body, r.Header) != nil || json.Unmarshal(body, &payload) != nil {
		http.Error(w, "bad signature", http.StatusUnauthorized)
		return
	}
	if payload.Type == "challenge" {
		_ = json.NewEncoder(w).Encode(map[string]string{"challenge": payload.Challenge})
		return
	}

	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, e := range payload.Events {
		if rc.seen.Contains(e.ID) {
			continue
		}
		if err := handle(e); err != nil {
			log.Print(err)
			w.WriteHeader(http.StatusInternalServerError) // hookd retries
			return
		}
		rc.seen.Add(e.ID, true) // only now, so that a failed event is handled when it comes again
	}
	w.WriteHeader(http.StatusNoContent)
}

func main() {
	secret := os.Getenv("WEBHOOK_SECRET")
	webhook, err := standardwebhooks.NewWebhook(secret)
	if secret == "" || err != nil {
		log.Fatal("set WEBHOOK_SECRET to the subscription's secret")
	}
	seen, _ := lru.New[string, bool](remember) // fails only for a size below 1
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "3000")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	server := &http.Server{Handler: &receiver{webhook: webhook, seen: seen}, ReadTimeout: 15 * time.Second}
	log.Fatal(server.Serve(listener))
}
