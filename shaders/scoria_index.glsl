// Lets a kernel run any number of items, although a device may allow as few as 65,535
// workgroups along an axis. Scoria folds the grid of a kernel that calls these functions.
// Include this after the workgroup size, which must lie along x alone:
//
//	layout(local_size_x = 256) in;
//	#include "scoria_index.glsl"
//	void main() {
//		uint i;
//		if (scoriaItem(count, i)) y[i] += x[i];
//	}
#ifndef SCORIA_INDEX_GLSL
#define SCORIA_INDEX_GLSL

// Scoria knows the kernel by this constant's id. Leave it as it is.
layout(constant_id = 23552) const bool SCORIA_FOLDS = true;

// The number of this workgroup in a grid of one axis. Folding may add a few at the end.
uint scoriaGroup() {
	return gl_WorkGroupID.x + (SCORIA_FOLDS ? gl_WorkGroupID.y * gl_NumWorkGroups.x : 0);
}

// Gives each index below count to exactly one invocation, and is false in the others.
bool scoriaItem(uint count, out uint index) {
	uint group = scoriaGroup(), first = group * gl_WorkGroupSize.x;
	index = first + gl_LocalInvocationID.x;
	// Compared so that an index that wraps past 2^32 does not pass for a small one.
	return group <= count / gl_WorkGroupSize.x && gl_LocalInvocationID.x < count - first;
}

#endif
