"""The code that each stage runs, as a file of digests on which the stage depends.

A stage's code is the import closure of its module, with two exceptions. The `tracking` package is
left out, because it cannot change an output. The `params` package imports the configuration of
every stage, so only its definitions that the stage refers to by name are followed.
"""

import ast
import copy
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from crackecho.runtime.fingerprint import (
    PACKAGE,
    collect_import_closure,
    index_modules,
    list_code_digests,
    parse_source,
    resolve_import,
    summarize_code,
    summarize_module,
)

_PIPELINE = f"{PACKAGE}.pipeline"
_PARAMS, _TRACKING = f"{_PIPELINE}.params", f"{_PIPELINE}.tracking"
# These classes have a field for each stage, so their members are followed one by one.
_CONTAINER_CLASSES = ("Params", "Profile")

type Definition = tuple[str, ast.stmt]  # its module, and its statement


@cache
def list_stage_digests(stage_module: str, project_code: ast.Module | None = None) -> dict[str, str]:
    """The digest of each module, `params` definition and data file that a stage can run or read.

    `project_code` is the part of the project's networks.py that the stage uses.
    """
    summaries = {"networks.py": summarize_code(project_code, "networks")} if project_code else {}
    pending = [(stage_module, None), *(item for s in summaries.values() for item in s.imports)]
    attributes: set[str] = set()
    members: list[tuple[str, Definition]] = []

    def add_definition(label: str, module: str, node: ast.stmt) -> None:
        summaries[label] = summarize_code(node, module)
        attributes.update(_list_attributes(node))
        pending.extend([*summaries[label].imports, *_list_references(node, module)])

    while pending:
        module, name = pending.pop()
        if not _is_within(module, _PARAMS):
            for imported in collect_import_closure([module], _is_excluded) - summaries.keys():
                summaries[imported] = summary = summarize_module(imported)
                pending.extend(item for item in summary.imports if _is_within(item[0], _PARAMS))
                if _is_within(imported, _PIPELINE):  # Lower layers cannot import Params.
                    attributes.update(_list_attributes(_parse_module(imported)))
        else:
            pending.extend(_list_imports(module).get(name, []) if name else [])
            for label, node in _list_definitions(module, name):
                if label not in summaries:
                    header, deferred = _split_container(node)
                    add_definition(label, module, header)
                    members.extend((label, (module, member)) for member in deferred)
        for class_label, (module, member) in members if not pending else ():
            label = f"{class_label}.{_get_defined_name(member)}"
            if label not in summaries and _is_member_used(member, attributes):
                add_definition(label, module, member)
                pending.append((stage_module, None))  # Its attributes may use further members.
    return list_code_digests(summaries)


def select_project_code(
    path: Path, used_classes: Iterable[str], all_classes: Iterable[str]
) -> ast.Module:
    """The project's networks.py without the network classes that `used_classes` do not need."""
    tree, unused = parse_source(path), set(all_classes) - set(used_classes)
    while True:
        body = [node for node in tree.body if _get_defined_name(node) not in unused]
        selected = ast.Module(body, type_ignores=[])
        referenced = {node.id for node in ast.walk(selected) if isinstance(node, ast.Name)}
        if not referenced & unused:
            return selected
        unused -= referenced


def _is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")


def _is_excluded(module: str) -> bool:
    return _is_within(module, _PARAMS) or _is_within(module, _TRACKING)


@cache
def _parse_module(module: str) -> ast.Module:
    return parse_source(index_modules()[module])


@cache
def _list_imports(module: str) -> dict[str, list[tuple[str, str | None]]]:
    """The origins of each name that `module` imports at its top level."""
    origins: dict[str, list[tuple[str, str | None]]] = {}
    for node in _parse_module(module).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, origin in resolve_import(node, module).items():
                origins.setdefault(name.partition(".")[0], []).append(origin)
    return origins


def _list_definitions(module: str, name: str | None) -> Iterator[tuple[str, ast.stmt]]:
    """The labelled statements that define `name` (None: all), and those that define no name."""
    for node in _parse_module(module).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            continue
        defined = _get_defined_name(node)
        if name is None or defined in (name, None):
            yield f"{module}:{defined or summarize_code(node, module).digest}", node


def _get_defined_name(node: ast.stmt) -> str | None:
    match node:
        case (
            ast.FunctionDef(name)
            | ast.ClassDef(name)
            | ast.Assign([ast.Name(name)])
            | ast.AnnAssign(ast.Name(name))
            | ast.TypeAlias(ast.Name(name))
        ):
            return name
    return None


def _list_references(node: ast.stmt, module: str) -> list[tuple[str, str | None]]:
    return [(module, child.id) for child in ast.walk(node) if isinstance(child, ast.Name)]


@cache
def _list_attributes(tree: ast.AST) -> set[str]:
    """The attribute names in `tree`. A call is "name()", so that `text.strip()` is no field."""
    nodes = list(ast.walk(tree))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {
        node.attr + "()" * (node in called) for node in nodes if isinstance(node, ast.Attribute)
    }


def _split_container(node: ast.stmt) -> tuple[ast.stmt, list[ast.stmt]]:
    """A container class without its fields and methods, and those members."""
    if not (isinstance(node, ast.ClassDef) and node.name in _CONTAINER_CLASSES):
        return node, []
    members = [item for item in node.body if isinstance(item, ast.AnnAssign | ast.FunctionDef)]
    body = [item for item in node.body if item not in members]
    return copy.replace(node, body=body), list(members)


def _is_member_used(member: ast.stmt, attributes: set[str]) -> bool:
    name = _get_defined_name(member)
    if not isinstance(member, ast.FunctionDef):
        return name in attributes
    # An "after" validator can only refuse the parameters; any other can change their values.
    decorators = " ".join(map(ast.unparse, member.decorator_list))
    is_converter = "validator" in decorators and "model_validator(mode='after')" not in decorators
    return is_converter or bool({name, f"{name}()"} & attributes)
