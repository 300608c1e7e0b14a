package subscribe

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// Frames closer together than dense are left to gather for a moment, since waking for each costs more than reading it.
const (
	dense  = 200 * time.Microsecond
	gather = time.Millisecond
)

// A quietConn reads without telling the scheduler that a system call is under way, which is safe
// because the socket never blocks. An ordinary read wakes the runtime's monitor thread, and in a
// process that sleeps between frames that is half the cost of each. Only one Read may run at a time.
type quietConn struct {
	net.Conn
	raw     syscall.RawConn
	emptyAt time.Time // when the socket was last found empty

	// The call in progress, kept here because a closure over it would be allocated.
	attempt func(fd uintptr) bool
	buffer  []byte
	n       uintptr
	errno   syscall.Errno
}

func readQuietly(conn *net.TCPConn) (net.Conn, error) {
	raw, err := conn.SyscallConn()
	c := &quietConn{Conn: conn, raw: raw}
	c.attempt = c.readOnce
	return c, err
}

func (c *quietConn) readOnce(fd uintptr) (done bool) {
	for {
		c.n, _, c.errno = syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&c.buffer[0])), uintptr(len(c.buffer)))
		if c.errno == syscall.EAGAIN {
			last := c.emptyAt
			if c.emptyAt = time.Now(); c.emptyAt.Sub(last) > dense {
				return false
			}
			time.Sleep(gather)
		} else if c.errno != syscall.EINTR {
			return true
		}
	}
}

func (c *quietConn) Read(p []byte) (int, error) {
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
