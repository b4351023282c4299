import importlib
import multiprocessing
import os
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import loky
import numpy as np
import pytest
from pymoo.optimize import minimize
from pymoo.parallelization.starmap import StarmapParallelization
from threadpoolctl import threadpool_info

from sbo import SBO, read_store
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.pool import BLAS_THREADS, LocalPool
from sbo.evaluation.scheduler import Scheduler
from sbo.evaluation.simulators import simulator_of

DESIGNS = [[0.1, 0], [0.2, 0], [0.7, 0], [0.8, 0]]


def test_a_free_worker_gets_a_new_design_while_another_is_busy(traced, calls, until):
    def job(x):
        if x[0] == 0.1:
            until(lambda: len(calls()) == 7)

    with ThreadPoolExecutor(2) as executor:
        result = minimize(traced(job), SBO(initial=DESIGNS, executor=executor), ("n_evals", 7), seed=1)
        assert executor.submit(int).result() == 0
    assert result.to_frame().status.tolist() == ["done"] * 7
    assert len(set(map(tuple, result.pop.get("X")))) == len(calls()) == 7


def test_a_result_is_stored_while_the_driver_is_busy(traced, until, tmp_path):
    busy = threading.Event()

    def callback(algorithm):
        busy.set()
        until(lambda: read_store(tmp_path / "s.db").spent == 2)

    with ThreadPoolExecutor(2) as executor:
        algorithm = SBO(initial=DESIGNS, executor=executor, store=tmp_path / "s.db", callback=callback)
        result = minimize(traced(lambda x: x[0] == 0.2 and busy.wait(120)), algorithm, ("n_evals", 2))
    assert result.study.spent == 2


def test_batches_as_large_as_the_pool_repeat_a_serial_run(traced):
    with ThreadPoolExecutor(3) as executor:
        parallel = minimize(traced(), SBO(batch_size=3, executor=executor), ("n_evals", 10), seed=1)
    serial = minimize(traced(), SBO(batch_size=3), ("n_evals", 10), seed=1)
    assert np.array_equal(parallel.pop.get("X"), serial.pop.get("X"))


def test_another_termination_awaits_the_running_jobs(traced, calls, until):
    stopped = threading.Event()

    def stop(algorithm):
        until(lambda: len(calls()) == 3)
        algorithm.termination.terminate()
        stopped.set()

    with ThreadPoolExecutor(3) as executor:
        algorithm = SBO(initial=DESIGNS, executor=executor, callback=stop)
        result = minimize(traced(lambda x: x[0] > 0.1 and stopped.wait(120)), algorithm, ("n_evals", 9))
    assert (result.stop, len(result.pop), len(calls())) == ("termination", 3, 3)


@pytest.mark.parametrize("batch_size", [1, 6])
def test_no_more_than_workers_run_at_once_on_a_larger_executor(traced, batch_size):
    licences = threading.Semaphore(4)

    def job(x):
        assert licences.acquire(blocking=False)
        time.sleep(0.02)
        licences.release()

    with ThreadPoolExecutor(16) as executor:
        algorithm = SBO(batch_size, initial=30, workers=4, executor=executor)
        result = minimize(traced(job), algorithm, ("n_evals", 24), seed=1)
    assert result.to_frame().status.tolist() == ["done"] * 24


def test_designs_are_proposed_ahead_only_for_short_jobs_and_recalled_at_the_end(traced, calls, until):
    simulator, release = simulator_of(traced(lambda x: x[0] and release.wait(120))), threading.Event()
    ledger = Ledger(simulator.description, None, simulator)
    with ThreadPoolExecutor(9) as executor:
        scheduler = Scheduler(ledger, 8, executor)
        scheduler.submit(*ledger.add(np.zeros((1, 2))))
        ((first, _),) = scheduler.collect()
        assert [scheduler.spares(share * first.seconds) for share in (0.001, 0.05, 5)] == [0, 1, 2]
        for evaluation in ledger.add(np.ones((9, 2))):
            scheduler.submit(evaluation)
        until(lambda: len(calls()) == 9)
        scheduler.recall()
        release.set()
        while scheduler.running:
            list(scheduler.collect())
    assert len(ledger.study.evaluations) == len(calls()) == 9


def test_the_problems_own_runner_still_runs_a_batch_side_by_side(traced):
    together = threading.Barrier(4, timeout=120)

    def job(x):
        together.wait()
        assert x[0] < 0.75

    with ThreadPool(4) as pool:
        problem = traced(job, elementwise_runner=StarmapParallelization(pool.starmap))
        result = minimize(problem, SBO(batch_size=4, initial=DESIGNS), ("n_evals", 4))
    assert result.to_frame().status.tolist() == ["done", "done", "done", "failed"]


@pytest.mark.parametrize("shared_pool", [False, True])
def test_a_dead_worker_costs_only_its_own_job(traced, calls, tmp_path, shared_pool):
    def job(x):
        if x[0] == 0.2:
            while "0.1" not in (tmp_path / "calls").read_text():
                time.sleep(0.05)
            (tmp_path / "died").touch()
            os._exit(1)
        while not (tmp_path / "died").exists():
            time.sleep(0.05)

    options = {"executor": loky.ProcessPoolExecutor(2)} if shared_pool else {"workers": 2}
    frame = minimize(traced(job), SBO(initial=DESIGNS, **options), ("n_evals", 4)).to_frame()
    assert frame.status.tolist() == ["done", "failed", "done", "done"]
    assert "worker died" in frame.reason[2]
    assert shared_pool or sorted(calls()) == [0.1, 0.2, 0.7, 0.8]


def test_a_problem_that_cannot_travel_is_an_error_and_not_a_failed_design(traced, tmp_path):
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to worker processes"):
        minimize(traced(lambda x: lock), SBO(workers=2), ("n_evals", 2))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as executor, pytest.raises(Exception, match=r"local object|pickle"):
        minimize(traced(), SBO(executor=executor, store=tmp_path / "s.db"), ("n_evals", 2))
    assert read_store(tmp_path / "s.db").spent == 0


def test_a_problem_that_workers_cannot_load_is_an_error_too(traced):
    class Unloadable:
        def __reduce__(self):
            return importlib.import_module, ("no_such_module",)

    problem = traced()
    problem.part = Unloadable()
    with pytest.raises(BrokenExecutor) as caught:
        minimize(problem, SBO(workers=1), ("n_evals", 2))
    assert "no_such_module" in str(caught.value.__cause__)


def test_workers_share_the_cores_between_their_blas_threads(monkeypatch):
    def threads():
        np.ones((2, 2)) @ np.ones(2)
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    for name in (*BLAS_THREADS, "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    with LocalPool(2) as pool:
        assert pool.submit(threads).result() <= {1}


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_worker_that_dies_is_noticed_while_its_own_processes_live(traced):
    def job(x):
        if x[0] == 0.2 and os.fork():
            os.kill(os.getpid(), 9)
        time.sleep(600 * (x[0] == 0.2))

    result = minimize(traced(job), SBO(initial=[[0.1, 0], [0.2, 0]], workers=1), ("n_evals", 2))
    assert result.to_frame().status.tolist() == ["done", "failed"]
