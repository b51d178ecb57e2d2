"""Imports PyTorch once, and forks a process for each connection to the socket that is its stdin.

It runs none of the user's code itself, so every session starts from the same state.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import select
import signal
import socket
import struct
import sys
from pathlib import Path

import cb_session

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, PR_SET_PTRACER = 22, 38, 0x59616D61
SECCOMP_MODE_FILTER = 2
POLL_SECONDS = 0.1


def prctl(option: int, *arguments: int) -> bool:
    values = map(ctypes.c_ulong, [*arguments, 0, 0, 0, 0][:4])
    return bool(ctypes.CDLL(None).prctl(option, *values) == 0)


def loaded_files() -> list[str]:
    """The modules and libraries that a session gets without opening them."""
    modules = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    maps = Path("/proc/self/maps").read_text().splitlines()
    files = {*modules, *(line.split(maxsplit=5)[-1] for line in maps)}
    return sorted(file for file in files if isinstance(file, str) and file.startswith("/"))


def become_session(channel: socket.socket, tracer: int, files: str) -> None:
    """Waits to be traced, and then serves. cb sends its descriptors only once it is tracing."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    prctl(PR_SET_PTRACER, tracer)
    channel.sendall(f"[{os.getpid()}, {files}]\n".encode())
    message, descriptors, _, _ = socket.recv_fds(channel, 1 << 16, 2)
    (memory, log), request = descriptors, json.loads(message)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ["PYTHONPATH"] = request["python_path"]

    instructions = ctypes.create_string_buffer(bytes(request["filter"]))
    layout = struct.pack("HP", len(request["filter"]) // 8, ctypes.addressof(instructions))
    program = ctypes.create_string_buffer(layout)
    if prctl(PR_SET_NO_NEW_PRIVS, 1) and prctl(
        PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program)
    ):
        channel.sendall(b"\n")
        cb_session.serve(channel, memory)


def is_running(process: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def main() -> None:
    owner, listener = int(sys.argv[1]), socket.socket(fileno=0)
    # An optimiser imports this when it is first made, which takes as long as PyTorch itself.
    with contextlib.suppress(ImportError):
        importlib.import_module("torch._dynamo")
    files = json.dumps(loaded_files())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()
    while is_running(owner):
        if not select.select([listener], [], [], POLL_SECONDS)[0]:
            continue
        with listener.accept()[0] as channel:
            credentials = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            process, user, _ = struct.unpack("iII", credentials)
            if user == os.geteuid() and os.fork() == 0:
                try:
                    listener.detach()
                    become_session(channel, process, files)
                finally:
                    os._exit(0)
    os._exit(0)
