//go:build !linux

package subscribe

import "net"

func withRawReads(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
