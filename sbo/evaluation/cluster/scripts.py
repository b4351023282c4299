"""A queue's Dask scheduler and job scripts, which dask-jobqueue makes from the user's options and the site's."""

import math
import os
import re
import secrets
import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dask
import dask_jobqueue

from sbo.evaluation.cluster import preload
from sbo.evaluation.cluster.jobs import FAREWELL, Job
from sbo.evaluation.cluster.queues import Queue, QueueError, ask, clock_time
from sbo.evaluation.pool import BLAS_THREADS

# dask-jobqueue's own, which shows that nobody chose one.
DEFAULT_WALLTIME = "00:30:00"


class Scripts:
    """A job is one Dask worker, which runs `slots` simulations at once, each on `threads` cores.

    `walltime` is what the settings ask for, in seconds. It is `stated` if the user gave it, and `chosen` if anyone did.
    """

    def __init__(self, queue: Queue, options: Mapping[str, Any], folder: Path) -> None:
        self.queue, self._options = queue, {key: value for key, value in options.items() if value is not None}
        cores = self._setting("cores") or 1
        # The site's processes divide the site's cores, not those that the user asks for a simulation.
        self.slots = (self._options.get if "cores" in self._options else self._setting)("processes") or 1
        if not (isinstance(cores, int) and isinstance(self.slots, int) and 1 <= self.slots <= cores):
            raise ValueError(f"cores and processes must be whole numbers, with a core for each process, not {cores!r}")
        self.threads = cores // self.slots
        self._directives = self._setting("job_extra_directives") or self._setting("job_extra") or ()
        # These come last in the script, so they win.
        directed = re.findall(queue.walltime_directive, " ".join(self._directives))
        walltime = directed[-1] if directed else str(self._setting("walltime") or DEFAULT_WALLTIME)
        try:
            self.walltime = queue.seconds(walltime)
        except ValueError:
            raise ValueError(f'the walltime {walltime!r} is not a time; write it as in "08:00:00"') from None
        self.stated = "walltime" in self._options or bool(directed)
        self.chosen = self.stated or walltime != DEFAULT_WALLTIME
        self._logs = self._folder("log_directory", folder)
        self._prefix, self._count = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}", 0
        self.cluster = getattr(dask_jobqueue, queue.cluster)(**self._cluster_options(cores, folder))

    def submit(self, walltime: float) -> Job:
        self._count += 1
        name = f"{self._prefix}-{self._count}"
        log = self._logs / f"{name}.log"
        address = self.cluster.scheduler.contact_address or self.cluster.scheduler.address
        job = self.cluster.job_cls(address, name=name, **self._job_options(log, walltime))
        with job.job_file() as script:
            answer = ask(*shlex.split(job.submit_command), script)
        if not (number := re.search(job.job_id_regexp, answer)):
            raise QueueError(f"{job.submit_command} gave no job number: {answer.strip()}")
        return Job(name, number["job_id"], log, walltime)

    def cancel(self, numbers: list[str]) -> None:
        ask(*shlex.split(self.cluster.job_cls.cancel_command), *numbers)

    def _setting(self, key: str) -> Any:
        return self._options[key] if key in self._options else self._site(key)

    def _site(self, key: str) -> Any:
        section = self._options.get("config_name", self.queue.name)
        return dask.config.get(f"jobqueue.{section}.{key.replace('_', '-')}", None)

    def _folder(self, key: str, default: Path) -> Path:
        stated = self._setting(key)
        folder = (Path(os.path.expandvars(stated)).expanduser() if stated else default).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _cluster_options(self, cores: int, folder: Path) -> dict[str, Any]:
        """Whoever can reach a scheduler can run code through it, so this one wants a certificate made for the run."""
        site = {key.replace("-", "_"): value for key, value in (self._site("scheduler_options") or {}).items()}
        own = self._options.get("scheduler_options", {})
        if {"host", "interface"} & {*own, *self._options}:
            site = {key: value for key, value in site.items() if key not in ("host", "interface")}
        return {
            "security": True,
            **self._options,
            "n_workers": 0,
            "cores": cores,
            "processes": 1,
            # A nanny would limit the solver to one thread.
            "nanny": False,
            "log_directory": str(self._logs),
            "shared_temp_directory": str(self._folder("shared_temp_directory", folder)),
            "scheduler_options": {"dashboard": False, "dashboard_address": "127.0.0.1:0"} | site | own,
        }

    def _job_options(self, log: Path, walltime: float) -> dict[str, Any]:
        """dask-jobqueue joins the worker's words with spaces, so paths are quoted here. A site's may hold variables."""
        options = dict(self.cluster.new_spec["options"])
        words = ["--nthreads", str(self.slots), "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        words += ["--preload", preload.__name__, *(self._setting("worker_extra_args") or ())]
        if security := options.pop("security"):
            files = security.get_tls_config_for_role("worker")
            for key in filter(files.get, ("ca_file", "cert", "key")):
                words += [f"--tls-{key.replace('_', '-')}", shlex.quote(files[key])]
        python = self._setting("python") or sys.executable
        if (scratch := self._setting("local_directory")) and " " in str(scratch) and not set("'\"") & set(str(scratch)):
            options["local_directory"] = f'"{scratch}"'
        if math.isfinite(walltime) and walltime != self.walltime:
            options["walltime"] = clock_time(walltime)
        prologue = self._setting("job_script_prologue") or self._setting("env_extra") or ()
        own_logs = (f"-o {self._logs}/", f"-e {self._logs}/")
        return options | {
            # It may also be a command, such as a container's.
            "python": shlex.quote(str(python)) if os.path.isfile(python) else python,  # noqa: PTH113
            "worker_extra_args": words,
            "job_directives_skip": [*(self._setting("job_directives_skip") or ()), *own_logs],
            "job_extra_directives": [*self.queue.output_directives(log), *self._directives],
            "job_script_prologue": [*self._preamble(log), *prologue],
        }

    def _preamble(self, log: Path) -> list[str]:
        """Before the user's prologue, which may set other threads, or fail. Each BLAS follows OMP_NUM_THREADS."""
        if "csh" in (self._setting("shebang") or ""):
            return [f"setenv OMP_NUM_THREADS {self.threads}", *(f"unsetenv {name}" for name in BLAS_THREADS)]
        return [
            f"exec >>{shlex.quote(str(log))} 2>&1 || exit",
            f"""trap 'echo "{FAREWELL} $?"' EXIT""",
            "trap 'exit 143' TERM",
            f"export OMP_NUM_THREADS={self.threads}",
            f"unset {' '.join(BLAS_THREADS)}",
        ]
