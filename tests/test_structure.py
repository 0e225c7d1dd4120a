"""Rules about the shape of `islands/`, read from its source."""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from islands.kernels.sources import read_source

ROOT = Path(__file__).parents[1]
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "islands").rglob("*.py"))
}
TREES = {module: ast.parse(path.read_text()) for module, path in PATHS.items()}
DECORATOR_MODULES = ("islands.kernels.decorators", "islands.applications.tsp.compiled")


def imported(tree):
    """By statements anywhere: in functions and under TYPE_CHECKING too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in TREES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            if node.module in TREES:
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in TREES else node.module for name in names)


def named(tree):
    """By strings, as registries and `resolve_name` take them."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and re.fullmatch(r"islands\.[\w.]*(:[\w.]*)?", str(node.value)):
            name = node.value.partition(":")[0]
            while name not in TREES:
                name = name.rpartition(".")[0]
            if name != "islands":  # as "islands.size" is a field of a job
                yield name


def find_cycle(uses):
    """Within every folder, its files and folders must depend on each other one way. So then do all modules."""
    graph, reasons = defaultdict(set), {}
    for user, used in uses:
        if user != used:
            ends = [PATHS[module].relative_to(ROOT).parts for module in (user, used)]
            depth = 1 + next(n for n, (one, other) in enumerate(zip(*ends, strict=False)) if one != other)
            graph[ends[0][:depth]].add(ends[1][:depth])
            reasons[ends[0][:depth], ends[1][:depth]] = f"{user} uses {used}"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return [reasons[edge] for edge in zip(error.args[1][1:], error.args[1], strict=False)]
    return []


def test_there_is_no_import_cycle():
    assert not find_cycle((module, used) for module, tree in TREES.items() for used in (*imported(tree), *named(tree)))


@pytest.mark.parametrize(
    "source",
    [
        "def later():\n    from islands.formulas import sheet",
        "if TYPE_CHECKING:\n    import islands.formulas.sheet",
        "TABLE = {'a': 'islands.formulas.sheet:Sheet'}",
    ],
)
def test_a_hidden_cycle_between_packages_would_be_found(source):
    tree = ast.parse(source)
    uses = [("islands.core.rng", used) for used in (*imported(tree), *named(tree))]
    assert len(find_cycle([*uses, ("islands.formulas.tape", "islands.core.arrays")])) == 2


def test_no_kernel_takes_more_than_seven_positional_arguments():
    decorators = {node.name for name in DECORATOR_MODULES for node in TREES[name].body if hasattr(node, "name")}
    counts = {
        f"{module}.{node.name}": len(node.args.posonlyargs + node.args.args)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and decorators & set(map(ast.unparse, node.decorator_list))
    }
    assert len(counts) > 100
    assert not {name: count for name, count in counts.items() if count > 7}


def test_every_kernel_is_compiled_by_our_decorators():
    """Numba's own cache would go stale."""
    compiling = {module for module, path in PATHS.items() if re.search(r"\b(n?jit|vectorize)\b", path.read_text())}
    assert compiling == {"islands.kernels.decorators"}


def test_the_kernel_cache_sees_every_import():
    for module, tree in TREES.items():
        assert set(imported(tree)) <= read_source(module).imports, module
