package simnet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"
)

func (j *Jetstream) archive() (segments []*segment, tip int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.segments, j.sealed
}

func (s *segment) describe() object {
	return object{"name": s.name(), "index": s.index, "checksum": s.tag(), "minSeq": s.minSeq, "maxSeq": s.maxSeq}
}

type blockRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// plan returns the runs of blocks that may hold a match, and how many blocks that is.
func (s *segment) plan(f rowFilter, after, through int64) (runs []blockRange, count int) {
	for i, b := range s.blocks {
		if b.maxSeq <= after || b.minSeq > through || s.path == "" && !slices.ContainsFunc(b.rows, f.matches) {
			continue
		}
		count++
		if n := len(runs); n > 0 && runs[n-1].Last == i-1 {
			runs[n-1].Last = i
		} else {
			runs = append(runs, blockRange{i, i})
		}
	}
	return runs, count
}

func (j *Jetstream) planSnapshot(w http.ResponseWriter, r *http.Request) {
	request := struct {
		rowFilter
		After  int64 `json:"afterSeq"`
		Before int64 `json:"beforeSeq"`
	}{Before: math.MaxInt64}
	err := json.NewDecoder(r.Body).Decode(&request)
	problem := request.refusal()
	if err != nil || request.After < 0 || request.Before <= request.After {
		problem = "bad body or bounds"
	}
	if problem != "" {
		writeError(w, http.StatusBadRequest, "InvalidRequest", problem)
		return
	}

	segments, tip := j.archive()
	tip = min(tip, request.Before)
	entries, through := []object{}, tip
	room := cmp.Or(j.options.PageSize, 100_000)
	for _, s := range segments {
		runs, count := s.plan(request.rowFilter, request.After, tip)
		if count == 0 {
			continue
		}
		entry := s.describe()
		entries = append(entries, entry)
		last := s.maxSeq
		if count*4 >= len(s.blocks)*3 {
			entry["mode"] = "segment"
			room--
		} else {
			runs = runs[:min(len(runs), room)]
			entry["mode"], entry["blocks"] = "blocks", runs
			last = s.blocks[runs[len(runs)-1].Last].maxSeq
			room -= len(runs)
		}
		if room == 0 {
			through = min(last, tip)
			break
		}
	}
	writeJSON(w, http.StatusOK, object{"sealedTipSeq": tip, "plannedThroughSeq": through, "segments": entries})
}

func (j *Jetstream) listSegments(w http.ResponseWriter, r *http.Request) {
	segments, _ := j.archive()
	limit, limitErr := strconv.Atoi(cmp.Or(r.FormValue("limit"), "100"))
	from, cursorErr := strconv.Atoi(cmp.Or(r.FormValue("cursor"), "0"))
	if limitErr != nil || cursorErr != nil || limit <= 0 || from < 0 || from > len(segments) {
		writeError(w, http.StatusBadRequest, "InvalidRequest", "bad limit or cursor")
		return
	}
	to := min(len(segments), from+min(limit, cmp.Or(j.options.PageSize, 1000)))
	entries := []object{}
	for _, s := range segments[from:to] {
		entry := s.describe()
		entry["sizeBytes"], entry["eventCount"] = s.size, s.count
		entry["minWitnessedAt"], entry["maxWitnessedAt"] = s.minTime, s.maxTime
		entries = append(entries, entry)
	}
	page := object{"segments": entries}
	if to < len(segments) {
		page["cursor"] = strconv.Itoa(to)
	}
	writeJSON(w, http.StatusOK, page)
}

func (j *Jetstream) findSegment(w http.ResponseWriter, name string) *segment {
	segments, _ := j.archive()
	if i := slices.IndexFunc(segments, func(s *segment) bool { return s.name() == name }); i >= 0 {
		return segments[i]
	}
	writeError(w, http.StatusNotFound, "SegmentNotFound", "")
	return nil
}

func (j *Jetstream) getSegment(w http.ResponseWriter, r *http.Request) {
	if s := j.findSegment(w, r.FormValue("name")); s != nil {
		j.download(w, r, s, s.tag(), 0, s.size)
	}
}

func (j *Jetstream) getBlock(w http.ResponseWriter, r *http.Request) {
	s := j.findSegment(w, r.FormValue("segment"))
	if s == nil {
		return
	}
	i, err := strconv.Atoi(r.FormValue("blockIndex"))
	if err != nil || i < 0 || i >= len(s.blocks) {
		writeError(w, http.StatusNotFound, "BlockNotFound", "")
		return
	}
	j.download(w, r, s, fmt.Sprintf("%s:%d", s.tag(), i), s.blocks[i].offset, s.blocks[i].size)
}

func (j *Jetstream) download(w http.ResponseWriter, r *http.Request, s *segment, tag string, offset, size int64) {
	var content io.ReaderAt = bytes.NewReader(s.data)
	if s.path != "" {
		file, err := os.Open(s.path)
		if err != nil {
			writeError(w, http.StatusInternalServerError, "InternalError", err.Error())
			return
		}
		defer file.Close()
		content = file
	}
	j.mu.Lock()
	if j.shortLeft > 0 {
		j.shortLeft--
		w = &shortWriter{w, j.shortSize}
	}
	j.mu.Unlock()
	w.Header().Set("ETag", `"`+tag+`"`)
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(content, offset, size))
}

// shortWriter sends less than the Content-Length, after which the HTTP server closes the connection.
type shortWriter struct {
	http.ResponseWriter
	left int
}

func (w *shortWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}
