package cli_test

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hookd/hookd/internal/simnet"
)

type terminal struct {
	*process
	keyboard, tty *os.File
	screen        output
}

// onTerminal starts a command on a new pseudo-terminal of 60 columns.
func (m *machine) onTerminal(args ...string) *terminal {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(m.t, err)
	check(m.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	check(m.t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(m.t, err)
	check(m.t, unix.IoctlSetWinsize(int(tty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 60}))
	m.t.Cleanup(func() { tty.Close(); keyboard.Close() })

	t := &terminal{process: m.command(args...), keyboard: keyboard, tty: tty}
	t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr = tty, tty, tty
	go func() { _, _ = io.Copy(&t.screen, keyboard) }()
	t.start()
	return t
}

func (t *terminal) echoes() bool {
	state, err := unix.IoctlGetTermios(int(t.tty.Fd()), unix.TCGETS)
	check(t.t, err)
	return state.Lflag&unix.ECHO != 0
}

func TestThePasswordIsNotEchoed(t *testing.T) {
	m := newMachine(t)
	m.serve("--allow", "alice.test")
	m.hostAlice()
	prompt := func() *terminal {
		term := m.onTerminal("login", "alice.test")
		term.await(&term.screen, "App password of alice.test")
		until(m.ctx, t, "echo is off", func() bool { return !term.echoes() })
		return term
	}

	term := prompt()
	term.interrupt().exits(1)
	equal(t, "echo after Ctrl-C", term.echoes(), true)

	term = prompt()
	fmt.Fprintln(term.keyboard, appPassword)
	term.await(&term.screen, "Logged in")
	lacks(t, term.screen.String(), appPassword)
	term.exits(0)
}

func TestATerminalGetsTheBarUnasked(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.alice.Fill(5, func(int) simnet.Op { return simnet.Post("old") })
	r := m.receiver()
	term := m.onTerminal("subs", "create", r.URL, "--secret", r.Secret, "--did", "alice.test", "--backfill")
	equal(t, "the bar's width", len(term.await(&term.screen, `\r(\[#+\] 100%[^\r]*)\r\n`)), 59)
	lacks(t, term.screen.String(), "\x1b")
	term.exits(0)
	m.onTerminal("backup", "-").exits(2)
}

func TestATerminalIsAskedBeforeASecondRotation(t *testing.T) {
	m := newMachine(t)
	m.serve()
	m.subscribe("--did", "alice.test")
	m.onTerminal("subs", "rotate-secret", "bot").exits(0)
	for typed, code := range map[string]int{"": 1, "y": 0} {
		before := m.tags()
		term := m.onTerminal("subs", "rotate-secret", "bot")
		term.await(&term.screen, `Go on\?`)
		fmt.Fprintln(term.keyboard, typed)
		term.exits(code)
		equal(t, "rotated after "+typed, m.tags() != before, code == 0)
	}
	m.onTerminal("subs", "rotate-secret", "bot", "--yes").exits(0)
}
