"""Real processes, really killed."""

import os
import signal
import threading
from contextlib import suppress

import numpy as np
import psutil
import pytest
from pymoo.optimize import minimize

from sbo import SBO, read_store
from sbo.evaluation.folder import CALL
from sbo.evaluation.store import StoreError

FOUR = "initial=[[0.1, 0], [0.2, 0], [0.7, 0], [0.8, 0]]"


def test_thirty_evaluations_equal_seventeen_a_kill_and_thirteen(driver, traced, calls, tmp_path):
    kill = "len(Path('calls').read_text().split()) == 18 and os.kill(os.getpid(), signal.SIGKILL)"
    assert driver(20, job=kill).wait() == -signal.SIGKILL
    resumed = minimize(traced(), SBO(store=tmp_path / "s.db"), ("n_evals", 30), seed=1)
    assert len(calls()) == 31
    unbroken = minimize(traced(), SBO(), ("n_evals", 30), seed=1)
    assert np.array_equal(resumed.pop.get("X"), unbroken.pop.get("X"))


def test_after_a_hard_kill_with_two_of_four_done_only_the_others_run_again(
    driver, traced, calls, until, gone, tmp_path
):
    store = tmp_path / "s.db"
    process = driver(4, f"workers=2, {FOUR}", job="x[0] > 0.5 and time.sleep(600)")
    until(lambda: len(calls()) == 4)
    assert read_store(store).running
    with pytest.raises(StoreError, match="in use by another run"):
        minimize(traced(), SBO(store=store), ("n_evals", 4))
    family = [process, *process.children(recursive=True)]
    for member in reversed(family):
        member.kill()
    process.wait()
    until(lambda: all(map(gone, family)))
    assert not read_store(store).running
    assert minimize(traced(), SBO(store=store), ("n_evals", 4)).study.spent == 4
    assert sorted(calls()) == [0.1, 0.2, 0.7, 0.7, 0.8, 0.8]


def test_jobs_that_outlive_the_driver_are_adopted_or_awaited(driver, traced, calls, until, gone, tmp_path, caplog):
    process = driver(2, f"workers=2, {FOUR}", job="while not Path(f'go{x[0]}').exists(): time.sleep(0.05)")
    until(lambda: len(calls()) == 2)
    workers = process.children()
    process.kill()
    process.wait()
    (tmp_path / "go0.1").touch()
    until(lambda: list(tmp_path.glob(f"s.db.attempts/*/{CALL.mark}")))

    def release():
        until(lambda: "waiting for attempt 0002" in caplog.text)
        (tmp_path / "go0.2").touch()

    threading.Thread(target=release, daemon=True).start()
    result = minimize(traced(), SBO(store=tmp_path / "s.db"), ("n_evals", 2))
    assert result.pop.get("f") == pytest.approx(np.hypot(0.3, [0.6, 0.3]) + np.hypot(0.3, 0.9))
    assert sorted(calls()) == [0.1, 0.2]
    until(lambda: all(map(gone, workers)))


def test_forked_workers_do_not_keep_the_store_locked(driver, calls, until, tmp_path):
    pool = (
        "import concurrent.futures as c, multiprocessing as m; pool = c.ProcessPoolExecutor(1, m.get_context('fork'))"
    )
    process = driver(1, "executor=pool", job="time.sleep(600)", before=pool)
    until(calls)
    process.kill()
    process.wait()
    assert not read_store(tmp_path / "s.db").running


@pytest.mark.parametrize("whole_group", [True, False])
def test_ctrl_c_leaves_nothing_running_and_no_false_failure(driver, until, gone, tmp_path, whole_group):
    process = driver(4, f"workers=2, {FOUR}", job="x[0] > 0.15 and subprocess.run(['sleep', '600'], check=True)")

    def solvers():
        with suppress(psutil.NoSuchProcess):
            return [child.name() for child in process.children(recursive=True)].count("sleep")

    until(lambda: solvers() == 2)
    family = process.children(recursive=True)
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGINT)
    until(lambda: all(map(gone, [process, *family])))
    study = read_store(tmp_path / "s.db")
    assert (study.stop, study.running) == ("interrupted", False)
    assert [evaluation.state for evaluation in study.evaluations] == ["done", "pending", "pending"]
    assert not list(tmp_path.glob(f"s.db.attempts/*/{CALL.mark}"))
