package verify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/simnet"
)

func open(car []byte) (*Repo, error) {
	return OpenRepo(bytes.NewReader(car), int64(len(car)), testDID, testKey, testNow)
}

// list returns the paths after the one given. It fails if a record is not the one that its CID names.
func list(r *Repo, after string) (paths []string, missing int, err error) {
	missing, err = r.Walk(after, func(path string, cid, record []byte) error {
		if !bytes.Equal(cid, dagcbor.Sum(record)) {
			return fmt.Errorf("%s has the wrong record", path)
		}
		paths = append(paths, path)
		return nil
	})
	return paths, missing, err
}

func exampleRepo(size int) (car []byte, paths []string) {
	b, records := blockMap{}, map[string][]byte{}
	for i := range size {
		records[fmt.Sprint("a.b.c/", i)] = b.add(object{"n": i / 2}) // so that paths share records
	}
	return b.commit(b.tree(records), nil).Blocks, slices.Sorted(maps.Keys(records))
}

func TestWalkFromAnywhere(t *testing.T) {
	for _, size := range []int{0, 1, 150} {
		car, paths := exampleRepo(size)
		r := must(open(car))
		var walks sync.WaitGroup
		for i, after := range append([]string{""}, paths...) {
			for _, after := range []string{after, after + "!"} {
				walks.Go(func() {
					if got, missing, err := list(r, after); !slices.Equal(got, paths[i:]) || missing > 0 || err != nil {
						t.Errorf("after %q: got %d paths, %d missing, %v", after, len(got), missing, err)
					}
				})
			}
		}
		walks.Wait()
	}
}

// A disk counts its reads, and fails them once err is set.
type disk struct {
	data  []byte
	reads int
	err   error
}

func (d *disk) ReadAt(p []byte, offset int64) (int, error) {
	if d.reads++; d.err != nil {
		return 0, d.err
	}
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

func TestWalkSeeksAndStops(t *testing.T) {
	car, paths := exampleRepo(2000)
	d := &disk{data: car}
	r := must(OpenRepo(d, int64(len(car)), testDID, testKey, testNow))
	d.reads = 0
	enough := errors.New("enough")
	_, err := r.Walk(paths[1500], func(string, []byte, []byte) error { return enough })
	if !errors.Is(err, enough) || d.reads > 25 {
		t.Errorf("got %v after %d reads", err, d.reads)
	}
}

func TestDiskErrorsAreNotRejections(t *testing.T) {
	car, _ := exampleRepo(10)
	d := &disk{data: car}
	r := must(OpenRepo(d, int64(len(car)), testDID, testKey, testNow))
	d.err = errors.New("disk on fire")
	_, _, walkErr := list(r, "")
	_, openErr := OpenRepo(d, int64(len(car)), testDID, testKey, testNow)
	for _, err := range []error{walkErr, openErr} {
		if _, rejected := errors.AsType[Rejection](err); rejected || !errors.Is(err, d.err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOpenRepoRejections(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*draft)
		want Rejection
	}{
		"empty":           {func(d *draft) { d.Blocks = nil }, errCAR},
		"truncated":       {func(d *draft) { d.Blocks = d.Blocks[:len(d.Blocks)-1] }, errCAR},
		"altered record":  {func(d *draft) { d.Blocks = bytes.Replace(d.Blocks, []byte("honest"), []byte("forged"), 1) }, errBlock},
		"large block":     {func(d *draft) { d.pad(1, maxRepoBlockSize+1) }, errTooLarge},
		"no commit block": {func(d *draft) { d.omit(d.CID) }, errCommit},
		"another account": {func(d *draft) { d.resign("did", "did:web:other.example") }, errCommitMismatch},
		"tomorrow's":      {func(d *draft) { d.moveRev(24 * time.Hour) }, errFutureRev},
		"unsigned":        {func(d *draft) { d.replace(unsignedCommit(d.data)) }, ErrSignature},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDraft()
			tc.edit(d)
			_, err := open(d.Blocks)
			wantRejection(t, err, tc.want)
		})
	}
}

func TestOneRecordCannotFillARepository(t *testing.T) {
	b, records := blockMap{}, map[string][]byte{}
	large := b.add(object{"text": strings.Repeat("x", 1e6)})
	for i := range 1000 {
		records[fmt.Sprint("a.b.c/", i)] = large
	}
	_, err := must(open(b.commit(b.tree(records), nil).Blocks)).Walk("", func(string, []byte, []byte) error { return nil })
	wantRejection(t, err, errTooLarge)
}

func download(n *simnet.Network, a *simnet.Account, since string) []byte {
	response, err := http.Get(n.URL + "/xrpc/com.atproto.sync.getRepo?did=" + a.DID + "&since=" + since)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return must(io.ReadAll(response.Body))
}

func openAccount(a *simnet.Account, car []byte) *Repo {
	return must(OpenRepo(bytes.NewReader(car), int64(len(car)), a.DID, must(ParseKey(a.PublicKey())), time.Now()))
}

func numberedPost(i int) simnet.Op { return simnet.Post(fmt.Sprint("post ", i)) }

func TestWholeAndPartialExports(t *testing.T) {
	n := newNetwork(t, simnet.Options{})
	a := n.NewAccount("")
	a.Fill(500, numberedPost)
	since := a.Rev()
	last := a.Write(simnet.Post("the last"))

	r := openAccount(a, download(n, a, ""))
	if paths, missing, err := list(r, ""); len(paths) != 501 || missing > 0 || err != nil || r.Rev != a.Rev() {
		t.Errorf("whole: rev %s, %d paths, %d missing, %v", r.Rev, len(paths), missing, err)
	}
	paths, missing, err := list(openAccount(a, download(n, a, since)), "")
	if !slices.Equal(paths, []string{last.Collection + "/" + last.RKey}) || missing == 0 || err != nil {
		t.Errorf("partial: %q, %d missing, %v", paths, missing, err)
	}
}

func FuzzRepo(f *testing.F) {
	car, paths := exampleRepo(12)
	f.Add(car, "a.b.c/3")
	f.Fuzz(func(t *testing.T, car []byte, after string) {
		r, err := open(car)
		if _, rejected := errors.AsType[Rejection](err); rejected {
			return
		}
		got, missing, err := list(must(r, err), after)
		want := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return path <= after || (missing > 0 && !slices.Contains(got, path))
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %d missing, %v", got, missing, err)
		}
	})
}

func BenchmarkRepo(b *testing.B) {
	const records = 50_000
	n := newNetwork(b, simnet.Options{})
	a := n.NewAccount("")
	a.Fill(records, numberedPost)
	car := download(n, a, "")
	for b.Loop() {
		must(openAccount(a, car).Walk("", func(string, []byte, []byte) error { return nil }))
	}
	b.ReportMetric(float64(b.N)*records/b.Elapsed().Seconds(), "records/s")
}
