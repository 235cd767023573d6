// Keys: words that order as the elements do. NaN gets the greatest, and -0 equals 0.
// An entry is a key and the complement of an index, so that of equal keys the earlier is the greater.
// No real entry is as low as (0, 0).

const uint SIGN = 0x80000000u, NAN_KEY = 0xffffffffu;

uvec4 floatKeys(uvec4 bits, bool descending) {
	uvec4 size = bits & ~SIGN;
	uvec4 keys = mix(SIGN + size, SIGN - size, notEqual(greaterThanEqual(bits, uvec4(SIGN)), bvec4(descending)));
	return mix(keys, uvec4(NAN_KEY), greaterThan(size, uvec4(0x7f800000u)));
}

// With descending, the least element gets the greatest key, after NaN.
uvec4 keysOf(uint type, uvec4 raw, bool descending) {
	if (!isInteger(type)) return floatKeys(floatBitsToUint(toFloat(type, raw)), descending);
	return raw ^ (type == I32 ? SIGN : 0) ^ (descending ? ~0u : 0);
}

uint rawOfKey(uint type, uint key, bool descending) {
	if (type == I32 || type == U32) return key ^ (type == I32 ? SIGN : 0) ^ (descending ? ~0u : 0);
	uint size = key >= SIGN ? key - SIGN : SIGN - key;
	return toRaw(type, uintBitsToFloat(size > 0 && (key < SIGN) != descending ? size | SIGN : size));
}

bool isAbove(uvec2 a, uvec2 b) { return a.x > b.x || a.x == b.x && a.y > b.y; }
