// Bare signs and posts webhooks with net/http, and does nothing else. It is the floor under hookd's cost for a request.
//
// It listens on the address that is its argument, and carries out each plan that is posted there.
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// groupEvery makes requests start in groups, as hookd's do. Spreading them evenly would cost more wake-ups.
	groupEvery  = 25 * time.Millisecond
	maxInFlight = 100
)

type plan struct {
	URL, Body string
	Requests  int
	Duration  time.Duration // The requests are spread over this.
}

var (
	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxInFlight}}
	key    = []byte("a signing key of thirty-two bytes")
)

func main() {
	server := &http.Server{Addr: os.Args[1], Handler: http.HandlerFunc(servePlan), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func servePlan(w http.ResponseWriter, r *http.Request) {
	var p plan
	if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	go func() {
		if err := p.run(); err != nil {
			log.Fatal(err)
		}
	}()
}

func (p plan) run() error {
	var requests errgroup.Group
	requests.SetLimit(maxInFlight)
	body, began := []byte(p.Body), time.Now()
	for i := range p.Requests {
		due := p.Duration * time.Duration(i) / time.Duration(p.Requests)
		time.Sleep(due.Truncate(groupEvery) - time.Since(began))
		requests.Go(func() error { return post(p.URL, "msg_"+strconv.Itoa(i), body) })
	}
	return requests.Wait()
}

func post(url, id string, body []byte) error {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
