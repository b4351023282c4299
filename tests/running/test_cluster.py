"""A real Dask cluster on the loopback interface."""

import multiprocessing
import os
import shlex
import socket

import pytest
from pymoo.optimize import minimize

from sbo import SBO, read_store
from sbo.evaluation.cluster import adapted, connect
from sbo.evaluation.cluster.queues import QUEUES, QueueError

dask = pytest.importorskip("dask", reason="needs the cluster extra")
distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
pytest.importorskip("dask_jobqueue", reason="needs the cluster extra")

DESIGNS = [[0.1, 0], [0.2, 0], [0.7, 0], [0.8, 0]]


@pytest.mark.parametrize(("allowed", "state", "tries"), [(3, "done", 2), (0, "failed", 1)])
def test_a_problem_that_starts_processes_is_killed_mid_run(traced, calls, tmp_path, allowed, state, tries):
    def job(x):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(abs, [-1]) == 1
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
    idle = dict.fromkeys(("scancel", "qdel", "squeue", "qstat"), "true")
    for name, body in {"sbatch": submit, "qsub": submit, **idle}.items():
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

    with connect(queue="slurm", options={**queue, "cores": 4}) as executor:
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


def test_one_refusal_and_a_job_that_dies_are_followed_by_another_job(queue, tmp_path, caplog):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text(sbatch.read_text().replace("cp ", "mkdir asked 2>/dev/null && echo busy >&2 && exit 1\ncp "))
    options = {**queue, "cores": 16, "job_script_prologue": ["mkdir died && exit 7"]}
    with connect(queue="slurm", options=options, folder=tmp_path / 'Jo\'s "wing" $x; 5%') as executor:
        assert executor.submit(os.getenv, "OMP_NUM_THREADS").result(120) == "16"
    assert "busy" in caplog.text and "exit code 7" in caplog.text


def test_jobs_that_keep_dying_stop_the_run_with_their_own_error(queue, traced, tmp_path):
    options = {**queue, "job_script_prologue": ["echo 'no module named fluent' >&2", "exit 1"]}
    with pytest.raises(QueueError, match="no module named fluent"), connect(None, "pbs", 2, options) as executor:
        minimize(traced(), SBO(initial=DESIGNS, workers=2, executor=executor, store="s.db"), ("n_evals", 4))
    assert {run.state for run in read_store("s.db").evaluations} == {"pending"}
    assert len(list(tmp_path.glob("job.*"))) <= 6


@pytest.fixture
def script(queue, tmp_path):
    """The last script that a queue is given, where no job starts."""
    (tmp_path / "sbatch").write_text('#!/bin/sh\ncp "$1" draft; mv draft script; echo $$\n')

    def submitted(site, time_limit=None, **options):
        options = {"scheduler_options": {"host": "127.0.0.1"}, **options}
        settings = {f"jobqueue.slurm.{key}": value for key, value in {"memory": "1GB", **site}.items()}
        with dask.config.set(settings), connect(queue="slurm", options=options, time_limit=time_limit):
            return (tmp_path / "script").read_text()

    return submitted


def test_the_settings_of_the_site_hold_unless_the_user_gives_others(script, tmp_path):
    site = {
        "cores": 12,
        "processes": 3,
        "queue": "long",
        "worker-extra-args": ["--resources", "licence=1"],
        "job-script-prologue": ["module load ansys"],
        "job-extra-directives": ["--qos=low"],
        "scheduler-options": {"contact_address": "tls://127.0.0.1:1"},
        "shared-temp-directory": str(tmp_path / "shared keys"),
        "log-directory": str(tmp_path / "site logs"),
        "local-directory": "$TMPDIR/my dask",
    }
    text = script(site)
    lines, words = text.splitlines(), shlex.split(text.splitlines()[-1])
    assert {"#SBATCH --cpus-per-task=12", "#SBATCH -p long", "#SBATCH --qos=low"} <= set(lines)
    assert lines.index("export OMP_NUM_THREADS=4") < lines.index("module load ansys")
    assert {"licence=1", "$TMPDIR/my dask", "tls://127.0.0.1:1"} <= set(words)
    assert words[words.index("--tls-key") + 1].startswith(str(tmp_path / "shared keys"))
    assert f'#SBATCH --output="{tmp_path}/site logs/' in text and "#SBATCH -o" not in text
    assert {"export OMP_NUM_THREADS=16", "#SBATCH -p short"} <= set(script(site, cores=16, queue="short").splitlines())


@pytest.mark.parametrize(
    ("site", "options", "hours", "walltime"),
    [
        ({}, {}, None, "00:30:00"),
        ({}, {}, 1, "01:30:00"),
        ({}, {}, 40, "50:00:00"),
        ({"walltime": "1-00"}, {}, 8, "1-00"),
        ({"walltime": "60"}, {}, 8, "10:00:00"),
        ({}, {"walltime": "04:00:00"}, 8, "04:00:00"),
        ({}, {"job_extra_directives": ["--time=04:00:00"]}, 8, "00:30:00"),
    ],
)
def test_the_walltime_follows_from_the_timeout(script, caplog, site, options, hours, walltime):
    assert f"#SBATCH -t {walltime}\n" in script(site, hours and hours * 3600, **options)
    assert ("no longer than the timeout" in caplog.text) == bool(options)


def test_a_job_that_is_too_short_for_a_problem_given_later_is_replaced(script, queue, tmp_path, until):
    with connect(queue="slurm", options=queue) as executor:
        adapted(executor, 7200)
        until(lambda: "-t 02:30:00" in (tmp_path / "script").read_text())


def test_times_are_read_as_each_queue_reads_them():
    slurm = {"90": 5400, "1:30": 90, "2:00:01": 7201, "1-2": 93600, "1-2:3": 93780, "1-0:0:5": 86405}
    assert {text: QUEUES["slurm"].seconds(text) for text in slurm} == slurm
    assert [QUEUES["pbs"].seconds(text) for text in ("90", "1:30", "48:00:00")] == [90, 90, 172800]
