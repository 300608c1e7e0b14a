//go:build unix

package subscribe

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
)

const hostInterval = "SUBSCRIBE_TEST_HOST_INTERVAL"

// TestMain can also be the benchmarks' host, whose work must not count as the reader's.
func TestMain(m *testing.M) {
	interval, err := time.ParseDuration(os.Getenv(hostInterval))
	if err != nil {
		os.Exit(m.Run())
	}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		frame, began := newNumbered(), time.Now()
		for seq := int64(1); err == nil; seq++ {
			time.Sleep(time.Until(began.Add(time.Duration(seq) * interval)))
			err = socket.Write(r.Context(), websocket.MessageBinary, frame.as(seq))
		}
	}))
	fmt.Println(host.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startHost(t testing.TB, interval time.Duration) (url string) {
	host := exec.Command(os.Args[0])
	host.Env = append(os.Environ(), hostInterval+"="+interval.String())
	stop, inErr := host.StdinPipe()
	out, outErr := host.StdoutPipe()
	if err := errors.Join(inErr, outErr, host.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stop.Close()
		_ = host.Wait()
	})
	url, _ = bufio.NewReader(out).ReadString('\n')
	return url
}

func usage() (cpu time.Duration, sleeps int64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), int64(u.Nvcsw) //nolint:unconvert // 32 bits on some systems
}

// BenchmarkRead gives the whole process's cost for a 5 KB frame that nobody wants.
func BenchmarkRead(b *testing.B) {
	for name, interval := range map[string]time.Duration{"400 a second": time.Second / 400, "flat out": 0} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			cpuBefore, sleepsBefore := usage()
			s := Stream{URL: startHost(b, interval), OnFrame: func(*Frame) error {
				if !b.Loop() {
					return io.EOF
				}
				return nil
			}}
			if err := s.Run(b.Context()); !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
			cpu, sleeps := usage()
			b.ReportMetric(float64((cpu-cpuBefore).Microseconds())/float64(b.N), "cpu-µs/op")
			b.ReportMetric(float64(sleeps-sleepsBefore)/float64(b.N), "wakes/op")
		})
	}
}
