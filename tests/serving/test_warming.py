import os
import shutil
import subprocess
import sys
from pathlib import Path

import whyfit
from tests.servers import WHYFIT, serving

# The superuser may write anywhere, so a read-only install is made by refusing what Python itself would write.
READ_ONLY = """
import os, sys
root, access = os.environ["PYTHONPATH"], os.access

def refuse(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and str(arguments[0]).startswith(root):
        raise PermissionError(13, "Read-only")

sys.addaudithook(refuse)
os.access = lambda path, mode: access(path, mode) and not (mode & os.W_OK and str(path).startswith(root))
"""


def test_a_warmed_install_serves_without_compiling_once_it_is_read_only(saved, rows, tmp_path):
    install, model = tmp_path / "install", saved("portfolio")
    shutil.copytree(Path(whyfit.__file__).parent, install / "whyfit")
    variables = {"PYTHONPATH": str(install), "XDG_CACHE_HOME": str(install / "home")}
    if given := os.environ.get("NUMBA_CACHE_DIR"):  # its entries go by the install's path, so none would be found
        variables["NUMBA_CACHE_DIR"] = str(install / Path(given).name)
    subprocess.run([*WHYFIT, "warm", model], env=os.environ | variables, check=True, capture_output=True)
    (install / "sitecustomize.py").write_text(READ_ONLY)
    attempt = [sys.executable, "-c", f"open({str(install / 'file')!r}, 'w')"]
    assert b"Read-only" in subprocess.run(attempt, env=os.environ | variables, capture_output=True).stderr
    with serving(model, **variables) as server:
        for route in ("/predict", "/explain"):
            for n_rows in (1, 3, 80):
                server.post(route, rows[:n_rows])
        assert server.console() == ""
