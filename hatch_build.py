"""Precompiles the kernels into a wheel, or beside the sources of an editable install. HATCH_BUILD_NO_HOOKS=1 skips it.

They are only of use with the Python, the Numba and the kind of processor that built them. With any other they are
passed over, so the wheel suits every machine all the same.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_UNNEEDED = {"tensorflow", "keras", "h5py", "openpyxl", "pandas", "plotly", "pyarrow"}  # which are large


class Precompile(BuildHookInterface):
    def dependencies(self):
        requirements = self.metadata.core.dependencies_complex
        return [text for text, requirement in requirements.items() if requirement.name not in _UNNEEDED]

    def initialize(self, version, build_data):
        self._scratch = tempfile.TemporaryDirectory()
        scratch, packages = Path(self._scratch.name), [Path(self.root, one) for one in self.build_config.packages]
        if version != "editable":
            fresh = shutil.ignore_patterns("__kernels__", "__pycache__")
            packages = [shutil.copytree(one, scratch / one.name, ignore=fresh) for one in packages]
        # pip's isolation is in PYTHONPATH too.
        path = os.pathsep.join([*(str(one.parent) for one in packages), *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "-m", "statecast", "precompile"]
        if subprocess.run(command, env=os.environ | {"PYTHONPATH": path}).returncode:
            self.app.display_warning("Some kernels were not precompiled. They will be compiled when first used.")
        for file in scratch.glob("**/__kernels__/*"):
            build_data["force_include"][str(file)] = file.relative_to(scratch).as_posix()

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()
