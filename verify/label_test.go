package verify

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/simnet"
)

const labelTime = "2026-01-02T03:04:05.000Z"

func unsignedLabel() object {
	return object{"ver": 1, "src": testDID, "uri": "did:web:a.example", "val": "Spam", "cts": labelTime}
}

func TestLabelFields(t *testing.T) {
	for name, tc := range map[string]struct {
		signed, added object
		want          Rejection
	}{
		"plain":                 {},
		"neg false, signed":     {signed: object{"neg": false}},
		"nulls, signed":         {signed: object{"neg": nil, "cid": nil, "exp": nil}},
		"outside the schema":    {added: object{"$type": "com.atproto.label.defs#label", "id": 7}},
		"neg false, added":      {added: object{"neg": false}, want: ErrSignature},
		"negation undone":       {signed: object{"neg": true}, added: object{"neg": false}, want: ErrSignature},
		"value changed":         {added: object{"val": "ham"}, want: ErrSignature},
		"expiry added":          {added: object{"exp": labelTime}, want: ErrSignature},
		"signed more than that": {signed: object{"id": 7}, want: ErrSignature},
		"no signature":          {added: object{"sig": nil}, want: ErrSignature},
		"another source":        {signed: object{"src": "did:web:other.example"}, want: errLabelSource},
		"version 2":             {signed: object{"ver": 2}, want: errLabel},
		"long value":            {signed: object{"val": strings.Repeat("x", 129)}, want: errLabel},
		"no subject":            {signed: object{"uri": ""}, want: errLabel},
		"bad CID":               {signed: object{"cid": "bafy"}, want: errLabel},
		"time without a zone":   {signed: object{"cts": "2026-01-02T03:04:05"}, want: errLabel},
		"bad expiry":            {signed: object{"exp": "never"}, want: errLabel},
		"neg is a number":       {signed: object{"neg": 1}, want: errLabel},
	} {
		t.Run(name, func(t *testing.T) {
			l := unsignedLabel()
			for field, value := range tc.signed {
				l[field] = value
			}
			sign(l)
			for field, value := range tc.added {
				l[field] = value
			}
			_, err := CheckLabel(encode(l), testDID, testKey)
			wantRejection(t, err, tc.want)
		})
	}
}

func TestLabelEncodings(t *testing.T) {
	rejection := func(raw []byte, want Rejection) {
		t.Helper()
		_, err := CheckLabel(raw, testDID, testKey)
		wantRejection(t, err, want)
	}
	l := sign(unsignedLabel())
	unsorted := []byte{cborMap | 6}
	for _, name := range []string{"ver", "src", "uri", "val", "cts", "sig"} {
		unsorted = append(append(unsorted, encode(name)...), encode(l[name])...)
	}
	rejection(unsorted, "")
	rejection(append(bytes.Clone(unsorted), 0), errLabel)
	unsorted[0]++
	rejection(append(unsorted, "\x63val\x63ham"...), errLabel)

	for len(l) < maxFields {
		l[fmt.Sprint("extra", len(l))] = true
	}
	rejection(encode(l), "")
	l["one more"] = true
	rejection(encode(l), errLabel)

	l = sign(unsignedLabel())
	l["sig"] = highS(l["sig"].([]byte))
	rejection(encode(l), ErrSignature)
}

// highS returns the other valid form of a K-256 signature, which the protocol forbids.
func highS(sig []byte) []byte {
	s := new(big.Int).Sub(k256Order, new(big.Int).SetBytes(sig[scalarSize:]))
	return append(bytes.Clone(sig[:scalarSize]), s.FillBytes(make([]byte, scalarSize))...)
}

func TestSimulatedLabelers(t *testing.T) {
	n := newNetwork(t, simnet.Options{})
	for _, c := range []simnet.Curve{simnet.K256, simnet.P256} {
		labeler := n.NewLabeler("", simnet.WithCurve(c))
		key := must(ParseKey(labeler.LabelKey()))
		sent := simnet.Label{URI: "at://" + testDID + "/a.b.c/d", CID: textCID(dagcbor.Sum(nil)), Val: "!warn", Neg: true, Cts: testNow, Exp: testNow}
		want := Label{labeler.DID, sent.URI, sent.CID, "!warn", labelTime, labelTime, true}
		if got, err := CheckLabel(labeler.Sign(sent), labeler.DID, key); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		sent.WrongKey = true
		_, err := CheckLabel(labeler.Sign(sent), labeler.DID, key)
		wantRejection(t, err, ErrSignature)
	}
}

// Without the key, no change to a label can make it say anything else.
func FuzzLabel(f *testing.F) {
	raw := encode(sign(unsignedLabel()))
	want := must(CheckLabel(raw, testDID, testKey))
	f.Add(raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := CheckLabel(raw, testDID, testKey)
		if _, rejected := errors.AsType[Rejection](err); !rejected && got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}
