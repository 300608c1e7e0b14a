package simnet

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"
)

// WaitReaders waits until exactly count sockets are open.
func (j *Jetstream) WaitReaders(ctx context.Context, count int) error {
	return j.mu.await(ctx, func() bool { return len(j.readers) == count })
}

// Drop cuts every socket.
func (j *Jetstream) Drop() {
	j.mu.change(func() {
		for r := range j.readers {
			r.drop()
		}
		clear(j.readers)
	})
}

// Queries lists the query string of every socket opened so far.
func (j *Jetstream) Queries() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.queries)
}

func (j *Jetstream) subscribeEvents(w http.ResponseWriter, req *http.Request) {
	if !j.shouldServe(w, req, "subscribeEvents") {
		return
	}
	query := req.URL.Query()
	filter := rowFilter{query["kinds"], query["dids"], query["collections"]}
	problem := filter.refusal()
	cursor, err := strconv.ParseInt(query.Get("cursor"), 10, 64)
	if query.Has("cursor") && (err != nil || cursor < 0) {
		problem = "bad cursor"
	}
	if problem != "" {
		writeError(w, http.StatusBadRequest, "InvalidRequest", problem)
		return
	}

	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	r := &reader{drop: cancel} // Its position is the last seq that it has passed.
	var minCursor int64
	j.mu.change(func() {
		if !query.Has("cursor") || cursor > j.seq {
			cursor = j.seq + 1
		}
		if minCursor, r.position = j.minCursor, cursor-1; cursor >= minCursor {
			j.readers[r] = true
			j.queries = append(j.queries, req.URL.RawQuery)
		}
	})
	if cursor < minCursor {
		writeError(w, http.StatusBadRequest, "CursorTooOld", fmt.Sprint("the oldest cursor is ", minCursor))
		return
	}
	defer j.mu.change(func() { delete(j.readers, r) })
	conn, err := websocket.Accept(w, req, &websocket.AcceptOptions{Subprotocols: []string{"xrpc.v1.json"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	j.send(conn.CloseRead(ctx), conn, r, filter)
}

func (j *Jetstream) send(ctx context.Context, conn *websocket.Conn, r *reader, filter rowFilter) {
	var rows []*row
	next := func() bool {
		rows = j.rowsAfterLocked(r.position)
		return len(rows) > 0 && j.readers[r]
	}
	for j.mu.await(ctx, next) == nil {
		for _, row := range rows {
			r.position = row.seq
			if !filter.matches(row) {
				continue
			}
			// As on the real socket, a record that JSON cannot show is left out.
			if text, err := row.message(); err == nil && conn.Write(ctx, websocket.MessageText, text) != nil {
				return
			}
		}
	}
}

func (r *row) message() ([]byte, error) {
	var content any
	if r.payload != nil {
		if err := recordDecoder.Unmarshal(r.payload, &content); err != nil {
			return nil, err
		}
	}
	kind := rowKinds[r.kind]
	payload := object{
		"$type": "network.bsky.jetstream.subscribeEvents#" + kind, "seq": r.seq, "did": r.did,
		"time": time.UnixMicro(r.witnessed).UTC().Format("2006-01-02T15:04:05.000000Z"),
	}
	if kind != "commit" {
		payload[kind] = jsonForm{content}
	} else {
		payload["rev"], payload["operation"] = r.rev, rowOperations[r.kind]
		payload["collection"], payload["rkey"] = r.collection, r.rkey
		if r.kind != rowDelete {
			payload["cid"], payload["record"] = cidOf(r.payload).String(), jsonForm{content}
		}
	}
	return json.Marshal(object{"$type": "message", "payload": payload})
}

var recordDecoder = must(cbor.DecOptions{DefaultMapType: reflect.TypeFor[object](), MaxNestedLevels: 128}.DecMode())

// jsonForm marshals decoded CBOR as atproto JSON.
type jsonForm struct{ value any }

func (f jsonForm) MarshalJSON() ([]byte, error) {
	switch v := f.value.(type) {
	case object:
		fields := make(map[string]jsonForm, len(v))
		for name, field := range v {
			fields[name] = jsonForm{field}
		}
		return json.Marshal(fields)
	case []any:
		items := make([]jsonForm, len(v))
		for i, item := range v {
			items[i] = jsonForm{item}
		}
		return json.Marshal(items)
	case []byte:
		return json.Marshal(object{"$bytes": base64.RawStdEncoding.EncodeToString(v)})
	case cbor.Tag:
		if link, _ := v.Content.([]byte); v.Number == 42 && len(link) > 1 {
			return json.Marshal(object{"$link": "b" + lowerB32.EncodeToString(link[1:])})
		}
	case nil, bool, string, int64, uint64:
		return json.Marshal(v)
	}
	return nil, errors.New("outside the atproto data model")
}
