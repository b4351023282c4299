"""A real Dask cluster on the loopback interface."""

import os
import socket
import sys

import pytest
from pymoo.optimize import minimize

from sbo import SBO
from sbo.evaluation.cluster import connect

distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
pytest.importorskip("dask_jobqueue", reason="needs the cluster extra")

DESIGNS = [[0.1, 0], [0.2, 0], [0.7, 0], [0.8, 0]]


@pytest.mark.parametrize(("allowed", "state", "tries"), [(3, "done", 2), (0, "failed", 1)])
def test_a_worker_is_killed_mid_run(traced, calls, tmp_path, allowed, state, tries):
    def job(x):
        if x[0] == 0.2 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        local_directory=tmp_path,
        scheduler_kwargs={"allowed_failures": allowed, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, connect(cluster.scheduler_address) as executor:
        algorithm = SBO(initial=DESIGNS, workers=2, executor=executor, store=tmp_path / "s.db")
        frame = minimize(traced(job), algorithm, ("n_evals", 4)).to_frame()
    assert frame.status.tolist() == ["done", state, "done", "done"]
    assert sorted(calls()) == [0.1, *[0.2] * tries, 0.7, 0.8]


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), connect(address, timeout=0.3):
            pass


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Stand-ins for the commands of SLURM and PBS, which run each job on this machine."""
    if os.name != "posix":
        pytest.skip("the stand-ins are shell scripts")
    submit = 'cp "$1" job.$$; sh job.$$ >/dev/null 2>&1 &\necho $!'
    for name, body in {"sbatch": submit, "qsub": submit, "scancel": "true", "qdel": "true"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return {
        "memory": "2GB",
        "nanny": False,
        "death_timeout": 60,
        "worker_extra_args": ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"],
        "scheduler_options": {"host": "127.0.0.1"},
    }


def test_a_queue_job_that_ends_is_replaced(queue, traced, tmp_path):
    def job(x):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)

    lost_at_once = sys.modules["dask"].config.set({"distributed.deploy.lost-worker-timeout": "10ms"})
    with lost_at_once, connect(queue="slurm", options={**queue, "cores": 4}) as executor:
        result = minimize(traced(job), SBO(initial=DESIGNS, workers=1, executor=executor), ("n_evals", 2))
    assert result.to_frame().status.tolist() == ["done", "done"]
    scripts = [path.read_text() for path in tmp_path.glob("job.*")]
    assert len(scripts) == 2
    assert "--cpus-per-task=4" in scripts[0]
    assert "tls://127.0.0.1" in scripts[0]


def test_a_missing_queue_command_is_named(queue, tmp_path, monkeypatch):
    (tmp_path / "sbatch").unlink()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match="sbatch"), connect(queue="slurm", options=queue):
        pass


def test_a_refusal_by_the_queue_is_shown(queue, tmp_path):
    (tmp_path / "qsub").write_text("#!/bin/sh\necho 'no such account' >&2; exit 1\n")
    with pytest.raises(ValueError, match="no such account"), connect(queue="pbs", workers=2, options=queue):
        pass
