import os
import subprocess
import sys

from app.warmup import warm_up_models

PROGRAM = """
import sys
from app.model_store.loading import Models
from app.warmup import warm_up_models

models = Models.load()
warm_up_models(models, models.methods.values())
print(*sys.modules)
"""


def test_cached_kernels_run_without_importing_the_compiler(models):
    """A kernel that is decorated with `numba.njit` instead of `app.jit.njit` fails this."""
    warm_up_models(models, models.methods.values())
    modules = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
    assert not {"numba.np.arraymath", "numba.np.linalg", "scipy.linalg"} & set(modules)


KERNEL_MODULE = """
from app.jit import njit

@njit(cache=True)
def add_one(value):
    return value + 1
"""
DELEGATING_PROGRAM = """
import sys
from app.jit import delegate_compilation
from example import add_one

delegate_compilation("compile_example")
print(add_one(1), "numba.np.arraymath" in sys.modules, add_one(1.5))
"""


def test_a_child_process_compiles_and_what_it_omits_is_compiled_here(tmp_path):
    (tmp_path / "example.py").write_text(KERNEL_MODULE)
    (tmp_path / "compile_example.py").write_text("import example; example.add_one(1)")
    output = subprocess.check_output(
        [sys.executable, "-c", DELEGATING_PROGRAM],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert output.split() == ["2", "False", "2.5"]
