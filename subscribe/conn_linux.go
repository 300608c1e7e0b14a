package subscribe

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// When the socket runs empty twice within denseInterval, the reader sleeps for batchDelay, because
// waking up for each frame costs more than reading it.
const (
	denseInterval = 200 * time.Microsecond
	batchDelay    = time.Millisecond
)

// A rawReadConn reads without telling the scheduler that a system call is under way, which is safe
// because the socket never blocks. An ordinary read wakes the runtime's monitor thread, and in a
// process that sleeps between frames that is half the cost of each. Only one Read may run at a time.
type rawReadConn struct {
	net.Conn
	raw     syscall.RawConn
	emptyAt time.Time // when the socket was last found empty

	// The call in progress, kept here because a closure over it would be allocated.
	attempt func(fd uintptr) bool
	buffer  []byte
	n       uintptr
	errno   syscall.Errno
}

func withRawReads(conn *net.TCPConn) (net.Conn, error) {
	raw, err := conn.SyscallConn()
	c := &rawReadConn{Conn: conn, raw: raw}
	c.attempt = c.readOnce
	return c, err
}

func (c *rawReadConn) readOnce(fd uintptr) (done bool) {
	for {
		c.n, _, c.errno = syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&c.buffer[0])), uintptr(len(c.buffer)))
		if c.errno == syscall.EAGAIN {
			last := c.emptyAt
			c.emptyAt = time.Now()
			if c.emptyAt.Sub(last) > denseInterval {
				return false
			}
			time.Sleep(batchDelay)
		} else if c.errno != syscall.EINTR {
			return true
		}
	}
}

func (c *rawReadConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.buffer = p
	err := c.raw.Read(c.attempt)
	c.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case c.errno != 0:
		return 0, os.NewSyscallError("read", c.errno)
	case c.n == 0:
		return 0, io.EOF
	}
	return int(c.n), nil
}
