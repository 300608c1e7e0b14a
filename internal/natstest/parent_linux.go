package natstest

import (
	"os/exec"
	"syscall"
)

// endWithParent keeps a test that times out from leaving servers behind.
func endWithParent(process *exec.Cmd) {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
