"""Imports run one way, the engine knows no system, and the stubs follow the table of options."""

import ast
import re
from collections import deque
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "proctree_native"
LAYERS = ["_native", "_compat", "_shared", "_sync", "_aio", "_scope", "_patch", "_cli"]

pytestmark = pytest.mark.skipif(not PACKAGE.exists(), reason="needs the source tree")


def imported_names(path, root=PACKAGE):
    """What a module imports from the package, even lazily or only for types, as dotted names."""
    package = path.relative_to(root).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = [root.name, *package][: len(package) + 2 - node.level] * bool(node.level)
            names = [".".join([*base, *filter(None, [node.module]), it.name]) for it in node.names]
        else:
            continue
        yield from (name for name in names if name.partition(".")[0] == root.name)


def imported_layers(path):
    """The top-level names of the package that a module imports."""
    return [[*name.split("."), "the public names"][1] for name in imported_names(path)]


def import_graph(root):
    """The modules that each module imports. A name that is no module stands for its holder."""
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in (*root.rglob("*.pyi"), *root.rglob("*.py"))
    }

    def module_of(name):
        return name if name in paths else module_of(name.rpartition(".")[0])

    return {
        name: sorted(set(map(module_of, imported_names(path, root))) - {name})
        for name, path in paths.items()
    }


def circles(root):
    """The shortest circle through each import that is part of one, as "a -> b -> a"."""
    graph, found = import_graph(root), set()
    for start, first in ((name, it) for name in graph for it in graph[name]):
        trails, seen = deque([[first]]), {first}
        while trails and trails[0][-1] != start:
            trail = trails.popleft()
            trails += [[*trail, name] for name in graph[trail[-1]] if name not in seen]
            seen.update(graph[trail[-1]])
        if trails:
            names = [name.removeprefix(f"{root.name}.") for name in trails[0]]
            least = names.index(min(names))
            found.add(" -> ".join(names[least:] + names[: least + 1]))
    return sorted(found)


def test_no_modules_import_each_other_in_a_circle():
    found = circles(PACKAGE)
    assert not found, "\n".join(["these imports form circles:", *found])


def test_control_lazy_and_type_only_imports_close_a_circle(tmp_path):
    sources = {
        "__init__.py": "from . import a",
        "a.py": "def use():\n    from .inner import name",
        "inner/__init__.py": "from .b import name",
        "inner/b.py": "if TYPE_CHECKING:\n    import package.a",
    }
    (tmp_path / "package" / "inner").mkdir(parents=True)
    for name, source in sources.items():
        (tmp_path / "package" / name).write_text(source)
    assert circles(tmp_path / "package") == ["a -> inner -> inner.b -> a"]


@pytest.mark.parametrize("layer", LAYERS[1:-1])
def test_a_layer_imports_only_those_below_it(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1])
    found = {
        (path.name, name)
        for path in (PACKAGE / layer).rglob("*.py*")
        if path.suffix in (".py", ".pyi")
        for name in imported_layers(path)
    }
    assert {it for it in found if it[1] not in allowed} == set()
    assert found or layer == "_compat"


def test_every_private_module_is_in_a_layer():
    private = {path.name.partition(".")[0] for path in PACKAGE.glob("_[!_]*")}
    assert private == {*LAYERS, "_pyinstaller"}


def test_the_engine_has_no_cfg_but_for_its_tests():
    sources = list((ROOT / "src" / "engine").rglob("*.rs"))
    pattern = re.compile(r"\bcfg(?:_attr|_select)?\b(?!\(test\))|proctree_platform::(unix|windows)")
    assert sources
    assert [path.name for path in sources if pattern.search(path.read_text("utf-8"))] == []


def test_the_stubs_name_every_option():
    table = (ROOT / "src" / "engine" / "options" / "mod.rs").read_text("utf-8")
    declared = re.findall(r"^    (All|Scopes), (\w+)", table, re.MULTILINE)
    stubs = {"All": "_shared/keywords.pyi", "Scopes": "_scope/keywords.pyi"}
    assert len(declared) >= 10
    for takers, name in declared:
        assert f"    {name}: " in (PACKAGE / stubs[takers]).read_text("utf-8")
