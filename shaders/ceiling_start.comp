#version 450
// The least that a step can do. It also lets later steps read a temporary whose contents do not matter.
layout(local_size_x = 1) in;
layout(binding = 0) writeonly buffer Target { uint first; };

void main() { first = 0; }
