import ast

from cosmoloom.stages.jobs.fingerprint import SOURCES, modules_used


def test_every_import_of_the_package_is_followed():
    """Python's own parser is the judge of the quick scan."""
    for path in SOURCES.glob("cosmoloom/**/[!_]*.py"):
        used = modules_used(".".join(path.relative_to(SOURCES).with_suffix("").parts))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("cosmoloom") for alias in node.names), path
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                for name in node.module, *(f"{node.module}.{alias.name}" for alias in node.names):
                    if (SOURCES / f"{name.replace('.', '/')}.py").is_file():
                        assert name in used, path


def test_the_two_halves_do_not_rerun_each_other():
    assert not any("emulation." in name for name in modules_used("cosmoloom.stages.constraints"))
    for stage in "transport_training", "transport_prediction":
        used = modules_used(f"cosmoloom.stages.{stage}")
        assert not any(".regions." in name or ".figures." in name for name in used)
