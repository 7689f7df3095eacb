"""Run the notebooks, and save them with their outputs: python notebooks/run.py [FILE ...]"""

import base64
import io
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

FOLDER = Path(__file__).resolve().parent


def with_palette(png):
    """A plot in 256 colours looks the same, in a third of the bytes."""
    with Image.open(io.BytesIO(base64.b64decode(png))) as image:
        if image.mode == "P":  # as a player's still is, which the player finds by its bytes
            return png
        file = io.BytesIO()
        image.convert("RGB").quantize().save(file, "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def run(path):
    notebook = nbformat.read(path, as_version=4)
    env = os.environ | {"PYTHONPATH": str(FOLDER.parent)}
    env.pop("MPLBACKEND", None)  # the kernel's own backend puts the plots in the notebook
    options = {"record_timing": False, "coalesce_streams": True, "timeout": 120}  # seconds a cell
    NotebookClient(notebook, resources={"metadata": {"path": FOLDER}}, **options).execute(env=env)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = with_palette(output.data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(FOLDER.glob("*.ipynb")):
        print(Path(path).name, flush=True)
        run(path)
