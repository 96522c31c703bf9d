import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

from tests.rig import ROOT

FOLDERS = ("profiler", "analyzers", "reports")
SKIPPED = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")


def test_the_wheel_holds_every_source_file_inside_aicprof_alone(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=SKIPPED)
    files = [
        path.relative_to(source).as_posix()
        for folder in ("aicprof", *FOLDERS)
        for path in (source / folder).rglob("*.*")
    ]
    build = [
        sys.executable,
        "-c",
        f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})",
    ]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {"aicprof/" + name.removeprefix("aicprof/") for name in files}


def test_installed_from_a_git_url_it_runs_both_kinds_of_kernel_with_no_system_compiler(folder):
    source = shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=SKIPPED)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm all"
    subprocess.run(commit, shell=True, cwd=source, check=True)
    install = [
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        "site",
        f"git+{source.as_uri()}",
    ]
    subprocess.run([sys.executable, *install], check=True, capture_output=True)
    shutil.rmtree(source)

    def installed(*arguments):
        """With -S nothing leads to the checkout, and with this PATH nothing to a system compiler."""
        paths = {"PYTHONPATH": f"{folder / 'site'}:{sysconfig.get_path('purelib')}", "PATH": str(folder)}
        return subprocess.check_output(
            [sys.executable, "-S", "site/bin/aicprof", *arguments], env=os.environ | paths, text=True
        )

    assert "(simulated)" in installed("run", "gelu", "-o", "t.json")
    assert "(simulated)" in installed("run", "add_cpp")
    installed("report", "t.json")
    assert "What to do first" in (folder / "report.html").read_text()
    assert "version 0." in installed("--version")
    assert "_AICPROF_COMPLETE" in installed("completion", "bash")
    assert (folder / "site/aicprof/py.typed").exists()
    assert "Apache License" in next(folder.glob("site/*.dist-info/licenses/LICENSE")).read_text()
