// Rounds 32 values to signed bytes that share a scale. It needs GL_EXT_integer_dot_product.

struct Int8Block {
	uvec4 halves[2];
	ivec2 totals; // of each half's bytes
	float scale;
};

Int8Block roundToInt8(vec4 x[8]) {
	uvec4 peaks = uvec4(0);
	[[unroll]] for (uint i = 0; i < 8; i++) peaks = max(peaks, floatBitsToUint(x[i]) & 0x7fffffffu); // as bits, NaN is the largest
	Int8Block block;
	block.scale = uintBitsToFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w))) / 127;
	block.totals = ivec2(0);
	float inverse = 1 / max(block.scale, 1e-37);
	[[unroll]] for (uint i = 0; i < 8; i++) {
		uvec4 bytes = (uvec4(ivec4(roundEven(x[i] * inverse))) & 0xffu) << uvec4(0, 8, 16, 24);
		uint word = bytes.x | bytes.y | bytes.z | bytes.w;
		block.halves[i / 4][i % 4] = word;
		block.totals[i / 4] += dotPacked4x8EXT(int(word), 0x01010101);
	}
	return block;
}
