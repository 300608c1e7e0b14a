package deliver

// SetFileLimit makes a Dispatcher that has no targets yet act as if the process could open n files.
func (d *Dispatcher) SetFileLimit(n int) { d.setFileLimit(n) }

// FillBodyMemory makes a Dispatcher stream every body that is not small.
func (d *Dispatcher) FillBodyMemory() { d.bodies.kept.Add(maxBodyMemory) }

// InUse returns the slots that are granted, those that are queued, and the bytes of kept bodies.
func (d *Dispatcher) InUse() [3]int {
	d.mu.Lock()
	defer d.mu.Unlock()
	use := [3]int{2: int(d.bodies.kept.Load())}
	for sp := range speeds {
		use[0] += d.slots.granted[sp]
		use[1] += d.slots.queues[sp].Len()
	}
	return use
}

// Whole counts the senders that are not packed.
func (d *Dispatcher) Whole() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.senders)
}
