"""Runs a command of tests.user.User on a terminal that tells no size, which counts as 80 columns."""

import os
import pty
import re
from contextlib import suppress


def on_terminal(user, *arguments, typed="", env=None):
    """The exit code, and all that reached the screen."""
    near, far = pty.openpty()
    shown = b""
    with user.popen(
        *arguments, env={"TERM": "xterm"} | (env or {}), stdin=far, stdout=far, stderr=far
    ) as process:
        os.close(far)
        os.write(near, typed.encode())
        with suppress(OSError):  # how Linux says that the other side has closed
            while data := os.read(near, 1 << 16):
                shown += data
    os.close(near)
    return process.returncode, shown.decode().replace("\r\n", "\n")


def colours(shown):
    codes = {code for found in re.findall(r"\x1b\[([\d;]*)m", shown) for code in found.split(";")}
    return {code for code in codes if code and int(code) >= 30}
