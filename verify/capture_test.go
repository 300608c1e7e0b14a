package verify

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

// These tests read traffic recorded from the reference PDS and the Ozone labeler.

var afterCapture = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

func capturedFrames(t *testing.T, name string) (frames []frame) {
	for data := sharedFile(t, "pds-capture/"+name); len(data) > 0; {
		end := 4 + binary.LittleEndian.Uint32(data)
		frames, data = append(frames, parseFrame(data[4:end])), data[end:]
	}
	return frames
}

func fromJSON[T any](data []byte) (v T) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	err := d.Decode(&v)
	return must(v, err)
}

func capturedRows[T any](t *testing.T, name string) (rows []T) {
	for line := range bytes.Lines(sharedFile(t, "pds-capture/"+name)) {
		rows = append(rows, fromJSON[T](line))
	}
	return rows
}

type didDocument struct {
	ID                 string
	VerificationMethod []struct{ Type, PublicKeyMultibase string }
}

func (d didDocument) key() *Key {
	return must(ParseKey(d.VerificationMethod[0].Type, d.VerificationMethod[0].PublicKeyMultibase))
}

func capturedDocuments(t *testing.T) map[string]didDocument {
	return fromJSON[map[string]didDocument](sharedFile(t, "pds-capture/did_docs.json"))
}

type row struct {
	Seq                                              int64
	DID, Rev, Operation, Collection, RKey, CID, Prev string
	Record                                           object
}

func capturedOps(t *testing.T) []row {
	return slices.DeleteFunc(capturedRows[row](t, "expected.jsonl"), func(r row) bool { return r.Operation == "" })
}

func TestCapturedCommits(t *testing.T) {
	docs, want := capturedDocuments(t), capturedOps(t)
	var v Verifier
	var got []row
	var invertible, complete int
	for _, f := range capturedFrames(t, "frames.bin") {
		if f.Blocks == nil {
			continue
		}
		result, err := v.Commit(f.commit(), docs[f.Repo+f.DID].key(), afterCapture)
		if err != nil || result.Refused > 0 || result.Hidden {
			t.Fatalf("frame %d: got %+v, %v", f.Seq, result, err)
		}
		if f.PrevData != nil {
			invertible++
		}
		if result.Complete {
			complete++
		}
		for _, op := range result.Ops {
			r := row{Seq: f.Seq, DID: f.Repo, Rev: f.Rev, Operation: op.Action, CID: textCID(op.CID), Prev: textCID(op.Prev)}
			r.Collection, r.RKey, _ = strings.Cut(string(op.Path), "/")
			if op.Record != nil {
				r.Record = fromJSON[object](must(dagcbor.AppendJSON(nil, op.Record)))
			}
			got = append(got, r)
		}
	}
	t.Logf("%d operations; %d of the %d commits that have prevData are complete", len(got), complete, invertible)
	if len(got) != len(want) || complete != invertible {
		t.Fatalf("want %d operations, and all complete", len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("got %+v, want %+v", got[i], want[i])
		}
	}
}

func TestCapturedRepos(t *testing.T) {
	docs, ops := capturedDocuments(t), capturedOps(t)
	accounts := fromJSON[struct{ Accounts map[string]string }](sharedFile(t, "pds-capture/manifest.json")).Accounts
	for _, name := range []string{"alice", "bob", "carol"} {
		did, car := accounts[name], sharedFile(t, "pds-capture/repo_"+name+".car")
		r := must(OpenRepo(bytes.NewReader(car), int64(len(car)), did, docs[did].key(), afterCapture))
		got, want := map[string]string{}, map[string]string{}
		for _, op := range ops {
			if path := op.Collection + "/" + op.RKey; op.DID == did && op.Rev <= r.Rev {
				if want[path] = op.CID; op.CID == "" {
					delete(want, path)
				}
			}
		}
		missing, err := r.Walk("", func(path string, _, record []byte) error {
			got[path] = textCID(dagcbor.Sum(record))
			return nil
		})
		if err != nil || missing > 0 || len(got) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %d records, %d missing, %v; want %d", name, len(got), missing, err, len(want))
		}
	}
}

func TestCapturedLabels(t *testing.T) {
	doc := fromJSON[didDocument](sharedFile(t, "pds-capture/labeler_did_doc.json"))
	var got []Label
	for _, f := range capturedFrames(t, "labels.bin") {
		for _, raw := range f.Labels {
			got = append(got, must(CheckLabel(raw, doc.ID, doc.key())))
		}
	}
	if want := capturedRows[Label](t, "expected_labels.jsonl"); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCapturedLabelsCannotBeChanged(t *testing.T) {
	doc := fromJSON[didDocument](sharedFile(t, "pds-capture/labeler_did_doc.json"))
	for _, f := range capturedFrames(t, "labels.bin") {
		honest := decode[object](f.Labels[0])
		change := func(field string, value any, labeler string, want Rejection) {
			t.Helper()
			l := maps.Clone(honest)
			l[field] = value
			_, err := CheckLabel(encode(l), labeler, doc.key())
			wantRejection(t, err, want)
		}
		change("val", honest["val"], doc.ID, "")
		for field, value := range (object{
			"val": "other", "uri": testDID, "cid": textCID(dagcbor.Sum(nil)), "cts": labelTime, "exp": labelTime,
			"neg": honest["neg"] != true, "sig": highS(honest["sig"].([]byte)),
		}) {
			change(field, value, doc.ID, ErrSignature)
		}
		change("src", testDID, doc.ID, errLabelSource)
		change("src", testDID, testDID, ErrSignature)
	}
}
