//go:build !linux

package subscribe

import "net"

func readQuietly(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
