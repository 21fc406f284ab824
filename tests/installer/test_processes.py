"""Detached processes are known and ended even where the system hides their environment."""

import os
import socket
import sys
import time

import pytest

from nemoclaw.installer.folders import Home
from nemoclaw.installer.process_table import listener
from nemoclaw.installer.processes import Slot, log_tail

# What setcap does to a program: PR_SET_DUMPABLE is off.
SHIELDED = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); print('up', flush=True); time.sleep(300)"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
@pytest.mark.parametrize("prefix", [(), ("/usr/bin/env", "-i")])
def test_a_process_whose_mark_cannot_be_read_is_still_ours_to_stop(tmp_path, prefix):
    slot = Slot(Home("default", tmp_path), "engine")
    slot.start([*prefix, sys.executable, "-c", SHIELDED], {})
    while "up" not in log_tail(slot.log) and slot.exit_code() is None:
        time.sleep(0.02)
    assert slot.running()
    slot.stop()
    assert slot.exit_code() is not None


def test_a_ports_holder_is_found():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert listener(server.getsockname()[1]).pid == os.getpid()
