"""The main job from an installed package: python tests/installed.py [wheel | git]

It makes a new environment outside the checkout, with this Python and no extras.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHECK = """
import importlib.util, pathlib, sys
import hotcol as hc, hotcol_engine, hotcol_kernels, pyarrow.parquet as pq

for package in (hc, hotcol_engine, hotcol_kernels):
    folder = pathlib.Path(package.__file__).parent
    assert folder.is_relative_to(sys.prefix) and (folder / "py.typed").exists(), folder
assert not any(map(importlib.util.find_spec, ["pandas", "sklearn", "matplotlib", "dask"]))
assert pq.read_table("out").shape == (2000, 6)
row = {"city": "c3", "size": "S", "price": 2.5}
[expected] = pq.read_table("new.parquet").to_pylist()
assert hc.load("fit.hotcol").transform_row(row) == expected
assert expected["city"] > 0.9 and expected["size_S"] == 1, expected
"""


def main(source="wheel"):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        python, hotcol = folder / "env/bin/python", folder / "env/bin/hotcol"
        pip = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"]

        def run(*command):
            subprocess.run(command, cwd=folder, env=env, check=True)

        run(sys.executable, "-m", "venv", "env")
        if source == "git":
            run(*pip, "install", "--no-compile", f"git+{ROOT.as_uri()}")
        else:
            run(*pip, "wheel", "--no-deps", ROOT)
            run(*pip, "install", "--no-compile", *folder.glob("hotcol-*.whl"))
        rows = (
            f"c{n % 40},{'SML'[n % 3]},{n % 7}.5,{int(n % 40 < 9 or n % 5 == 0)}"
            for n in range(2000)
        )
        (folder / "train.csv").write_text("\n".join(["city,size,price,y", *rows]))
        (folder / "new.csv").write_text("city,size,price\nc3,S,2.5\n")
        run(hotcol, "encode", "train.csv", "out/", "--target", "y", "--save", "fit.hotcol")
        run(hotcol, "apply", "fit.hotcol", "new.csv", "new.parquet")
        run(hotcol, "inspect", "fit.hotcol")
        run(hotcol, "bench", "--rows", "1000", "--only", "target")
        run(python, "-c", CHECK)
    print(f"hotcol runs from {source} on Python {sys.version.split()[0]}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
