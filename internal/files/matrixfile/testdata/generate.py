"""Write the fixtures beside this script with NumPy, safetensors, PyArrow and pandas."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
import pyarrow as pa  # type: ignore[import-not-found]
import pyarrow.parquet as pq  # type: ignore[import-not-found]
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


def write_parquet() -> None:
    """Write lists and plain columns, as PyArrow and pandas save them."""
    vectors = pa.array(FLOATS.tolist(), pa.list_(pa.float32()))
    table = pa.table({"id": [7, 8], "text": ["a", "b"], "embedding": vectors})
    pq.write_table(table, HERE / "list.parquet", compression="zstd", row_group_size=1)
    pq.write_table(table.slice(0, 0), HERE / "no-rows.parquet")

    frame = pd.DataFrame(FLOATS, columns=["x", "y", "z"], index=[5, 3])
    frame.assign(name=["a", "b"]).to_parquet(HERE / "frame.parquet")
    frame.loc[4] = frame.sum()
    frame.to_parquet(HERE / "summed.parquet")

    halves = pa.array(FLOATS.astype("f2").ravel())
    columns = {
        "half": pa.FixedSizeListArray.from_arrays(halves, 3),
        "double": pa.array(FLOATS.tolist(), pa.large_list(pa.float64())),
        "bytes": pa.array(SIGNED.tolist(), pa.list_(pa.int8())),
        "u32": pa.array([1, 2**32 - 1], pa.uint32()),
        "u64": pa.array([1, 2**63], pa.uint64()),
        "flag": [True, False],
        "price": [Decimal("-1.25"), Decimal("300.50")],
        "point": [{"x": 1.5, "y": -2}, {"x": 3.0, "y": 4}],
        "day": pa.array([1, 2], pa.date32()),
        "nested": [[[1.0]], [[2.0]]],
        "ragged": [[1.0, 2.0], [3.0]],
        "holed": [[1.0, 2.0], [3.0, None]],
        "nan": [1.0, float("nan")],
    }
    pq.write_table(pa.table(columns), HERE / "types.parquet", store_schema=False)

    # Many pages of both versions, with a dictionary and without.
    counts = np.arange(300 * 7, dtype="f4").reshape(300, 7) % 50
    paged = pa.table({"v": pa.array(counts.tolist(), pa.list_(pa.float32()))})
    for version in ("1", "2"):
        pq.write_table(
            paged,
            HERE / f"pages{version}.parquet",
            data_page_version=version + ".0",
            use_dictionary=version == "1",
            compression="gzip",
            data_page_size=256,
            write_batch_size=100,
            row_group_size=170,
        )


if __name__ == "__main__":
    write_readable()
    write_refused()
    write_parquet()
