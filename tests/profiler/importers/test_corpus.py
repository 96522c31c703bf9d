"""Expected values are those of the corpus's README, and the vendor's own tables."""

import contextlib
import csv
import gzip
import shutil
import sqlite3

import pytest

import aicprof
from tests.rig import CORPUS, finding, needs_corpus

pytestmark = needs_corpus
RUN_310B = "msprof-310b/PROF_000001_20240418055151588_MHHFRHDLONLGNBIA"


@pytest.mark.parametrize(
    ("path", "launches", "total_us", "aic", "aiv"),
    [
        ("torch-level0/rank0_ascend_pt", 191, 94344.340, None, None),
        ("torch-level1/rank0_ascend_pt", 191, 114865.613, 0.6207, 0.6537),
        (
            "torch-level1/rank1_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv",
            191,
            109253.559,
            0.6226,
            0.6513,
        ),
        ("llm-step", 2463, 651464.360, 0.6921, 0.5507),
        ("op-matmul", 1, 22.000, 0.7411, None),
        ("op-matmul/OPPROF_20241028123222_HFSRPXTTABBBOEXF/PipeUtilization.csv", 1, 22.000, 0.7411, None),
        (RUN_310B, 1, 18.542, 0.498, None),
        ("op-conflicts", 1, 184.260, None, None),
    ],
)
def test_the_published_values_come_out(path, launches, total_us, aic, aiv):
    analysis = aicprof.analyze(CORPUS / path)
    assert len(analysis.kernels) == launches
    assert analysis.kernels.duration_us.sum() == pytest.approx(total_us, abs=5e-4)
    assert [analysis.metrics[f"{kind}_mte2_ratio"] for kind in ("aic", "aiv")] == pytest.approx(
        [aic, aiv], abs=5e-5
    )


def test_measured_bank_conflicts():
    analysis = aicprof.analyze(CORPUS / "op-conflicts")
    assert analysis.metrics["aiv_vec_bankgroup_cflt_ratio"] == pytest.approx(0.2138, abs=5e-5)
    assert analysis.metrics["aiv_vec_bank_cflt_ratio"] == pytest.approx(0.0126, abs=5e-5)
    assert analysis.metrics["bank_conflict_ratio"] is None  # the Vector pipe's own time is in another table
    assert finding(analysis, "bank-conflicts").status == "fail"


@pytest.mark.parametrize(
    "table", sorted(CORPUS.glob("*/*/*/step_trace_time.csv")), ids=lambda path: "/".join(path.parts[-4:-2])
)
def test_the_breakdown_equals_the_vendors(table):
    (row,) = csv.DictReader(table.read_text().splitlines())
    expected = [float(row[name]) for name in ("Computing", "Communication", "Overlapped", "Free")]
    assert list(aicprof.analyze(table.parent).breakdown_us) == pytest.approx(expected, rel=1e-3)


def test_a_launchs_metrics_are_its_own_rows():
    first = aicprof.analyze(CORPUS / "torch-level1/rank0_ascend_pt").kernels.iloc[0]
    assert [first.aiv_time_us, first.aiv_mte2_time_us, first.aiv_mte2_ratio] == pytest.approx(
        [50.522, 27.875, 0.552]
    )
    assert first.parallelism == pytest.approx(0.186 + 0.552 + 0.667)


def test_a_shared_core_gives_only_aic_metrics():
    analysis = aicprof.analyze(CORPUS / RUN_310B)
    assert analysis.metrics["aic_vec_ratio"] == pytest.approx(0.106)
    assert "share a core" in analysis.null_reasons["aiv_vec_ratio"]


def test_cores_with_half_the_work_are_found():
    balance = finding(CORPUS / "op-matmul", "core-balance")
    assert balance.status == "warn"
    assert "8 of the 20 Cube cores have on average 50%" in balance.evidence


def test_a_step_that_mostly_communicates_is_told_so_first():
    analysis = aicprof.analyze(CORPUS / "torch-level1/rank0_ascend_pt")
    assert "bound by communication" in analysis.verdict
    assert "only communicates for 75%" in finding(analysis, "bound").evidence  # 101,963 of 136,581 µs


def test_other_counter_groups_give_no_pipe_ratio():
    analysis = aicprof.analyze(CORPUS / "single-files/kernel_details_arithmetic.csv")
    assert analysis.metrics["aic_mac_ratio"] is analysis.metrics["parallelism"] is None
    assert "PipeUtilization" in analysis.null_reasons["aic_mac_ratio"]


def test_a_row_that_lost_a_cell_is_left_out_and_named():
    profile = aicprof.load(CORPUS / "single-files/op_summary_memory_l0.csv")
    assert len(profile.launches) == 20
    assert "op_summary_memory_l0.csv:17: this row has 31 cells" in profile.source.notes[0]


def test_a_folder_of_several_runs_lists_them():
    with pytest.raises(aicprof.InputError, match=r"(?s)2 runs.*rank0_ascend_pt.*rank1_ascend_pt"):
        aicprof.load(CORPUS / "torch-level1")


@pytest.mark.parametrize("table", sorted(CORPUS.rglob("op_statistic*.csv")), ids=lambda path: path.parts[-3])
def test_totals_by_operator_type_equal_the_vendors(table):
    ours = aicprof.analyze(table.parent).application.by_type
    with table.open() as file:
        theirs = {(row["OP Type"], row["Core Type"]): row for row in csv.DictReader(file)}
    assert ours.keys() == theirs.keys()
    for key, row in theirs.items():
        columns = ("Count", "Total Time(us)", "Min Time(us)", "Avg Time(us)", "Max Time(us)")
        assert ours[key][:5] == pytest.approx([float(row[column]) for column in columns], rel=1e-3)


def test_the_breakdown_of_a_database_equals_its_own_table_and_leaves_no_file_behind(tmp_path):
    folder = shutil.copytree(CORPUS / "torch-db", tmp_path / "copy")
    before, (step,) = set(folder.rglob("*")), aicprof.analyze(folder).application.steps
    assert set(folder.rglob("*")) == before
    with contextlib.closing(sqlite3.connect(next(folder.rglob("analysis.db")))) as database:
        row = database.execute(
            "SELECT step, stage, computing, communication, overlapped, free FROM StepTraceTime"
        ).fetchone()
    assert (str(step.step), *step[3:]) == (row[0], *map(pytest.approx, row[1:]))


@pytest.mark.parametrize(
    "pattern", ["torch-level1/rank0*/*/trace_view.json", "torch-level0/*/*/trace_view.json"]
)
def test_a_timeline_alone_gives_what_its_tables_do(tmp_path, pattern):
    (path,) = CORPUS.glob(pattern)
    alone, merged = aicprof.analyze(shutil.copy(path, tmp_path)), aicprof.analyze(path)
    assert alone.kernels.name.tolist() == merged.kernels.name.tolist()
    assert alone.application.steps[0][1:] == pytest.approx(merged.application.steps[0][1:], rel=1e-4)
    assert [link[1:] for link in alone.application.links] == [
        pytest.approx(link[1:]) for link in merged.application.links
    ]
    assert (alone.profile.launches.operator >= 0).all()


def test_a_database_gives_the_counters_callers_links_and_memory_of_the_same_network(tmp_path):
    (path,) = CORPUS.glob("torch-db/*/*/ascend*.db")
    (tmp_path / "renamed.db.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    database, text = (
        aicprof.analyze(tmp_path / "renamed.db.gz"),
        aicprof.analyze(CORPUS / "torch-level1", rank=0),
    )
    for name in ("aic_mte2_ratio", "aiv_mte2_ratio", "aiv_time_us"):
        assert database.metrics[name] == pytest.approx(text.metrics[name], rel=0.03)
    calls = [
        {name: total.launches for name, total in analysis.application.by_host_call.items()}
        for analysis in (database, text)
    ]
    assert calls[0] == calls[1]
    summed = aicprof.analyze(path).application.links  # by the vendor, in analysis.db
    assert database.application.links[0][1:] == pytest.approx(summed[0][1:], rel=1e-4)
    assert database.application.peaks["allocated"].size_bytes == 1_263_251_456


def test_a_mixed_kernels_drawing_gives_each_of_its_cores():
    analysis = aicprof.analyze(CORPUS / "op-visualize")
    cores = analysis.cores.set_index("core")
    assert (cores.aic_fixpipe_ratio["aic0"], cores.aiv_vec_ratio["aiv1"]) == pytest.approx(
        (0.52626453, 0.01613416)
    )
    assert (len(cores), cores.aiv_time_us["aiv3"], analysis.profile.chip.name) == (6, 248.197571, "910b4")


def test_a_language_models_owner_learns_of_pipeline_bubbles_first():
    analysis = aicprof.analyze(CORPUS / "llm-step")
    assert [found.rule for found in analysis.findings[:3]] == ["communication-waits", "idle", "communication"]
    assert "pipeline bubbles" in analysis.findings[0].advice
    assert sum(found.gain_us for found in analysis.findings[:3]) == pytest.approx(420174.26 + 158558)
    assert analysis.findings[2].gain_us == pytest.approx(92171, rel=0.01)  # the vendor's time on HCCS
    assert analysis.roofs_chip.name == "910b4"


RUNS = ["llm-step", "msprof-310b/*", "msprof-db", "op-*", "single-files/*", "torch-*"]


@pytest.mark.parametrize(
    "path", [path for pattern in RUNS for path in CORPUS.glob(pattern)], ids=lambda path: path.name
)
def test_everything_gives_an_analysis_a_report_and_a_trace_that_reads_back(tmp_path, path):
    analysis = aicprof.analyze(path)
    assert all(analysis.verdict in aicprof.render(analysis, format) for format in ("json", "html"))
    aicprof.save(analysis.profile, tmp_path / "saved.json")
    assert aicprof.load(tmp_path / "saved.json") == analysis.profile
