package match

import (
	"bytes"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
)

// maxDepth only protects the stack. Whether a record nests too deeply is for dagcbor.AppendJSON to say.
const maxDepth = 256

// record answers questions about one record, doing each piece of work only when first asked.
type record struct {
	cbor   []byte // nil if there is none
	author []byte

	scanned bool
	content content

	scannedPost bool
	post        postContent

	folded [textFieldCount]bool
	texts  [textFieldCount]searchText

	foundHosts bool
	hosts      linkHosts

	converted, valid bool
	json             []byte
}

// content is what filters search for in a record. The slices alias its bytes.
type content struct {
	references [][]byte // DIDs and at:// URIs that are not the author's own
	text       []byte
	tags       [][]byte
	selfLabels [][]byte
	values     int // how many the record holds, at any depth
}

func (r *record) reset() {
	c := &r.content
	*c = content{references: emptied(c.references), tags: emptied(c.tags), selfLabels: emptied(c.selfLabels)}
	r.cbor, r.author = nil, nil
	if r.scannedPost {
		r.post.reset()
	}
	r.scanned, r.scannedPost, r.foundHosts, r.converted = false, false, false, false
	clear(r.folded[:])
}

func emptied(s [][]byte) [][]byte {
	clear(s)
	return s[:0]
}

// read scans the record. For a malformed one it returns what came before the fault.
func (r *record) read() *content {
	if !r.scanned && r.cbor != nil {
		r.scanned = true
		s := dagcbor.NewScanner(r.cbor)
		r.scan(&s, atTop, 0)
	}
	return &r.content
}

// readPost is read for the parts of a post that few filters look at.
func (r *record) readPost() *postContent {
	if !r.scannedPost && r.cbor != nil {
		r.scannedPost = true
		s := dagcbor.NewScanner(r.cbor)
		r.post.scan(&s, inTop, 0)
	}
	return &r.post
}

func (r *record) words(field textField) *searchText {
	words := &r.texts[field]
	switch {
	case r.folded[field]:
	case field == fieldText:
		c := r.read()
		words.set([][]byte{c.text}, c.tags)
	default:
		words.set(r.readPost().texts[field], nil)
	}
	r.folded[field] = true
	return words
}

func (r *record) linkHosts() *linkHosts {
	if !r.foundHosts {
		r.foundHosts = true
		r.hosts.set(r.readPost().links)
	}
	return &r.hosts
}

// deliverable reports whether the record converts to JSON, which is then in r.json. A record that
// does not is never given to a receiver, so it must not match by its content.
func (r *record) deliverable() bool {
	if !r.converted {
		r.converted, r.valid = true, false
		if r.cbor != nil {
			if json, err := dagcbor.AppendJSON(r.json[:0], r.cbor); err == nil {
				r.json, r.valid = json, true
			}
		}
	}
	return r.valid
}

// place is the position of the scan in a record. It follows the paths text, tags[],
// facets[].features[].tag and labels.values[].val.
type place uint8

const (
	elsewhere place = iota
	atTop
	atText
	atTags
	atTag
	atFacets
	atFacet
	atFeatures
	atFeature
	atLabels
	atLabelList
	atLabel
	atLabelValue
)

func (p place) field(key []byte) place {
	switch {
	case p == atTop && string(key) == "text":
		return atText
	case p == atTop && string(key) == "tags":
		return atTags
	case p == atTop && string(key) == "facets":
		return atFacets
	case p == atTop && string(key) == "labels":
		return atLabels
	case p == atFacet && string(key) == "features":
		return atFeatures
	case p == atFeature && string(key) == "tag":
		return atTag
	case p == atLabels && string(key) == "values":
		return atLabelList
	case p == atLabel && string(key) == "val":
		return atLabelValue
	}
	return elsewhere
}

func (p place) element() place {
	switch p {
	case atTags:
		return atTag
	case atFacets:
		return atFacet
	case atFeatures:
		return atFeature
	case atLabelList:
		return atLabel
	}
	return elsewhere
}

// scan reads one value, and reports whether it is worth going on.
func (r *record) scan(s *dagcbor.Scanner, at place, depth int) bool {
	if depth > maxDepth {
		return false
	}
	r.content.values++
	switch s.Peek() {
	case dagcbor.TypeMap:
		for range s.Map() {
			key := s.Text()
			r.noteReference(key)
			if !r.scan(s, at.field(key), depth+1) {
				return false
			}
		}
	case dagcbor.TypeArray:
		for range s.Array() {
			if !r.scan(s, at.element(), depth+1) {
				return false
			}
		}
	case dagcbor.TypeText:
		r.noteString(s.Text(), at)
	default:
		s.Skip()
	}
	return s.Err() == nil
}

func (r *record) noteString(s []byte, at place) {
	r.noteReference(s)
	switch c := &r.content; at {
	case atText:
		c.text = s
	case atTag:
		c.tags = append(c.tags, s)
	case atLabelValue:
		c.selfLabels = append(c.selfLabels, s)
	}
}

// noteReference keeps a DID, or an at:// URI and its DID. Leaving out the author's own here is what
// keeps a subject's records from matching it.
func (r *record) noteReference(s []byte) {
	did, isURI := bytes.CutPrefix(s, []byte("at://"))
	if !bytes.HasPrefix(did, []byte("did:")) {
		return
	}
	if end := bytes.IndexAny(did, "/?#"); isURI && end >= 0 {
		did = did[:end]
	}
	if bytes.Equal(did, r.author) {
		return
	}
	r.content.references = append(r.content.references, did)
	if isURI {
		r.content.references = append(r.content.references, s)
	}
}
