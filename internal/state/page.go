package state

// A Page is part of a list.
type Page[T any] struct {
	Items []T
	Next  uint64 // where the next page starts; 0 if nothing follows

	limit int
	last  uint64
}

func newPage[T any](limit int) Page[T] { return Page[T]{Items: []T{}, limit: limit} }

// add reports false, and leaves the item out, if the page is full.
func (p *Page[T]) add(position uint64, item func() T) bool {
	if len(p.Items) >= p.limit {
		p.Next = p.last
		return false
	}
	p.Items, p.last = append(p.Items, item()), position
	return true
}
