import pytest

_SLOW = (
    "aicprof/patches/lines/test_new_code.py",
    "aicprof/patches/test_cube_values.py",
    "aicprof/patches/test_given.py",
    "aicprof/patches/test_host_tiling.py",
    "aicprof/patches/test_search.py",
    "aicprof/suites/test_calibrating.py",
    "aicprof/suites/test_first_file.py",
    "aicprof/suites/test_no_false_pass.py",
    "aicprof/suites/test_running",
    "aicprof/suites/test_site_and_history.py",
    "aicprof/suites/test_templates.py",
    "aicprof/test_calibrate.py",
    "aicprof/test_ci.py",
    "aicprof/test_compare.py",
    "aicprof/test_docs.py",
    "aicprof/test_incomplete_runs.py",
    "aicprof/test_no_stale_results.py",
    "aicprof/test_package.py",
    "aicprof/test_scale.py",
    "aicprof/test_tuning_triton.py",
    "aicprof/test_whatif_and_tune.py",
    "analyzers/bound/test_generated_kernels.py",
    "analyzers/rules/test_cube_advice.py",
    "analyzers/rules/test_gains.py",
    "analyzers/rules/test_triton_advice.py",
    "analyzers/timeline/test_explanation.py",
    "benchmarks/",
    "profiler/cpp/",
    "profiler/hazards/test_hazards.py",
    "profiler/importers/test_corpus.py",
    "profiler/library/test_compositions.py",
    "profiler/operators/",
    "profiler/recording/test_call_stacks.py",
    "profiler/runtime/",
    "profiler/test_alike_launches.py",
    "profiler/timing/test_periods.py",
    "profiler/triton/",
    "reports/test_page",
    "reports/test_site_index.py",
    "test_fuzz.py",
    "test_properties.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not item.nodeid.removeprefix("tests/").startswith(_SLOW):
            item.add_marker("quick")


@pytest.fixture(scope="session", autouse=True)
def _strict_builds_in_a_cache_of_their_own(pytestconfig):
    """All workers and runs share it, as a build is kept by the content of all that went into it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AICPROF_CACHE", str(pytestconfig.cache.mkdir("builds")))
        patch.setenv("LANGUAGE", "en")
        patch.setenv("CXXFLAGS", "-Wall -Wextra -Werror")
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
