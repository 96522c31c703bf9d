import shutil

import pytest


@pytest.fixture(scope="session", autouse=True)
def _strict_builds_in_a_cache_of_their_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AICPROF_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CXXFLAGS", "-Wall -Wextra -Werror")
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(params=["g++", "clang++"])
def each_compiler(request, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    monkeypatch.setenv("CXX", request.param)
