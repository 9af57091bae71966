"""Finds the installed modules that an agent imports first, without running any of its code."""

import ast
import sys
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name

from .origin import is_own_file

# Calls that cannot change what a later import does.
HARMLESS_CALLS = {
    "logging.getLogger",
    "os.environ.get",
    "os.getenv",
    "re.compile",
    "Path",
    "TypeVar",
}


def find_module(name: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, but imports no parent package."""
    parent_name = name.rpartition(".")[0]
    folders = None
    if parent_name:
        parent = find_module(parent_name)
        if not parent or not parent.submodule_search_locations:
            return None
        folders = list(parent.submodule_search_locations)
    for finder in sys.meta_path:
        try:
            if spec := finder.find_spec(name, folders):
                return spec
        except (ImportError, AttributeError, KeyError):
            continue
    return None


class ImportScan:
    """Follows the imports at the top of the user's files, in the order in which Python would.

    It ends at the first statement that could change what an import does, as `load_dotenv()` could.
    What is imported after that is learned from a life, with the variables that it has set.
    """

    def __init__(self, left_out: list[str]) -> None:
        self.installed: list[str] = []
        self._left_out = left_out
        self._seen: set[str] = set()
        self._has_ended = False

    def add_file(self, path: str, package: str = "") -> None:
        try:
            with open(path, "rb") as file:
                statements = ast.parse(file.read()).body
        except (OSError, SyntaxError, ValueError):
            self._has_ended = True
            return
        for statement in statements:
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    self.add_module(alias.name)
            elif isinstance(statement, ast.ImportFrom) and (package or not statement.level):
                name = resolve_name("." * statement.level + (statement.module or ""), package)
                self.add_module(name)
                for alias in statement.names:
                    self.add_module(f"{name}.{alias.name}")
            elif not is_harmless(statement):
                self._has_ended = True

    def add_module(self, name: str) -> None:
        if parent := name.rpartition(".")[0]:
            self.add_module(parent)
        if self._has_ended or name in self._seen or name.partition(".")[0] in self._left_out:
            return
        self._seen.add(name)
        spec = find_module(name)
        if not spec or not spec.has_location or not spec.origin:
            return
        if is_own_file(spec.origin):
            self.add_file(spec.origin, spec.parent or "")
        else:
            self.installed.append(name)


def is_harmless(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return True
    if isinstance(node, ast.Call) and ast.unparse(node.func) not in HARMLESS_CALLS:
        return False
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return False
    if isinstance(node, ast.Import | ast.ImportFrom):
        return False
    return all(map(is_harmless, ast.iter_child_nodes(node)))
