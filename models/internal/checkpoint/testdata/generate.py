"""Write types.gguf beside this script with llama.cpp's own writer."""

from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFWriter

TYPES = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_K", "Q6_K"]
TYPES += ["Q4_1", "Q5_0", "Q5_1", "Q5_K", "Q2_K"]

writer = GGUFWriter(Path(__file__).parent / "types.gguf", "llama")
writer.add_custom_alignment(64)
writer.add_uint8("u8", 200)
writer.add_int8("i8", -100)
writer.add_uint16("u16", 60000)
writer.add_int16("i16", -30000)
writer.add_uint32("u32", 4_000_000_000)
writer.add_int32("i32", -2_000_000_000)
writer.add_uint64("u64", 1 << 40)
writer.add_int64("i64", -(1 << 40))
writer.add_float32("f32", 1.5)
writer.add_float64("f64", 0.1)
writer.add_bool("bool", True)
writer.add_array("strings", ["a", "", "né"])
writer.add_array("integers", [1, -2])
writer.add_array("floats", [0.5, -2.0])
# Each tensor is 2 x 256, and each of its bytes is the tensor's place in TYPES plus one.
for place, name in enumerate(TYPES):
    kind = GGMLQuantizationType[name]
    values, size = GGML_QUANT_SIZES[kind]
    data = np.full((2, 256 // values * size), place + 1, dtype=np.uint8)
    writer.add_tensor(name, data, raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
