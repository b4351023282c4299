"""A file system whose locks are local to a node. The other node is a real process, with another name and no locks."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from pymoo.optimize import minimize

from sbo import SBO, read_store
from sbo.evaluation import locks
from sbo.evaluation.folder import CALL, locked
from sbo.evaluation.store import StoreError
from sbo.evaluation.store.file import Held

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs flock")

NODE = """
import fcntl, socket, sys
from pathlib import Path
fcntl.flock = lambda *_: None
if sys.argv[2]:
    socket.gethostname = lambda: sys.argv[2]
from sbo.evaluation import locks
locks.TOUCH_SECONDS = 0.05
lock = locks.Lock(Path(sys.argv[1]))
print(lock.acquire(), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def node():
    started = []

    def hold(lock, host="node7"):
        command, root = [sys.executable, "-c", NODE, lock, host], Path(__file__).parents[2]
        started.append(subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert started[-1].stdout.readline().strip() == b"True"
        return started[-1]

    yield hold
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def store(traced, tmp_path):
    minimize(traced(), SBO(store=tmp_path / "s.db"), ("n_evals", 2), seed=1)
    return tmp_path / "s.db"


@pytest.fixture
def hurry(monkeypatch):
    def shorten():
        monkeypatch.setattr(locks, "LEASE_SECONDS", 0.2)
        monkeypatch.setattr(locks, "TOUCH_SECONDS", 0.05)

    return shorten


@pytest.mark.parametrize("host", ["node7", ""])
def test_a_live_study_is_seen_and_refused_and_a_killed_one_resumes(store, node, traced, hurry, until, host):
    driver = node(f"{store}.lock", host)
    assert read_store(store).running
    with pytest.raises(StoreError, match="in use by another run" + " on node7" * bool(host)):
        minimize(traced(), SBO(store=store), ("n_evals", 3))
    driver.kill()
    driver.wait()
    hurry()
    until(lambda: not read_store(store).running)
    assert minimize(traced(), SBO(store=store), ("n_evals", 3)).study.spent == 3


def test_a_live_study_is_refused_though_the_clocks_differ(store, node, monkeypatch):
    node(f"{store}.lock")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    with pytest.raises(StoreError, match="on node7"):
        Held(store)


def test_the_copy_of_a_live_study_is_free(store, tmp_path_factory):
    held = Held(store)
    copy = shutil.copytree(store.parent, tmp_path_factory.mktemp("copy") / "study") / store.name
    assert not read_store(copy).running
    Held(copy).close()
    held.close()


def test_a_driver_that_was_taken_for_dead_writes_no_more(store, node):
    held = Held(store)
    locks.holder_path(Path(f"{store}.lock")).unlink()
    node(f"{store}.lock")
    with pytest.raises(StoreError, match="taken over"), held.transaction():
        pass
    held.close()
    assert read_store(store).running


def test_a_reader_does_not_undo_a_write_on_another_node(store, node, tmp_path_factory):
    node(f"{store}.lock")
    # The files as they stand halfway through a write, without the writer's locks.
    twin = Path(shutil.copy(store, tmp_path_factory.mktemp("writer")))
    writer = sqlite3.connect(twin, isolation_level=None)
    writer.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE evaluations SET reason = hex(randomblob(100000))")
    journal = Path(shutil.copy(f"{twin}-journal", store.parent))
    shutil.copy(twin, store)
    read = []
    reader = threading.Thread(target=lambda: read.append(read_store(store)))
    reader.start()
    reader.join(0.5)
    assert journal.exists() and not read
    writer.execute("UPDATE evaluations SET reason = 'whole'")
    writer.commit()
    writer.close()
    shutil.copy(twin, store)
    journal.unlink()
    reader.join()
    assert [run.reason for run in read[0].evaluations] == ["whole", "whole"]


def test_an_attempt_on_another_node_is_awaited(node, tmp_path, until, caplog):
    worker, entered = node(tmp_path / CALL.lock), threading.Event()

    def follow():
        with locked(tmp_path, CALL):
            entered.set()

    threading.Thread(target=follow, daemon=True).start()
    until(lambda: "waiting for attempt" in caplog.text)
    assert not entered.is_set()
    worker.communicate()
    assert entered.wait(120)
