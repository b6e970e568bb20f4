"""Host launchers on the stand-in driver: how they are called, and how their failures are filed."""

import pytest

from support.launchers import STREAM, WAY, N, X, Y, launcher_job
from support.stand_in_driver import StandIn
from support.toolkit import needs_toolkit

pytestmark = needs_toolkit


@pytest.fixture
def gpu(make_daemon):
    with StandIn() as driver:
        daemon = make_daemon(env=driver.env)
        daemon.driver = driver
        yield daemon


def results(daemon, path, *names):
    candidates = daemon.cli.json("results", path)["candidates"]
    return {tuple(each["config"][name] for name in names): each for each in candidates}


FAILING = """
enum class Status { good, refused = 7 };

Status run(float *y, const float *x, int n, int way)
{
    twice(y, x, n);
    work(0.01, way == 4 || way == 5 ? 716 : 0);
    if (way >= 1 && way <= 3)
        pending = cudaErrorInvalidConfiguration;
    if ((way == 2 && cudaGetLastError()) || way == 5 || way == 6) {
        printf("giving up\\n");
        exit(way == 6 ? 0 : 1);
    }
    assert(way != 3 || !cudaGetLastError());
    if (way == 7)
        throw std::runtime_error("no tile fits");
    for (volatile int forever = way == 8; forever;) {
    }
    if (way == 10)
        y[n] = 1;
    if (way == 11 && (pending = cudaErrorInvalidValue))
        cudaGetLastError();
    return way == 9 ? Status::refused : Status::good;
}
"""
FAILURES = [
    ("ok", ""),
    ("over_limit", "run failed after CUDA error 9 (invalid configuration argument)"),
    ("over_limit", "(invalid configuration argument); then the worker exited with status 1"),
    ("over_limit", "Assertion `way != 3"),
    ("misaligned_address", "a misaligned memory access"),
    ("misaligned_address", "giving up"),
    ("crash", "exited with status 0 and no result: giving up"),
    ("crash", "run threw an exception: no tile fits"),
    ("timeout", "within 2 s"),
    ("launch_failure", "run returned the status 7"),
    ("out_of_bounds", "y"),
    ("ok", ""),  # it dealt with the error itself
]


def test_each_failure_costs_one_config_and_all_share_one_compile(gpu, tmp_path):
    ways = list(range(len(FAILURES)))
    path = launcher_job(tmp_path, FAILING, ways, timeouts={"run_seconds": 2})
    gpu.cli.run("tune", path)
    found = results(gpu, path, "WAY")
    for way, (outcome, message) in enumerate(FAILURES):
        assert found[way,]["outcome"] == outcome, found[way,]
        assert message in found[way,].get("detail", "")
    assert sum("compile_ms" in each for each in found.values()) == 1


KEEPING = """
static float *kept_y;
static const float *kept_x;

void keep(float *y, const float *x, int, cudaStream_t)
{
    assert(!kept_y && !getenv("CUDA_DEVICE_MAX_CONNECTIONS"));
    kept_y = y, kept_x = x;
    work(50);
}

template <int TILE> void run(float *, const float *, int n, cudaStream_t stream, int unit = 1)
{
    static_assert(TILE != 3, "three is no tile");
    assert(stream);
    twice(kept_y, kept_x, n);
    work(atof(getenv("STEP_MS")) * TILE * unit);
}

static int opened;
void open_library() { opened++; }

void library(float *y, const float *x, int n)
{
    assert(opened == 1);
    twice(y, x, n);
    work(0.2);
}
"""


def test_setups_templates_and_a_reference_whose_time_is_shown(gpu, tmp_path):
    path = launcher_job(
        tmp_path,
        KEEPING,
        [],
        launcher="run<TILE>",
        setup="keep",
        parameters={"TILE": [1, 2, 3, 4, 5]},
        arguments=[Y, X, N, STREAM],
        environment={"STEP_MS": "0.25"},
        reference={"launcher": "library", "setup": "open_library", "args": ["y", "x", "n"]},
    )
    printed = gpu.cli.run("tune", path).stdout
    found = results(gpu, path, "TILE")
    assert "three is no tile" in found.pop((3,))["detail"]
    assert {tile: each["time_ms"] for (tile,), each in found.items()} == pytest.approx(
        {1: 0.25, 2: 0.5, 4: 1, 5: 1.25}, rel=1e-3
    )
    assert "the winner reaches 80% of its speed" in printed


def test_a_launcher_that_outlasts_every_gate_is_said_to_wait(gpu, tmp_path):
    source = "void run(float *y, const float *x, int n, int) { twice(y, x, n); work(0.1); }"
    path = launcher_job(tmp_path, source, [0], arguments=[Y, X, N, WAY])
    gpu.driver.update(late_gates=2)
    assert "waits for the GPU" not in gpu.cli.run("tune", path).stderr
    gpu.driver.update(late_gates=1000)
    assert "the launcher waits for the GPU" in gpu.cli.run("tune", path, "--force").stderr
