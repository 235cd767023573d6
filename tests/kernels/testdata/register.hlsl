// Registers of different letters that the compiler puts on one binding.
// variant buffers: -DBUFFERS
// variant constants: -DCONSTANTS
// variant texture: -DTEXTURE
// variant image: -DIMAGE
#if defined(BUFFERS)
StructuredBuffer<float> x : register(t0);
RWStructuredBuffer<float> y : register(u0);
#define VALUE 2 * x[id.x]
#elif defined(CONSTANTS)
cbuffer Settings : register(b0) { float scale; };
RWStructuredBuffer<float> y : register(u0);
#define VALUE scale
#elif defined(IMAGE)
RWTexture2D<float4> y : register(u0);
#define VALUE 1
#define AT id.xy
#else
Texture2D<float4> picture : register(t0);
SamplerState nearest : register(s0);
RWStructuredBuffer<float> y : register(u1);
#define VALUE picture.SampleLevel(nearest, float2(0.75, 0.5), 0).x
#endif
#ifndef AT
#define AT id.x
#endif

[numthreads(4, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) { y[AT] = VALUE; }
