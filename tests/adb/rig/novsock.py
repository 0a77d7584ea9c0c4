"""Runs a command that cannot open vsock sockets, which no network namespace confines. For Debian's python3."""

import errno
import os
import socket
import sys

import seccomp

rules = seccomp.SyscallFilter(seccomp.ALLOW)
rules.add_rule(seccomp.ERRNO(errno.EAFNOSUPPORT), "socket", seccomp.Arg(0, seccomp.EQ, socket.AF_VSOCK))
rules.load()
os.execvp(sys.argv[1], sys.argv[1:])
