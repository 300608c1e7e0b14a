// Package wakeup tells a goroutine that it has work, without waiting for it.
package wakeup

// Send puts a value into c, which must have room for one. If one is there already, it stands for both.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
