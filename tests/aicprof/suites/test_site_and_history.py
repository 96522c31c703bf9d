"""`-o` and `--history`: what they write, and that they lose nothing."""

import json
import re
from pathlib import Path

import pytest

from aicprof import InputError
from aicprof.analyzers.suite import CaseFigures, CaseResult, SuiteResult
from aicprof.profiler.model.chip import MODEL
from aicprof.reports.suite.site import file_stem
from aicprof.reports.suite.site_folder import SiteFolder
from aicprof.suites.facts import Checkout, Dependencies, Subject
from aicprof.suites.history import HistoryFile
from tests.aicprof.suites.test_running import COPY, case

HISTORY = Path("history.jsonl")


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def add_to_history(repository, time_us, read=(), suite="suite.toml"):
    head = Checkout(repository.folder, outputs=frozenset([HISTORY.name]))
    cases = [CaseResult("add", CaseFigures("910b1", time_us, None, None, None, None, ()))]
    dependencies = Dependencies({Subject("file", name): "content" for name in read}, frozenset(), True)
    result = SuiteResult(suite, repository.folder, None, None, cases)
    return HistoryFile(HISTORY, Path(suite), head).add(result, [dependencies])


@pytest.fixture
def committed(repository):
    repository.write({"suite.toml": "", "kernel.py": ""})
    repository.commit()
    return repository


def test_a_site_has_each_page_and_a_second_run_needs_neither_a_case_nor_bokeh(repository, monkeypatch):
    lists_its_folder = f"import os\nos.listdir()\n{COPY}"
    repository.write({"copy_in.py": lists_its_folder, "suite.toml": case("copy", "copy_in.py")})
    repository.commit()
    repository.replace("copy_in.py", "ac.data_copy(y, a, 256)", "ac.data_copy(y, a, 128)")
    options = ("-o", "site", "--history", "history.jsonl")
    time_us = repository.suite("--base", "HEAD", *options)["copy"]["duration_us"]
    pages = {"index.html", "bokeh.min.js", "aicprof-site.sha256", "reports/copy.html"}
    assert files_in("site") == {*pages, "diffs/copy.html"}
    assert '<script src="../bokeh.min.js">' in Path("site/diffs/copy.html").read_text()
    assert json.loads(HISTORY.read_text()) == {
        "commit": repository.git("rev-parse", "HEAD").strip(),
        "date": repository.git("log", "--format=%cI").strip().replace("+00:00", "Z"),
        "dirty": True,
        "model": MODEL,
        "suite": "suite.toml",
        "duration_us": {"copy": pytest.approx(time_us, abs=1e-4)},
        "failed": [],
    }

    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    assert repository.suite(*options)["copy"]["reused"]
    assert "jinja2" in repository.told
    assert not re.search(r"bokeh|reports\.page", repository.told)
    assert files_in("site") == pages
    assert len(HISTORY.read_text().splitlines()) == 1


def test_any_names_give_safe_files_that_differ_even_where_capitals_do_not():
    names = ["add", "Add", "a/b", "a-b", "a--b", "a b", "../x", ".", "加", "乘", "con", "x" * 300, "x" * 301]
    stems = [*map(file_stem, names)]
    assert len(set(stems)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", stem) for stem in stems)
    assert "con" not in stems
    assert file_stem("rms_norm-8") == "rms_norm-8"


@pytest.mark.parametrize("name", ["notes.txt", "index.html", "reports/mine.html", "aicprof-site.sha256"])
@pytest.mark.parametrize("has_site", [False, True])
def test_a_folder_with_a_file_of_the_user_is_refused(folder, name, has_site):
    if has_site:
        SiteFolder(Path(), []).write([("index.html", b"index")])
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    with pytest.raises(InputError, match=f"^{name} is not a part of a site"):
        SiteFolder(Path(), [])
    assert Path(name).read_text() == "mine"


def test_a_site_keeps_hidden_files_and_other_outputs_and_recovers_from_an_interruption(folder):
    def interrupted():
        yield "reports/old.html", b"new content"
        yield "diffs/old.html", b"diff"
        raise KeyboardInterrupt

    site = SiteFolder(Path("site"), [Path("site/history.jsonl")])
    site.write([("reports/old.html", b"content")])
    Path("site/.nojekyll").touch()
    Path("site/history.jsonl").touch()
    with pytest.raises(KeyboardInterrupt):
        site.write(interrupted())
    site.write([("index.html", b"index")])
    kept = {path.name for path in Path("site").iterdir()}
    assert kept == {".nojekyll", "history.jsonl", "index.html", "aicprof-site.sha256"}


@pytest.mark.parametrize("output", ["out", "out/site", "out/site/index.html", "out/site/reports/a.html"])
def test_another_output_may_not_take_the_place_of_the_site(folder, output):
    with pytest.raises(InputError, match="is needed for the site"):
        SiteFolder(Path("out/site"), [Path(output)])


def test_a_site_below_a_file_is_refused_before_the_work(folder):
    Path("file").touch()
    with pytest.raises(InputError, match="cannot write"):
        SiteFolder(Path("file/site"), [])


def test_a_commit_replaces_its_own_line_and_commits_come_back_by_date(committed):
    add_to_history(committed, 1.0)
    older = json.loads(HISTORY.read_text()) | {"commit": "abc", "date": "2001-01-01T00:00:00Z", "more": 1}
    HISTORY.write_text(HISTORY.read_text() * 2 + json.dumps(older))
    commits = add_to_history(committed, 2.0)
    assert [commit.duration_us["add"] for commit in commits] == [1.0, 2.0]
    assert HISTORY.read_text().splitlines()[1:] == [json.dumps(older)]
    committed.commit()
    assert [commit.duration_us["add"] for commit in add_to_history(committed, 3.0)] == [1.0, 2.0, 3.0]


def test_a_tree_is_dirty_by_its_changes_and_by_new_files_that_a_case_reads(committed):
    add_to_history(committed, 1.0)
    committed.commit()
    committed.write({"new/header.h": ""})
    assert not add_to_history(committed, 1.0)[-1].dirty
    assert not add_to_history(committed, 1.0)[-1].dirty  # the history itself has changed by now
    assert add_to_history(committed, 1.0, read=["new/header.h"])[-1].dirty
    committed.write({"kernel.py": "changed"})
    assert add_to_history(committed, 1.0)[-1].dirty


@pytest.mark.parametrize("line", [b"<<<<<<< HEAD", b'{"commit": "abc"}', b"[1]", b'{"commit": "\xff"}'])
def test_a_history_with_other_content_is_refused_and_kept(committed, line):
    add_to_history(committed, 1.0)
    HISTORY.write_bytes(content := HISTORY.read_bytes() + line)
    with pytest.raises(InputError, match=r"history\.jsonl:2 is not a line of a history"):
        HistoryFile(HISTORY, Path("suite.toml"), Checkout(committed.folder))
    assert HISTORY.read_bytes() == content


def test_one_suite_does_not_replace_the_line_of_another(committed):
    add_to_history(committed, 1.0)
    with pytest.raises(InputError, match=r"figures for suite\.toml"):
        add_to_history(committed, 2.0, suite="other.toml")


def test_a_history_needs_a_commit(folder, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(folder.parent))
    with pytest.raises(InputError, match="--history needs a git repository"):
        HistoryFile(HISTORY, Path("suite.toml"), Checkout(folder))
