// Every kind of resource that a kernel may take, from a second front end.
struct Params { float2 weights; uint count; };
[[vk::push_constant]] ConstantBuffer<Params> params;
[[vk::constant_id(3)]] const float SCALE = 1;
[[vk::binding(0)]] cbuffer Settings { float shift; };
[[vk::binding(1)]] StructuredBuffer<float2> points;
[[vk::binding(2)]] RWStructuredBuffer<float> results;
[[vk::binding(3)]] RWByteAddressBuffer visits;

[numthreads(32, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
	if (id.x >= params.count) return;
	results[id.x] = SCALE * dot(points[id.x], params.weights) + shift;
	uint before;
	visits.InterlockedAdd(0, 1u, before);
}
