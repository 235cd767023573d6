"""Write the fixtures beside this script with NumPy and safetensors."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).parent
NUMBER_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
UNSIGNED = np.array([[0, 1, 2], [100, 7, 200]])
SIGNED = np.array([[0, 1, -2], [100, 7, -128]])
FLOATS = np.array([[0, 1.5, -2], [100, 0.25, -128]])
MATRICES = {"u": UNSIGNED, "i": SIGNED, "f": FLOATS}


def write_readable() -> None:
    """Write each type, byte order, axis order and format version."""
    for code in NUMBER_TYPES:
        matrix = MATRICES[code[0]]
        np.save(HERE / f"{code}.npy", matrix.astype("<" + code))
        swapped = matrix.astype(">" + code, order="F")
        np.save(HERE / f"{code}-big-fortran.npy", swapped)
    np.save(HERE / "bool.npy", SIGNED > 0)
    np.save(HERE / "vector.npy", np.array([3, 0, 70000], dtype="<i4"))
    for major in (2, 3):
        with (HERE / f"version{major}.npy").open("wb") as file:
            np.lib.format.write_array(file, FLOATS, version=(major, 0))
    np.savetxt(HERE / "savetxt.txt", FLOATS, header="a b c")

    tensors = {code: MATRICES[code[0]].astype(code) for code in NUMBER_TYPES}
    save_file(tensors, HERE / "types.safetensors", metadata={"format": "np"})
    layer = {"weight": FLOATS.astype("f4"), "bias": FLOATS[0].astype("f4")}
    save_file(layer, HERE / "layer.safetensors")


def write_refused() -> None:
    """Write arrays that are not matrices of real numbers."""
    np.save(HERE / "cube.npy", np.zeros((2, 2, 2), dtype="u1"))
    np.save(HERE / "scalar.npy", np.float32(1))
    np.save(HERE / "no-rows.npy", np.zeros((0, 3)))
    np.save(HERE / "complex.npy", np.zeros(1, dtype="c8"))
    np.save(HERE / "object.npy", np.array([None]))
    np.save(HERE / "strings.npy", np.array(["1"]))
    np.save(HERE / "dates.npy", np.zeros(1, dtype="M8[s]"))
    np.save(HERE / "structured.npy", np.zeros(1, dtype=[("x", "f4")]))
    np.save(HERE / "long-double.npy", np.zeros(1, dtype=np.longdouble))
    np.savez(HERE / "archive.npz", a=FLOATS)


if __name__ == "__main__":
    write_readable()
    write_refused()
