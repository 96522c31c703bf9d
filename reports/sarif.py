"""Hazards and the checklist's advice as SARIF 2.1.0, which code hosts show on the lines of a pull request.

Like the JSON, it is in English whatever the language.
"""

import json
import os
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from aicprof.analyzers.analysis import Analysis
from aicprof.analyzers.patch import RACES, Patch, PatchedFile, line_changes, split_lines
from aicprof.profiler.base.errors import Failure
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.model.hazard import KINDS


class Result(NamedTuple):
    rule: str
    title: str
    level: str
    text: str
    location: Location
    other_location: Location = NOWHERE
    silenced: bool = False
    fix: Patch | None = None


def results_of(analysis: Analysis) -> list[Result]:
    """A patch was checked as a whole, so it is one fix. That belongs to the result of its first step."""
    results, patch = [*_findings_of(analysis)], analysis.patch
    if patch is None or not patch.files:
        return results
    first_step = patch.steps[0]
    rule = "race" if first_step.rule == RACES else first_step.rule
    for index, result in enumerate(results):
        if (
            result.rule == rule
            and not result.silenced
            and (rule != "race" or first_step.advice in result.text)
        ):
            results[index] = result._replace(fix=patch)
            return results
    file = patch.files[0]
    first_lines, _ = line_changes(file.before, file.after)[0]
    location = Location(str(file.path), first_lines.start + 1)
    return [*results, Result(rule, f"checklist: {rule}", "note", first_step.advice, location, fix=patch)]


def _findings_of(analysis: Analysis) -> Iterator[Result]:
    """GitHub refuses a whole file for one result with no location, so such a one goes to the first source."""
    first_source = Location(next(iter(analysis.profile.files), analysis.profile.source.name))
    for note in analysis.omissions:
        yield Result("incomplete", "launches may be missing", "warning", note, first_source)
    for hazard in analysis.profile.hazards or ():
        yield Result(
            rule=hazard.kind,
            title=KINDS[hazard.kind].title,
            # GitHub does not read suppressions, and would fail a pull request on a silenced error.
            level="note" if hazard.silenced else hazard.severity,
            text=f"{hazard.message} {hazard.fix}",
            location=hazard.location or first_source,
            other_location=hazard.other_location,
            silenced=hazard.silenced,
        )
    for finding in analysis.findings:
        is_worth_telling = finding.advises and finding.worthwhile is not False
        if is_worth_telling and finding.location and finding.rule != "races":
            text = f"{finding.evidence} {finding.advice}"
            yield Result(finding.rule, f"checklist: {finding.rule}", "note", text, finding.location)


def result_of(error: Failure, source: str) -> Result:
    """An error that has no line goes to the top of the file `source`."""
    return Result("fault", "the kernel stopped", "error", error.message, error.location or Location(source))


def as_sarif(results: Sequence[Result], folder: Path) -> bytes:
    """`folder` is the one that the results' locations are relative to."""
    titles = {result.rule: result.title for result in results}
    driver = {
        "name": "aicprof",
        "version": version("aicprof"),
        "rules": [{"id": rule, "shortDescription": {"text": title}} for rule, title in titles.items()],
    }
    written = [
        {
            "ruleId": result.rule,
            "level": result.level,
            "message": {"text": _plain(result.text)},
            "locations": _places(result.location, folder),
            "relatedLocations": _places(result.other_location, folder),
            "suppressions": [{"kind": "external"}] if result.silenced else [],
            **({"fixes": [_fix(result.fix)]} if result.fix else {}),
        }
        for result in results
    ]
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": written}],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def _plain(text: str) -> str:
    """With its brackets escaped, as they could make a link."""
    return text.replace("[", r"\[").replace("]", r"\]")


def _fix(patch: Patch) -> dict[str, object]:
    changes = [
        {
            "artifactLocation": {"uri": quote(os.fsencode(os.path.relpath(file.path)))},
            "replacements": [*_replacements(file)],
        }
        for file in patch.files
    ]
    description = " ".join((*(step.advice for step in patch.steps), patch.checked))
    return {"description": {"text": _plain(description)}, "artifactChanges": changes}


def _replacements(file: PatchedFile) -> Iterator[dict[str, object]]:
    """Each replaces whole lines. A region ends before its `endColumn`, which counts UTF-16 code units."""
    old_lines, new_lines = split_lines(file.before), split_lines(file.after)
    for old, new in line_changes(file.before, file.after):
        region = {"startLine": old.start + 1, "startColumn": 1, "endLine": old.stop + 1, "endColumn": 1}
        if old and not (last_line := old_lines[old[-1]]).endswith("\n"):
            region |= {"endLine": old.stop, "endColumn": len(last_line.encode("utf-16-le")) // 2 + 1}
        text = "".join(new_lines[new.start : new.stop]).replace("\n", file.newline)
        yield {"deletedRegion": region, "insertedContent": {"text": text}}


def _places(location: Location, folder: Path) -> list[dict[str, object]]:
    """The location, if there is one. Its path is from the working folder, which in CI is the checkout."""
    if not location:
        return []
    file = folder / location.file
    path = os.path.relpath(file) if file.is_file() else location.file
    artifact = {"uri": quote(os.fsencode(path))}
    region = {"startLine": max(1, location.line)}
    return [{"physicalLocation": {"artifactLocation": artifact, "region": region}}]
