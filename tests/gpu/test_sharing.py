"""A GPU that another program uses. With -s, each test prints what NVML reported."""

import subprocess
import time
from pathlib import Path
from typing import Any

from gpu.tuning import SMALL, Tuned, report, variant
from support.daemon import Daemon


def tune_and_look_on(service: Daemon, job: Path) -> tuple[Tuned, list[dict[str, Any]], str]:
    """Also returns the job's statuses, four a second, and what the client said."""
    client = service.cli.start("tune", job, "--json", "--force", "--wait", 30)
    began, seen = time.monotonic(), []
    while client.poll() is None:
        status = service.call("status")
        loads = [
            (each.get("utilisation"), each.get("used_by_others")) for each in status["devices"]
        ]
        for each in status["jobs"]:
            print(f"{time.monotonic() - began:5.2f} s", loads, each["phase"], each["tried"])
            seen.append({**each, "is_metered": any(percent is not None for percent, _ in loads)})
        time.sleep(0.25)
    printed, said = client.communicate()
    assert client.returncode == 0, said
    return report(service, printed), seen, said


def few_configs(folder: Path) -> Path:
    configs = [{"STEPS": steps} for steps in (60, 30, 50, 40)]
    return variant(SMALL / "work.json", folder, name="shared_work", configs=configs)


def test_a_job_on_an_idle_gpu_does_not_wait(service: Daemon, tmp_path: Path) -> None:
    tuned, seen, _ = tune_and_look_on(service, few_configs(tmp_path))
    assert any(each["is_metered"] for each in seen)
    assert not any("waiting" in each for each in seen)
    assert tuned.winner == {"STEPS": 30}


def test_a_job_waits_for_a_strangers_load_and_picks_the_quiet_winner(
    service: Daemon, tmp_path: Path, stranger: subprocess.Popen[str]
) -> None:
    job = few_configs(tmp_path)
    tuned, seen, said = tune_and_look_on(service, job)
    assert stranger.poll() == 0 and "for an idle GPU" in said
    assert {each["tried"] for each in seen if "waiting" in each} == {0}
    assert not tuned.answer["suspect"] and not tuned.answer["warnings"]
    quiet, _, _ = tune_and_look_on(service, job)
    assert tuned.winner == quiet.winner == {"STEPS": 30}
    # The load would lengthen this kernel by its own time slices.
    assert tuned.candidate(STEPS=60)["time_ms"] < 1.2 * quiet.candidate(STEPS=60)["time_ms"]
