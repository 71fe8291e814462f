import json
import shutil
import threading

import psutil
import pytest

import survite_bench as sb
from survite_bench.plugins.registry import find
from survite_bench.runner.workers import supervise
from survite_bench.runner.workers.job import Job, Settings

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def scheduler(start, wait_for, tmp_path_factory):
    file = tmp_path_factory.mktemp("head") / "scheduler.json"
    process = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, cwd=file.parent)
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    return process, json.loads(file.read_text())["address"]


def test_a_cluster_that_loses_a_worker_gives_a_local_runs_scores(
    project, scheduler, start, wait_for, assert_same_scores, tmp_path_factory
):
    # Each fit removes the project's plugins, so later workers can only have them from the scheduler.
    project.method(
        "travelling",
        header="import shutil\nfrom _pause import PAUSE",
        fit=f"shutil.rmtree({str(project.folder / 'methods')!r}, ignore_errors=True); time.sleep(PAUSE)",
    )
    (project.folder / "methods" / "_pause.py").write_text("PAUSE = 0.1")
    kept = shutil.copytree(project.folder / "methods", tmp_path_factory.mktemp("kept") / "methods")
    study = project.study(["travelling"], top="replicates = 8")
    elsewhere, (_, address) = tmp_path_factory.mktemp("node"), scheduler
    worker = ["dask", "worker", address, *LOOPBACK, "--nthreads", 1]
    doomed = start(*worker, "--no-nanny", cwd=elsewhere)

    def replace_the_worker():
        wait_for(lambda: project.log.exists() and len(project.log.read_text().split()) >= 3)
        doomed.kill()
        start(*worker, cwd=elsewhere)

    saboteur = threading.Thread(target=replace_the_worker)
    saboteur.start()
    remote = sb.run(study, "remote", scheduler=address)
    saboteur.join()
    assert doomed.wait() == -9
    assert set(remote.scores["status"]) == {"ok"}
    shutil.copytree(kept, project.folder / "methods")
    assert_same_scores(remote.scores, sb.run(study, "local", in_process=True).scores)


def test_a_cluster_without_workers_says_so_and_a_lost_scheduler_is_one_message(
    project, scheduler, start, wait_for
):
    project.method("sound")
    head, address = scheduler
    run = start("survite_bench", "run", project.study(["sound"]), "--scheduler", address)
    wait_for(lambda: "Waiting for a worker" in run.log.read_text())
    head.kill()
    assert run.wait(120) == 2, run.log.read_text()
    assert "the same command resumes" in run.log.read_text()


def test_a_scheduler_that_dies_in_mid_run_is_named_as_the_cause(project, scheduler, start, wait_for):
    project.method("slow", fit="time.sleep(0.2)")
    head, address = scheduler
    start("dask", "worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny")
    run = start(
        "survite_bench", "run", project.study(["slow"], top="replicates = 50"), "--scheduler", address
    )
    wait_for(lambda: project.log.exists() and len(project.log.read_text().split()) >= 3)
    head.kill()
    assert run.wait(120) == 2, run.log.read_text()
    assert f"Error: The cluster at {address} lost its scheduler" in run.log.read_text()


def test_a_node_ends_the_processes_of_a_run_that_went_silent(project, monkeypatch, wait_for):
    project.method("sound", header="open('pid', 'w').write(str(os.getpid()))")
    monkeypatch.setattr(supervise, "IDLE_SECONDS", 0.01)
    job = Job(find("method", "sound"), {}, Settings("abandoned", project.folder, 60, None, 1, "cpu"))
    assert supervise.supervise(job).status == "ok"
    wait_for(lambda: not psutil.pid_exists(int((project.folder / "pid").read_text())))
