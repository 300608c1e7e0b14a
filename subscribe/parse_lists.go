package subscribe

import (
	"bytes"
	"slices"

	"github.com/hookd/hookd/internal/atproto/dagcbor"
	"github.com/hookd/hookd/internal/atproto/syntax"
)

func (p *parser) ops(f *Frame) {
	var n int
	n, p.hasList = p.list(maxOps, errTooManyOps)
	f.Ops = f.Ops[:0]
	frameFault := p.fault
	for ; n > 0 && p.Err() == nil; n-- {
		// A fault in one operation costs only that operation.
		p.fault = nil
		if op := p.op(); p.fault == nil && op.Action != "" {
			f.Ops = append(f.Ops, op)
		} else {
			f.Withheld = true
		}
	}
	p.fault = frameFault
}

// op reads one operation, and returns the zero Op for one that cannot be used.
func (p *parser) op() (op Op) {
	if !p.next(dagcbor.TypeMap) {
		return Op{}
	}
	for n := p.Map(); n > 0 && p.Err() == nil; n-- {
		switch string(p.Text()) {
		case "action":
			op.Action = actionNamed(p.text())
		case "path":
			op.Path = p.text()
		case "cid":
			op.CID = p.link()
		case "prev":
			op.Prev = p.link()
		default:
			p.Skip()
		}
	}
	if op.Action == "delete" {
		op.CID = nil
	} else if op.CID == nil {
		return Op{}
	}
	op.Collection, op.RKey, _ = bytes.Cut(op.Path, []byte("/"))
	if !syntax.IsNSID(op.Collection) || !syntax.IsRecordKey(op.RKey) {
		return Op{}
	}
	return op
}

// actionNamed returns a constant, where converting name would allocate.
func actionNamed(name []byte) string {
	switch string(name) {
	case "create":
		return "create"
	case "update":
		return "update"
	case "delete":
		return "delete"
	}
	return ""
}

func (p *parser) labels(f *Frame) {
	var n int
	n, p.hasList = p.list(maxLabels, errTooManyLabels)
	f.Labels = f.Labels[:0]
	sources := make([][]byte, 0, maxLabelSources)
	for ; n > 0 && p.Err() == nil; n-- {
		label := p.Raw()
		f.Labels = append(f.Labels, label)
		src, fields := labelText(label, "src")
		switch {
		case fields > maxLabelFields:
			p.refuse(errLabelFields)
		case slices.ContainsFunc(sources, func(seen []byte) bool { return bytes.Equal(seen, src) }):
		case len(sources) == maxLabelSources:
			p.refuse(errLabelSources)
		default:
			sources = append(sources, src)
		}
	}
}

// labelText returns one string field of a label, if it has it, and how many fields it has.
// A label's shape is left for whoever checks its signature to judge.
func labelText(label []byte, key string) (value []byte, fields int) {
	s := dagcbor.NewScanner(label)
	fields = s.Map()
	for range fields {
		if string(s.Text()) == key && s.Peek() == dagcbor.TypeText {
			return s.Text(), fields
		}
		s.Skip()
	}
	return nil, fields
}
