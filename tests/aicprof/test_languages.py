"""`--lang` and the locale choose the language of what a person reads, and of nothing else."""

import gettext
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

import aicprof
from aicprof.commands.listings import CHIP_DESCRIPTIONS
from aicprof.commands.main import main
from aicprof.commands.wide_help import wrapped
from aicprof.examples import example_files, purpose_of
from aicprof.profiler.chips.files import builtin_chips, load_chip

pytestmark = pytest.mark.usefixtures("folder")
CHINESE = re.compile("[\u4e00-\u9fff]")
ENGLISH_PROSE = re.compile(r"\b(the|is|of|for|and|this)\b")
HOST_THAT_PRINTS_ITS_LANGUAGE = """
import gettext, os
from aicprof import ascendc as ac
def main():
    print("seen:", os.environ.get("LANGUAGE"), gettext.textdomain())
    ac.kernel(lambda: ac.pipe_barrier(ac.PIPE_ALL))[1]()
"""


@pytest.fixture(autouse=True)
def _english_locale(monkeypatch):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANG", "en_US.UTF-8")


def cli(line, **settings):
    return CliRunner().invoke(main, line, prog_name="aicprof", catch_exceptions=False, **settings)


@pytest.mark.parametrize("command", ["", *main.commands])
@pytest.mark.parametrize("width", [60, 100])
def test_all_help_is_chinese_and_fits_the_terminal(command, width):
    text = cli(f"{command} --help --lang zh", terminal_width=width).stdout
    assert text.startswith("用法：")
    assert "\n选项：\n" in text
    assert ENGLISH_PROSE.findall(text.replace("--for", "")) == []
    assert max(map(cell_len, text.splitlines())) <= width


def test_the_help_of_the_options_lines_up():
    _, options = cli("run --help --lang zh", terminal_width=80).stdout.split("选项：\n")
    margin = 2 + 30 + 2  # the indent, click's widest first column, and the gap
    for line in options.splitlines():
        if CHINESE.search(line):
            assert re.fullmatch(rf"[ -~]{{{margin - 2}}}  \S.*", line), line


def test_a_line_breaks_between_characters_but_not_in_a_word_nor_before_a_comma():
    assert wrapped("一二三，四 tile 五（六）", 6) == ["一二", "三，四", "tile", "五", "（六）"]


@pytest.mark.parametrize(
    "line",
    ["--lang zh chips -h", "--lang=zh chips -h", "chips --lang zh -h", "chips -h --lang=en --lang=zh"],
)
def test_lang_may_stand_anywhere_and_the_last_one_wins(line):
    assert "显示此帮助并退出" in cli(line).stdout
    assert "Show this message and exit" in cli(f"{line} --lang en").stdout


def test_lang_after_two_dashes_is_for_the_users_program():
    assert "arguments after -- are for C++" in cli("run add -- --lang zh").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "缺少参数 'KERNEL...'"),
        ("export t.json -o x", "缺少选项 '--to'. 可选值："),
        ("rnu", "没有 'rnu' 这个命令。"),
        ("run add --chpi x", "没有 '--chpi' 这个选项。 是否想输入 '--chip'"),
        ("run add --chip", "选项 '--chip' 需要 1 个参数。"),
        ("run add --all=1", "选项 '--all' 不接受值。"),
        ("run add --l2 hot", "'--l2' 的值无效：'hot' 不在可选值 'cold', 'warm', 'dirty' 之中。"),
        ("run add --lang fr", "'--lang' 的值无效：'fr' 不在可选值 'en', 'zh' 之中。"),
        ("run add --blocks 0", "0 不在 x>=1 的范围内。"),
        ("run add --blocks x", "'x' 不是有效的数值"),
        ("run add -o .", "值无效：'.' 是目录"),
        ("run add --attr x", "x 不符合 NAME=VALUE 的格式"),
        ("chips a b", "有多余的参数（b）"),
    ],
)
def test_a_usage_error_is_chinese(line, message):
    result = cli(f"--lang zh {line}")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert ENGLISH_PROSE.findall(result.stderr) == []


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("run absent.py --lang zh", "错误：absent.py 不存在：请给出"),
        ("run add --attr x --lang zh", "用法："),
        ("--lang zh --analyze --counters=some", "错误：无法识别 --counters=some"),
        ("tune gelu --lang zh", "错误：没有要调整的参数"),
    ],
)
def test_an_input_error_is_chinese(line, start):
    result = cli(line)
    assert result.exit_code == 2
    assert result.stderr.startswith(start)


def test_an_error_from_a_worker_process_is_chinese():
    Path("k.asc").write_bytes(b"int \xff\xff;")
    result = cli("tune k.asc --vary N=1,2 --lang zh")
    assert "不是 UTF-8、UTF-16 或 GBK 编码的文本" in result.stderr


def test_the_locale_decides_unless_lang_is_given(monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    assert "缺少参数" in cli("run").stderr
    assert "Missing argument" in cli("run --lang en").stderr
    monkeypatch.setenv("LC_ALL", "C")
    assert "Missing argument" in cli("run").stderr


def test_json_and_the_trace_are_the_same_in_both_languages():
    english, chinese = (
        cli(f"run gelu -D buffers=1 -D n=65536 --format json -o {lang}.json --lang {lang}")
        for lang in ("en", "zh")
    )
    assert json.loads(english.stdout)["checklist"]
    assert english.stdout_bytes == chinese.stdout_bytes
    assert Path("en.json").read_bytes() == Path("zh.json").read_bytes()
    assert ("wrote en.json" in english.stderr, "已写入 zh.json" in chinese.stderr) == (True, True)


@pytest.mark.parametrize("variable", [None, "fr"])
def test_the_users_code_sees_its_own_language_variable(monkeypatch, variable):
    if variable:
        monkeypatch.setenv("LANGUAGE", variable)
    Path("k.py").write_text(HOST_THAT_PRINTS_ITS_LANGUAGE)
    result = cli("run k.py --lang zh --check 'echo checked: ${LANGUAGE-None}'")
    assert f"seen: {variable} messages\n" in result.stderr
    assert f"checked: {variable}\n" in result.stderr
    cli("--help --lang zh")
    assert (os.environ.get("LANGUAGE"), gettext.textdomain()) == (variable, "messages")


@pytest.mark.parametrize("listing", ["examples", "chips"])
def test_the_listings_are_chinese(listing):
    text = cli(f"{listing} --lang zh").stdout
    assert CHINESE.search(text)
    assert ENGLISH_PROSE.findall(text) == []


def test_the_listings_translate_what_the_files_say():
    for name, path in example_files().items():
        assert path.read_text().splitlines()[0].removeprefix("// ").strip('"') == purpose_of(name)
    descriptions = {load_chip(name).description for name in builtin_chips()}
    assert {text for text in descriptions if ENGLISH_PROSE.search(text)} == set(CHIP_DESCRIPTIONS)


def test_the_api_speaks_english_unless_it_is_asked(monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    analysis = aicprof.analyze(aicprof.run("add", {"n": 4096}), price=False)
    assert not CHINESE.search(aicprof.render(analysis))
    assert CHINESE.search(aicprof.render(analysis, lang="zh"))
    assert aicprof.render(analysis, "json", lang="zh") == aicprof.render(analysis, "json")
    with pytest.raises(aicprof.InputError, match="there is no language 'fr'"):
        aicprof.report(analysis, "page.html", lang="fr")


def test_chinese_help_is_printed_on_any_stream_and_imports_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "aicprof", "--help", "--lang", "zh"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True
    )
    assert "命令：" in done.stdout.decode()
    assert b"numpy" not in done.stderr
