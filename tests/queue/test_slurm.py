"""Real jobs, really cancelled and expired. They mostly wait, so run them side by side.

SLURM's shortest walltime is a minute, and it looks for expired jobs twice a minute.
"""

import signal
import subprocess
import time

ONE_MINUTE = 'walltime = "00:01:00"'
FIRST_TIME = 'mkdir "$TRACE/once" 2>/dev/null && hold never'


def done(count):
    return [("done", x) for x in range(1, count + 1)]


def test_a_job_is_cancelled_and_the_driver_is_killed_and_resumed(bench):
    bench.write(5, '[ "$1" = 1 ] || hold "$1"', "cores = 16", timeout="2 h", workers=2)
    driver = bench.start()
    bench.until(lambda: len(bench.starts()) == 3)
    assert set(bench.jobs("%l").values()) == {"2:30:00"}
    subprocess.run(["scancel", *(str(job) for x, job, _ in bench.starts() if x == 2)], check=True)
    bench.until(lambda: len(bench.starts()) == 4)
    driver.kill()
    driver.wait()
    killed = time.monotonic()
    # One run ends while nobody drives the study, and its job with it. The other is still at work on the resume.
    bench.release(2)
    bench.until(lambda: len(bench.jobs()) == 1)
    assert bench.runs()[:3] == [("done", 1), ("pending", None), ("pending", None)]
    bench.release(4)
    bench.release(5)
    bench.start()
    logs = bench.folder / "study-jobs"
    bench.until(lambda: any("waiting for attempt 0003" in log.read_text() for log in logs.glob("*.log")))
    # Dask gives a running call 30 s when its scheduler is gone. The job has to stay for longer.
    bench.until(lambda: time.monotonic() - killed > 45)
    bench.release(3)
    assert bench.end() == 0
    assert bench.runs() == done(5)
    assert sorted(x for x, _, _ in bench.starts()) == [1, 2, 2, 3, 4, 5]
    assert {threads for _, _, threads in bench.starts()} == {16}
    bench.until(lambda: not bench.jobs())


def test_an_expiry_is_not_the_fault_of_the_design(bench):
    bench.write(2, f'[ "$1" = 2 ] && {FIRST_TIME}', ONE_MINUTE)
    bench.start()
    assert bench.end() == 0
    assert bench.runs() == done(2)
    assert [x for x, _, _ in bench.starts()] == [1, 2, 2]
    assert bench.jobs(states="all")[bench.starts()[1][1]] == "TIMEOUT"
    assert "reached its walltime" in bench.said()


def test_a_walltime_that_nobody_chose_grows_with_the_runs(bench):
    bench.write(1, FIRST_TIME)
    minute = "scripts.DEFAULT_WALLTIME = '00:01:00'; scripts.dask.config.set({'jobqueue.slurm.walltime': '00:01:00'})"
    bench.start(before=f"from sbo.evaluation.cluster import scripts; {minute}")
    assert bench.end() == 0
    assert bench.runs() == done(1)
    assert bench.jobs("%l", "all")[bench.starts()[-1][1]] == "4:00"


def test_a_run_that_no_job_is_long_enough_for_stops_the_study(bench):
    bench.write(1, 'scontrol update JobId="$SLURM_JOB_ID" EndTime=now+2; hold never', 'walltime = "00:10:00"')
    bench.start()
    assert bench.end() == 1
    assert "give a longer walltime" in bench.said()
    assert bench.runs() == [("pending", None)]
    assert len(bench.starts()) == 2


def test_a_job_near_its_end_takes_no_new_run(bench):
    bench.write(2, '[ "$1" = 1 ] && sleep 32', 'walltime = "00:05:00"', timeout="270 s")
    bench.start()
    assert bench.end() == 0
    assert bench.runs() == done(2)
    assert len({job for _, job, _ in bench.starts()}) == len(bench.starts()) == 2


def test_a_function_may_start_processes_and_hold_the_gil_beyond_the_patience_of_dask(bench):
    (bench.trace / "home/site.yaml").write_text(
        "{distributed: {scheduler: {worker-ttl: 30s}}, jobqueue: {slurm: {cores: 6, processes: 2}}}"
    )
    (bench.folder / "model.py").write_text("""
import ctypes, multiprocessing, os

def half(x):
    return x / 2

def simulate(x):
    with open(os.environ["TRACE"] + "/starts", "a") as file:
        print(int(x), os.environ["SLURM_JOB_ID"], os.environ["OMP_NUM_THREADS"], file=file)
    with multiprocessing.Pool(2) as pool:
        total = sum(pool.map(half, [x, x]))
    ctypes.PyDLL(None).sleep(65)
    return total
""")
    bench.write(2, workers=2, source='[python]\nfunction = "model.py:simulate"')
    bench.start()
    assert bench.end() == 0
    assert bench.runs() == done(2)
    (job,) = bench.jobs(states="all")
    assert sorted(bench.starts()) == [(1, job, 3), (2, job, 3)]


def test_jobs_that_cannot_run_stop_the_study_with_the_words_of_the_queue(bench):
    for options, code, words in [
        ('queue = "nowhere"', 2, "invalid partition"),
        ('queue = "brief"\nwalltime = "01:00:00"', 1, "PartitionTimeLimit"),
        ("""job_script_prologue = ["echo no licence server", "kill -9 $$"]""", 1, "no licence server"),
    ]:
        bench.write(1, options=options)
        bench.start()
        assert bench.end() == code
        assert words in bench.said().partition("error:")[2]
        assert not bench.jobs()


def test_a_waiting_job_that_is_cancelled_is_replaced_and_ctrl_c_leaves_none(bench):
    bench.write(1, "hold never", 'job_extra_directives = ["--hold"]')
    driver = bench.start()
    bench.until(bench.jobs)
    (first,) = bench.jobs()
    subprocess.run(["scancel", str(first)], check=True)
    bench.until(lambda: set(bench.jobs()) - {first})
    subprocess.run(["scontrol", "release", *map(str, bench.jobs())], check=True)
    bench.until(bench.starts)
    driver.send_signal(signal.SIGINT)
    assert bench.end() == 130
    assert bench.runs() == [("pending", None)]
    assert not bench.jobs()


def test_a_search_goes_on_past_a_design_that_crashes_its_process(bench):
    (bench.folder / "model.py").write_text("""
import os

def simulate(x):
    with open(os.environ["TRACE"] + "/starts", "a") as file:
        print(round(x * 1e9), os.environ["SLURM_JOB_ID"], 1, file=file)
    if x == 8:
        os.kill(os.getpid(), 9)
    return (x - 3) ** 2
""")
    bench.write(0, workers=2, source='[python]\nfunction = "model.py:simulate"')
    study = bench.folder / "study.toml"
    study.write_text(study.read_text().replace("max = 9", "max = 9, start = 8"))
    bench.start(words=("--budget", "6"))
    assert bench.end() == 0
    states, designs = [state for state, _ in bench.runs()], [x for x, _, _ in bench.starts()]
    assert len(states) == 6 and states[0] == "failed" and "its worker died" in bench.said()
    assert designs.count(8e9) == 4 * states.count("failed")
    assert len(designs) - designs.count(8e9) == states.count("done") >= 3
