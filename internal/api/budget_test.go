package api

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hookd/hookd/internal/wire"
)

// enqueueLarge queues events whose record key has keyBytes. An event holds its key twice.
func (w *world) enqueueLarge(path string, count, keyBytes int) {
	for i := range count {
		w.enqueue(path, w.deletions(strings.Repeat(fmt.Sprint(i), keyBytes))...)
	}
}

// A stalledWriter is the connection of a client that reads nothing large until it is released.
type stalledWriter struct {
	*httptest.ResponseRecorder
	heldBytes *atomic.Int64
	release   chan struct{}
}

func (w stalledWriter) Write(p []byte) (int, error) {
	if len(p) > smallBytes {
		w.heldBytes.Add(int64(len(p)))
		<-w.release
	}
	return w.ResponseRecorder.Write(p)
}

func TestStalledReadersHoldBoundedMemoryAndDelayNoSmallAnswer(t *testing.T) {
	const readers, eventBytes = 24, 1 << 20
	w := newWorld(t)
	guest := w.bearer(read[wire.Key](w.as(w.guest).do("POST /v1/keys")).Key)
	stalled, other := guest.create(), w.admin.create()
	for _, path := range []string{stalled, other} {
		w.admin.do("POST " + path + "/pause").is(200)
		w.enqueueLarge(path, 1, eventBytes/2)
	}

	var heldBytes atomic.Int64
	var reading sync.WaitGroup
	release := make(chan struct{})
	for range readers {
		reading.Go(func() {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, stalled+"/events", nil)
			request.Header.Set("Authorization", "Bearer "+guest.credential(""))
			writer := stalledWriter{httptest.NewRecorder(), &heldBytes, release}
			w.handler.ServeHTTP(writer, request)
			if writer.Code != http.StatusOK || writer.Body.Len() < eventBytes {
				t.Errorf("a reader that waited got status %d and %d bytes", writer.Code, writer.Body.Len())
			}
		})
	}
	eventually(t, "the budget to fill", func() bool { return heldBytes.Load() > maxLargeAnswerBytes-2*eventBytes })
	guest.do("GET " + stalled).is(200)
	equal(t, "the admin's events", len(read[wire.EventList](w.admin.do("GET "+other+"/events")).Events), 1)
	if held := heldBytes.Load(); held > maxLargeAnswerBytes {
		t.Errorf("stalled readers hold %d bytes, want at most %d", held, maxLargeAnswerBytes)
	}
	close(release)
	reading.Wait()
}

func TestAPageOfLargeEventsEndsEarly(t *testing.T) {
	w := newWorld(t)
	path := w.admin.create()
	w.admin.do("POST " + path + "/pause").is(200)
	w.enqueueLarge(path, 3, maxPageBytes/4)
	first := read[wire.EventList](w.admin.do("GET " + path + "/events"))
	rest := read[wire.EventList](w.admin.do("GET " + path + "/events?cursor=" + first.Cursor))
	equal(t, "page sizes", fmt.Sprint(len(first.Events), len(rest.Events)), "2 1")
	equal(t, "last cursor", rest.Cursor, "")
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	w := newWorld(t)
	padding := strings.Repeat(" ", smallBytes)
	statuses := together(4*maxLargeBodies, func(i int) reply {
		return w.admin.do("POST /v1/keys", "%s%s", padding, []string{"{}", "not JSON"}[i%2])
	})
	equal(t, "statuses", fmt.Sprint(statuses), fmt.Sprintf("map[201:%d 400:%[1]d]", 2*maxLargeBodies))
}

func TestTooManyDIDsForOneBodyAreToldWhatToDo(t *testing.T) {
	w := newWorld(t)
	filters := func(dids int) string {
		var all []string
		for i := 0; dids > 0; i, dids = i+1, dids-wire.MaxListLength {
			all = append(all, `{"dids": [`+strings.ReplaceAll(numbered(fmt.Sprint("did:plc:", i, "%023d"), min(dids, wire.MaxListLength)), " ", "")+`]}`)
		}
		return strings.Join(all, ",")
	}
	w.admin.post(filters(61_000)).refuses(413, "about 59000 DIDs", "several subscriptions")
	equal(t, "filters", len(w.admin.post(filters(59_000)).sub().Filters), 6)
	w.admin.post(`{"dids": [`+numbered("did:plc:%024d", wire.MaxListLength+1)+`]}`).refuses(400, "filters[0].dids", "another filter")
}

// Some clients, such as Python's, read no answer until they have sent the whole body.
func TestABodyThatIsTooLargeCanBeSentToItsEnd(t *testing.T) {
	w := newWorld(t)
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, w.url+"/v1/subscriptions", bytes.NewReader(make([]byte, maxDiscardedBytes))))
	request.Header.Set("Authorization", "Bearer "+adminToken)
	conn := must(net.Dial("tcp", request.Host))
	defer conn.Close()
	if err := request.Write(conn); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply{t, "POST", response.StatusCode, response.Header, must(io.ReadAll(response.Body))}.refuses(413, "several subscriptions")
}
