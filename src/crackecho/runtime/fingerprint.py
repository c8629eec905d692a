"""Fingerprints of the package's code: import closures, without comments and docstrings."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from crackecho.runtime.files import PACKAGE_DIRECTORY

PACKAGE = PACKAGE_DIRECTORY.name
_DATA_DIRECTORY_NAMES = ("data", "templates")
_TEMPLATE_REFERENCE = re.compile(rb"""\{%-?\s*(?:extends|include|import|from)\s+["'](.+?)["']""")


@dataclass(frozen=True)
class CodeSummary:
    """What a module, or one definition in it, contains and refers to.

    `imports` holds (module, name) pairs within the package, with the name None for a whole module.
    `strings` holds the string literals; an f-string becomes a glob pattern.
    """

    digest: str
    imports: frozenset[tuple[str, str | None]]
    strings: frozenset[str]


def compute_code_fingerprint(module: str) -> str:
    """Hash `module`, every module that it can import, and the package data that they name."""
    modules = collect_import_closure([module])
    summaries = {name: summarize_module(name) for name in modules}
    return hash_text(repr(sorted(list_code_digests(summaries).items())))


def collect_import_closure(
    roots: Iterable[str], is_excluded: Callable[[str], bool] = lambda _: False
) -> set[str]:
    """The roots, their parent packages and their transitive imports, late imports included."""
    closure, pending = set(), list(roots)
    while pending:
        module = pending.pop()
        if module in closure or module not in index_modules() or is_excluded(module):
            continue
        closure.add(module)
        pending.append(module.rpartition(".")[0])
        pending.extend(imported for imported, _ in summarize_module(module).imports)
    return closure


def list_code_digests(summaries: dict[str, CodeSummary]) -> dict[str, str]:
    """The digest of each summary, and of each data file that one of them names."""
    digests = {name: summary.digest for name, summary in summaries.items()}
    pending = [summary.strings for summary in summaries.values()]
    while pending:
        for path in _find_data_files(pending.pop()):
            name = path.relative_to(PACKAGE_DIRECTORY.parent).as_posix()
            if name not in digests:
                digests[name], included_names = _summarize_data_file(path)
                pending.append(included_names)
    return digests


@cache
def index_modules() -> dict[str, Path]:
    """The source file of each of the package's modules, by dotted name."""
    return {
        ".".join(
            [PACKAGE, *path.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts]
        ).removesuffix(".__init__"): path
        for path in PACKAGE_DIRECTORY.rglob("*.py")
    }


@cache
def summarize_module(module: str) -> CodeSummary:
    return summarize_code(parse_source(index_modules()[module]), module)


def parse_source(path: Path) -> ast.Module:
    """Parse a file, dropping what never runs: docstrings and `if TYPE_CHECKING` blocks."""
    tree = ast.parse(path.read_bytes(), path)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_inert(statement)]
    return tree


def summarize_code(tree: ast.AST, module: str) -> CodeSummary:
    """Summarize `tree`, which is `module` or a part of it."""
    imports: set[tuple[str, str | None]] = set()
    strings = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.update(resolve_import(node, module).values())
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            strings.add("".join(_format_glob_part(part, module) for part in node.values))
    # A string that names modules is taken for the argument of importlib.import_module.
    for pattern in (string for string in strings if string.startswith(f"{PACKAGE}.")):
        imports.update((name, None) for name in index_modules() if fnmatchcase(name, pattern))
    package_imports = frozenset(item for item in imports if item[0] in index_modules())
    return CodeSummary(hash_text(ast.unparse(tree)), package_imports, frozenset(strings))


def resolve_import(
    node: ast.Import | ast.ImportFrom, module: str
) -> dict[str, tuple[str, str | None]]:
    """Map each name that a statement in `module` binds to its (module, name) origin."""
    if isinstance(node, ast.Import):
        return {alias.asname or alias.name: (alias.name, None) for alias in node.names}
    path = index_modules().get(module)
    package = module if path and path.stem == "__init__" else module.rpartition(".")[0]
    source = resolve_name("." * node.level + (node.module or ""), package)
    return {
        alias.asname or alias.name: (
            (f"{source}.{alias.name}", None)
            if f"{source}.{alias.name}" in index_modules()
            else (source, alias.name)
        )
        for alias in node.names
    }


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.If(ast.Name("TYPE_CHECKING"), _, []):
            return True
    return False


def _format_glob_part(part: ast.expr, module: str) -> str:
    match part:
        case ast.Constant(str(text)):
            return text
        case ast.FormattedValue(ast.Name("__name__")):
            return module
    return "*"


@cache
def _index_data_files() -> list[tuple[str, str, Path]]:
    """Each data directory's name, with the relative and the full path of each file in it."""
    return [
        (name, path.relative_to(directory).as_posix(), path)
        for name in _DATA_DIRECTORY_NAMES
        for directory in PACKAGE_DIRECTORY.rglob(name)
        for path in directory.rglob("[!.]*")
        if path.is_file() and path.suffix not in (".py", ".pyc")
    ]


def _find_data_files(strings: frozenset[str]) -> Iterator[Path]:
    """The data files that `strings` name by relative path, by pattern or by subdirectory.

    A subdirectory's name and a pattern such as `*.npz` are ambiguous, so these count only if
    `strings` names the data directory too.
    """
    for directory_name, relative_path, path in _index_data_files():
        is_in_scope = directory_name in strings
        patterns = (
            text
            for text in strings
            if text.endswith(path.suffix or path.name) and (is_in_scope or text[0] != "*")
        )
        if any(fnmatchcase(relative_path, pattern) for pattern in patterns) or (
            is_in_scope and relative_path.partition("/")[0] in strings
        ):
            yield path


@cache
def _summarize_data_file(path: Path) -> tuple[str, frozenset[str]]:
    """A file's digest and, if it is a Jinja template, the templates that it includes."""
    content = path.read_bytes().replace(b"\r\n", b"\n")  # Git converts line endings on Windows.
    names = _TEMPLATE_REFERENCE.findall(content) if path.suffix == ".html" else []
    return hashlib.sha256(content).hexdigest()[:16], frozenset(name.decode() for name in names)
