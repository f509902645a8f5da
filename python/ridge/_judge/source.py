"""Running a task's or a candidate's file with other sizes than those written in it.

A size is a global variable that is set from literals alone, or a large literal among the globals or in the
functions that make inputs. A changed variable is set again right after its own statement, so whatever is
derived from it follows.
"""

import ast
import copy
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

Size: TypeAlias = Any
"""A whole number, or a tuple or list of them; from --set, any literal."""
Sizes: TypeAlias = dict[str | int, Size]
"""New values, by a variable's name or by the literal that they replace."""

_LEAST_LITERAL = 16
_INPUT_FUNCTIONS = ("get_inputs", "get_init_inputs")


def _is_assignment(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)


def _names_in(statement: ast.stmt, use: type[ast.expr_context]) -> list[str]:
    nodes = ast.walk(statement) if _is_assignment(statement) else ()
    names = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)]
    return [name.id for name in names if name.id not in ("int", "tuple", "list")]


def _literals(tree: ast.Module) -> Iterator[ast.Constant]:
    for statement in tree.body:
        makes_inputs = isinstance(statement, ast.FunctionDef) and statement.name in _INPUT_FUNCTIONS
        if makes_inputs or _names_in(statement, ast.Load):
            for node in ast.walk(statement):
                if (
                    isinstance(node, ast.Constant)
                    and type(node.value) is int
                    and node.value >= _LEAST_LITERAL
                ):
                    yield node


def is_size(value: object) -> bool:
    return type(value) is int or (
        isinstance(value, tuple | list) and len(value) > 0 and all(type(part) is int for part in value)
    )


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._tree = ast.parse(path.read_bytes(), str(path))
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"it is not Python: {error}") from None

    def global_names(self) -> list[str]:
        return [name for statement in self._tree.body for name in _names_in(statement, ast.Store)]

    def sizes(self, module: types.ModuleType) -> Sizes:
        """Those that can be changed, with the values that they have in this file's `module`."""
        plain = [statement for statement in self._tree.body if not _names_in(statement, ast.Load)]
        names = [name for statement in plain for name in _names_in(statement, ast.Store)]
        found: Sizes = {name: vars(module)[name] for name in names if is_size(vars(module).get(name))}
        return found | {node.value: node.value for node in _literals(self._tree) if type(node.value) is int}

    def load(self, sizes: Sizes, only_from: Mapping[str, Any] | None = None) -> types.ModuleType:
        """With `only_from`, a variable is changed only if it has that value, and so means the same thing."""

        def resize(name: str, value: Size) -> Size:
            differs = only_from is not None and (
                type(value) is not type(only_from[name]) or value != only_from[name]
            )
            return value if differs else copy.copy(sizes[name])

        return self._run(self._rewritten(sizes), resize)

    def _rewritten(self, sizes: Sizes) -> ast.Module:
        tree = copy.deepcopy(self._tree)
        for node in list(_literals(tree)):
            node.value = sizes.get(node.value, node.value)  # type: ignore[arg-type]
        body, tree.body = tree.body, []
        for statement in body:
            changed = [name for name in _names_in(statement, ast.Store) if name in sizes]
            again = ast.parse("\n".join(f"{name} = __resize__({name!r}, {name})" for name in changed))
            tree.body += [statement, *again.body]
        return tree

    def _run(self, tree: ast.Module, resize: Callable[[str, Any], Any]) -> types.ModuleType:
        # Dataclasses, and compilers that read a function's source, look for its module by name.
        module = sys.modules["ridge_judged"] = types.ModuleType("ridge_judged")
        vars(module).update(__file__=str(self.path.resolve()), __resize__=resize)
        folder = str(self.path.resolve().parent)
        sys.path.append(folder)
        try:
            exec(compile(tree, str(self.path), "exec", dont_inherit=True), vars(module))
        finally:
            sys.path.remove(folder)
        return module
