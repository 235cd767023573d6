//go:build !linux

package main

import "os/exec"

// killAsGroup has nothing to do here: the peers are built only for Linux.
func killAsGroup(*exec.Cmd) {}
