// Fetches the runs of a convolution's matrix of windows from the image. An aligned run lies together there, and wholly
// inside or outside it. Any other goes along k, so that it has one window, and is fetched an element at a time.
const bool IMAGE_ALONG_K = IMAGE ? A_LINES_ALONG_K : B_LINES_ALONG_K, IMAGE_ALIGNED = IMAGE ? A_ALIGNED : B_ALIGNED;
const uint IMAGE_RUN = IMAGE ? A_RUN : B_RUN;

// The first window of this invocation's run in each turn.
Spot windows[TURNS];

// It is the same in every turn, because the runs of a line divide both the workgroup and the runs of a.
uint startOfRun() { return gl_LocalInvocationIndex % (lineLength(IMAGE) / IMAGE_RUN) * IMAGE_RUN; }

// A run past the last window is moved back, and only spoils sums that are not stored.
void placeWindows() {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		uint window = IMAGE_ALONG_K ? runAt(IMAGE, turn, 0).x : (IMAGE ? corner.x : corner.y) + startOfRun();
		windows[turn] = spotOfWindow(min(window, conv.windows - (IMAGE_ALONG_K ? 1 : IMAGE_RUN)), group);
	}
}

bool findElement(uint turn, uint k, bool isLast, out uint index) {
	Spot depth = spotOfDepth(k);
	index = windows[turn].offset + depth.offset;
	return all(bvec2(isInside(windows[turn], depth), !isLast || k < conv.k));
}

Run gatherRun(uint turn, uint firstK, bool isLast) {
	Run run = Run(uvec4(0), uvec4(0), 0);
	bool narrow = isNarrow(typeOf(IMAGE));
	uint k = IMAGE_ALONG_K ? firstK + startOfRun() : runAt(IMAGE, turn, firstK).x, index;
	if (IMAGE_ALIGNED) {
		if (findElement(turn, k, isLast, index)) {
			run.low = packOf(IMAGE, index / packLength(IMAGE));
			if (!narrow && IMAGE_RUN > 4) run.high = packOf(IMAGE, index / 4 + 1);
		}
		return run;
	}
	uint words[8] = uint[](0, 0, 0, 0, 0, 0, 0, 0), odd = 0;
	[[unroll]] for (uint i = 0; i < IMAGE_RUN; i++) {
		if (findElement(turn, k + i, isLast, index)) words[i] = loadWord(IMAGE, narrow ? index / 2 : index);
		odd |= (index & 1) << i;
	}
	if (!narrow) return Run(uvec4(words[0], words[1], words[2], words[3]), uvec4(words[4], words[5], words[6], words[7]), 0);
	uvec4 first = uvec4(words[0], words[2], words[4], words[6]) >> (uvec4(odd) >> uvec4(0, 2, 4, 6) & 1) * 16;
	uvec4 second = uvec4(words[1], words[3], words[5], words[7]) >> (uvec4(odd) >> uvec4(1, 3, 5, 7) & 1) * 16;
	run.low = first & 0xffffu | second << 16;
	return run;
}
