"""Finds the operator projects that a program calls, by the generated aclnn headers that it includes."""

import re
from collections.abc import Sequence
from pathlib import Path

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message, on_lines
from aicprof.profiler.cpp.building.stand_ins import leads_to
from aicprof.profiler.cpp.toolchain.sources import Sources, code_in
from aicprof.profiler.operators.project import Project, folder_lines, same_name

_ACLNN_INCLUDE = re.compile(r'#\s*include\s*["<](?P<header>(?:aclnnop/)?aclnn_(?P<operator>\w+)\.h)[">]')
_LEVELS = 4  # of folders above a program, in which its project may lie


def projects_of(sources: Sources, folders: Sequence[Path]) -> dict[str, Project]:
    """The project of each generated header that the program includes.

    It is sought in `folders` or, if there are none, in the folders above the file that includes it.
    """
    projects = {}
    for file in sources.files:
        for include in _ACLNN_INCLUDE.finditer(code_in(file)):
            header = include["header"]
            if any((folder / header).is_file() for folder in (file.parent, *sources.include_dirs)):
                continue
            is_vendors_header = leads_to(header, sources.purpose)
            nearby = [] if is_vendors_header else _folders_above(file)
            if project := _project_defining(include["operator"], folders or nearby):
                projects[header] = project._replace(include_dirs=sources.include_dirs)
    if folders and not projects:
        raise InputError(
            Message(
                "{file} includes no aclnn_NAME.h of an operator in {folder}",
                file=sources.files[0].name,
                folder=folders[0],
            )
        )
    return projects


def _folders_above(file: Path) -> list[Path]:
    """The nearest folders above a file, but never the root of the file system."""
    *below_root, _ = file.resolve().parents
    return below_root[:_LEVELS]


def _project_defining(operator: str, folders: Sequence[Path]) -> Project | None:
    """The project that defines the operator, from the first of the folders that has one."""
    for folder in folders:
        projects = (Project(path.resolve()) for path in Project.folders_in(folder))
        defining = [
            project._replace(operator=name)
            for project in projects
            for name in project.operator_names()
            if same_name(name, operator)
        ]
        if len(defining) > 1:
            problem = Message(
                "several projects define {op}: give one after the program's files", op=defining[0].operator
            )
            raise InputError(on_lines(problem, *folder_lines(project.folder for project in defining)))
        if defining:
            return defining[0]
    return None
