"""Studies on the SLURM that `.ci/slurm` starts. Anywhere else these tests skip, so no site's queue gets a job."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

PATIENCE_SECONDS = 400
LOOPBACK = 'scheduler_options = { host = "127.0.0.1" }\nworker_extra_args = ["--host", "127.0.0.1"]'

STUDY = """
workers = {workers}
[variables]
x = {{ min = 0, max = 9 }}
[objectives]
f = "minimize"
{source}
[cluster]
queue = "slurm"
[cluster.options]
memory = "1GB"
job_name = "{name}"
{loopback}
{options}
"""
SOLVER = """
[solver]
command = ["sh", "solver.sh", "{{{{ x | int }}}}"]
files = ["solver.sh"]
outputs.f = {{ pattern = "f" }}
{timeout}
"""
# As real solvers may, it answers SIGTERM with what it has so far, and exit code 0.
SCRIPT = """
trap 'echo "f = -1"; exit 0' TERM
echo "$1 $SLURM_JOB_ID $OMP_NUM_THREADS" >>"$TRACE/starts"
hold() {{ until [ -e "$TRACE/go$1" ]; do sleep 0.3; done; }}
{body}
echo "f = $1"
"""


@pytest.fixture(autouse=True)
def _test_slurm(monkeypatch, tmp_path):
    if not (conf := os.environ.get("SBO_TEST_SLURM_CONF")) or os.environ.get("SLURM_CONF") != conf:
        pytest.skip("needs a SLURM of its own: .ci/slurm pytest tests/queue")
    # The developer's own settings of Dask stay out.
    for name in ("HOME", "DASK_ROOT_CONFIG", "DASK_CONFIG"):
        (tmp_path / "home").mkdir(exist_ok=True)
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    monkeypatch.setenv("TRACE", str(tmp_path))


class Bench:
    """A study of the designs x = 1, 2, ..., in a folder with an awkward name."""

    def __init__(self, trace):
        self.trace, self.name, self.drivers = trace, f"sbo-{os.urandom(4).hex()}", []
        self.folder = trace / 'Jo\'s "wing" $x; 5%j'
        self.folder.mkdir()

    def write(self, designs, body="", options="", timeout=None, workers=1, source=None):
        source = source or SOLVER.format(timeout=f'timeout = "{timeout}"' if timeout else "")
        study = STUDY.format(workers=workers, source=source, name=self.name, loopback=LOOPBACK, options=options)
        (self.folder / "study.toml").write_text(study)
        (self.folder / "solver.sh").write_text(SCRIPT.format(body=body))
        (self.folder / "plan.csv").write_text("\n".join(["x", *map(str, range(1, designs + 1))]))

    def start(self, before="pass", words=("--designs", "plan.csv")):
        code = (
            f"import signal; signal.signal(2, signal.default_int_handler); {before}; import sbo.__main__ as m; m.main()"
        )
        command = [sys.executable, "-c", code, "run", *words]
        with (self.trace / "said").open("w") as said:
            self.drivers.append(
                subprocess.Popen(command, cwd=self.folder, stdout=said, stderr=said, start_new_session=True)
            )
        return self.drivers[-1]

    def end(self):
        return self.drivers[-1].wait(PATIENCE_SECONDS)

    def said(self):
        return (self.trace / "said").read_text()

    def starts(self):
        """The design, job and threads of each start of the solver."""
        path = self.trace / "starts"
        return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []

    def release(self, design):
        (self.trace / f"go{design}").touch()

    def runs(self):
        from sbo import read_store

        return [(run.state, run.values.get("f")) for run in read_store(self.folder / "study.db").evaluations]

    def jobs(self, field="%T", states="pending,running"):
        command = ["squeue", "--noheader", f"--name={self.name}", f"--states={states}", f"--format=%i {field}"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        return {int(line.split()[0]): line.split()[1] for line in lines}

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        driving = [driver for driver in self.drivers if driver.returncode is None]
        while not condition():
            assert all(driver.poll() is None for driver in driving), "the driver ended"
            assert time.monotonic() < deadline, "the awaited state never came"
            time.sleep(0.3)


@pytest.fixture
def bench(tmp_path):
    yield (bench := Bench(tmp_path))
    for driver in bench.drivers:
        with suppress(ProcessLookupError):
            os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
    subprocess.run(["scancel", f"--name={bench.name}"], check=False)
    # pytest shows these after a failure.
    for log in (*tmp_path.glob("said"), *sorted(bench.folder.glob("study-jobs/*.log"))):
        print(log.name, log.read_text()[-3000:], sep="\n")
