"""The disk cache, as separate processes meet it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import sys
import mcframe as mc
import helpers

class Flow(mc.SDE):
    def drift(self, t, x):
        return helpers.speed()

    def diffusion(self, t, x):
        return 0.0

print(mc.Simulator(Flow(), dt=0.5).run(0, 1).x[0, -1])
print(*sorted({"arviz", "matplotlib", "pandas", "scipy.stats", "tqdm"} & set(sys.modules)))
print("mcframe.core.compiler.lowering" in sys.modules)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "helpers.py").write_text("SPEED = 2.0\ndef speed(): return SPEED")
    return tmp_path


def start(project, cache="cache"):
    environment = os.environ | {"MCFRAME_CACHE_DIR": str(project / cache)}
    command = [sys.executable, "-B", "-W", "error", "script.py"]
    return subprocess.Popen(
        command, cwd=project, env=environment, stdout=subprocess.PIPE, text=True
    )


def outcome(process):
    """The result, and whether anything was compiled."""
    result, slow_imports, compiled = process.communicate()[0].splitlines()
    assert process.returncode == 0
    assert not slow_imports
    return float(result), compiled == "True"


def test_only_changed_code_is_compiled_again(project):
    assert outcome(start(project)) == (2, True)
    assert outcome(start(project)) == (2, False)
    (project / "helpers.py").write_text("SPEED = 3.0\ndef speed(): return SPEED")
    assert outcome(start(project)) == (3, False)
    (project / "helpers.py").write_text("SPEED = 3.0\ndef speed(): return SPEED * SPEED")
    assert outcome(start(project)) == (9, True)


def test_two_processes_fill_one_cache_and_damage_is_mended(project):
    assert [outcome(process)[0] for process in [start(project), start(project)]] == [2, 2]
    for path in (project / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:500])
    assert outcome(start(project)) == (2, True)
    assert outcome(start(project)) == (2, False)


def test_a_cache_that_cannot_be_written_is_no_obstacle(project):
    assert outcome(start(project, cache="script.py/cache")) == (2, True)
