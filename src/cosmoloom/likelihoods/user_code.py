"""What can be learnt of a user's Python file without running it."""

import ast
import hashlib
import os
import re
import symtable
from collections.abc import Iterable, Sequence
from importlib.util import decode_source
from pathlib import Path

from cosmoloom.runtime.files import sha256

_READERS = {
    "loadtxt",
    "genfromtxt",
    "load",
    "fromfile",
    "read_csv",
    "read_table",
    "getdata",
    "read",
}
# A function may use these on a log of its own, so they count only where a module loads.
_OPENERS = {"open", "File", "read_text", "read_bytes"}


def split_function(reference: str) -> tuple[Path, str]:
    """The file and the name in ``mine.py:chi2``."""
    file, _, name = reference.rpartition(":")
    return Path(file).expanduser(), name


def defined_function(reference: str) -> str:
    """Return `reference`, or raise a ValueError unless it names something in a Python file."""
    file, name = split_function(reference)
    if file.suffix != ".py" or not name.isidentifier():
        raise ValueError(f"found '{reference}'; expected a file and a name, as in 'mine.py:chi2'")
    if not file.is_file():
        raise ValueError(f"'{file}' does not exist (relative paths start at {Path.cwd()})")
    _parse(file)
    source = decode_source(file.read_bytes())
    names = symtable.symtable(source, str(file), "exec").get_identifiers()
    if name not in names and "import *" not in source:
        raise ValueError(f"'{file}' defines no '{name}'; name a function at its top level")
    return reference


def dictionary_keys(reference: str) -> frozenset[str]:
    """Return the keys of the dictionaries in a function's file that no function there takes."""
    nodes = list(ast.walk(_parse(split_function(reference)[0])))
    keys = [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys]
    names = {str(key.value) for key in keys if isinstance(key, ast.Constant)}
    names |= {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    return frozenset(names - {node.arg for node in nodes if isinstance(node, ast.arg)})


def module_file(folder: Path, name: str) -> Path:
    """Where the module of a dotted `name` would lie."""
    return folder / f"{name.replace('.', '/')}.py"


def with_local_modules(sources: Iterable[Path]) -> list[Path]:
    """Return those `sources` that exist, and the modules beside them that they use at any depth."""
    files = [file for file in dict.fromkeys(sources) if file.is_file()]
    for file in files:  # grows as it goes
        files += sorted(
            set(filter(Path.is_file, _imported(_parse(file), file.parent))) - set(files)
        )
    return files


def files_read(sources: Iterable[Path]) -> list[Path]:
    """Return the data files that `sources` plainly read, as in ``np.loadtxt("data.txt")``."""
    found = set()
    for source in sources:
        tree = _parse(source)
        functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.Lambda)]
        deferred = {node for function in functions for node in ast.walk(function)}
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            name = ast.unparse(call.func).rpartition(".")[2]
            texts = _texts(call, tree) if name in _READERS | _OPENERS else []
            writes = name in _OPENERS and any(
                re.fullmatch(r"[wax][bt+]*|rb?\+b?", t) for t in texts
            )
            if not writes and (name in _READERS or call not in deferred):
                paths = [*texts, *(f"{a}/{b}" for a in texts for b in texts)]
                found |= {folder / path for folder in (Path(), source.parent) for path in paths}
    return sorted(filter(os.path.isfile, found))


def _texts(call: ast.Call, module: ast.Module) -> list[str]:
    """Return the strings in a call, and in the module's assignments of the names that it uses."""
    nodes = list(ast.walk(call))
    for statement in reversed(module.body):
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) in names:
            nodes += ast.walk(statement.value)
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def packages_digest(files: Sequence[Path]) -> str | None:
    """Return a hash of every module of the local packages that `files` import, if they do."""
    folders = {
        file.parent / module.relative_to(file.parent).parts[0].removesuffix(".py")
        for file in files
        for module in _imported(_parse(file), file.parent)
    }
    modules = {
        module
        for folder in folders
        for module in folder.glob("**/*.py" if (folder / "__init__.py").is_file() else "*.py")
    }
    hashes = sorted(map(sha256, modules - set(files)))
    return hashlib.sha256("".join(hashes).encode()).hexdigest() if hashes else None


def function_digest(reference: str, data_files: Sequence[Path]) -> str:
    """Return a hash of what a function depends on, which the rest of its file does not move.

    That is the statements that it can reach by name, the local modules that they import, and
    those `data_files` that the other statements do not name.
    """
    file, name = split_function(reference)
    statements, needed = _parse(file).body, {name}
    kept: list[ast.stmt] = []
    while more := [s for s in statements if s not in kept and _may_define(s, needed)]:
        kept += more
        needed |= {node.id for s in more for node in ast.walk(s) if isinstance(node, ast.Name)}
    used = ast.Module([statement for statement in statements if statement in kept], [])
    modules = with_local_modules(_imported(used, file.parent))
    code = "\n".join([name, ast.unparse(used), *(ast.unparse(_parse(each)) for each in modules)])
    whole = ast.unparse(ast.Module(statements, []))
    data = [sha256(each) for each in data_files if each.name in code or each.name not in whole]
    packages = packages_digest([file, *modules]) or ""
    return hashlib.sha256("\n".join([code, packages, *data]).encode()).hexdigest()


def _may_define(statement: ast.stmt, names: set[str]) -> bool:
    """Only definitions, imports and plain assignments are known to touch no other name."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name in names
    if isinstance(statement, ast.Import | ast.ImportFrom):
        bound = {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        return bool(bound & {*names, "*"})
    if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        nodes = [node for target in targets for node in ast.walk(target)]
        changes_object = any(isinstance(node, ast.Attribute) for node in nodes)
        return changes_object or any(isinstance(n, ast.Name) and n.id in names for n in nodes)
    return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))


def _imported(tree: ast.Module, folder: Path) -> Iterable[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (module_file(folder, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield module_file(folder, node.module)


def _parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file.name)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"'{file}' is not valid Python: {error}") from error
