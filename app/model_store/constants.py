"""The numeric constants in the code that a model's templates and thresholds depend on.

They are read from the source, since computed values round differently on each platform. Names and
order are ignored, so renaming or moving a constant leaves stored templates valid.
"""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parents[2]
_FACE_MODULES = ("app.faces.find", "app.faces.landmarks", "app.faces.align", "app.faces.quality")
_FOLLOWED_PACKAGES = ("app.matchers", "app.descriptors")


def _find_numbers(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Constant(int() | float() | complex()) | ast.UnaryOp(operand=ast.Constant()):
            yield ast.unparse(node)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _find_numbers(child)


@cache
def _parse_module(path: Path) -> tuple[list[str], list[str]]:
    """The numbers in module-level assignments and parameter defaults, and the imported names."""
    numbers: list[str] = []
    imports: list[str] = []
    for node in ast.parse(path.read_bytes()).body:
        match node:
            case ast.Assign() | ast.AnnAssign():
                numbers += _find_numbers(node)
            case ast.FunctionDef():
                numbers += _find_numbers(node.args)
            case ast.ImportFrom(module=str(module)) if module.startswith(_FOLLOWED_PACKAGES):
                imports += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return numbers, imports


def list_constants(matcher_module: str) -> list[str]:
    """Of alignment, the quality gate, `matcher_module`, and the scorers and descriptors it uses."""
    modules, numbers = [matcher_module, *_FACE_MODULES], []
    for module in modules:
        path = SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
        if path.is_file():
            own_numbers, imports = _parse_module(path)
            numbers += own_numbers
            modules += [name for name in dict.fromkeys(imports) if name not in modules]
    return sorted(numbers)
