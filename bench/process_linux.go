package main

import (
	"os/exec"
	"syscall"
)

func killAsGroup(command *exec.Cmd) {
	// The signal at the parent's death serves when nobody is left to cancel.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
