"""Imports run one way, lazy ones and those for type checking included."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = [
    {"errors", "records", "wording"},
    {"chunks", "devices", "files", "limits", "processes", "randomness", "settings"},
    {"migrations", "registry"},
    {"preferences", "presets", "topology"},
    {"projects.database"},
    {"tables", "scoring"},
    {"mail", "projects"},
    {"splits", "teacher"},
    {"encoders", "runs"},
    {"inference"},
    {"training"},
    {"models"},
    {"labelling"},
    {"jobs", "review"},
    {"workers"},
    {"classifier", "experiments"},
]
"""The parts of the engine. Each imports only from the rows above its own."""


def imports(package):
    """For each module of the package, the package's modules that it imports."""
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / package).rglob("*.py")}
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                named = [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
            else:
                named = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            graph[name] |= {each.removeprefix("topotext.") for each in named} & paths.keys()
    return graph


def part_of(module):
    """The store's database is a part of its own, since a project is also read as DATA."""
    return "projects.database" if module == "engine.projects.database" else module.split(".")[1]


def test_each_part_of_the_engine_imports_only_from_the_layers_above_it():
    layer = {part: number for number, parts in enumerate(LAYERS) for part in parts} | {"__init__": len(LAYERS)}
    edges = [(source, target) for source, targets in imports("engine").items() for target in targets]
    between = [(source, target, part_of(source), part_of(target)) for source, target in edges]
    assert len(between) > 100
    assert [(source, target) for source, target, a, b in between if a != b and layer[a] <= layer[b]] == []


def test_the_app_has_no_import_circle():
    graph = imports("app")
    assert any(graph.values())
    graphlib.TopologicalSorter(graph).prepare()
