# A worker for Beam's Go SDK with Vulkan drivers, which Beam's own image lacks. docs/scale.md says how to use it.
# The runner sends the pipeline's program, so the image holds none. Keep the version that of go.mod.
ARG BEAM_IMAGE=apache/beam_go_sdk:2.78.0
ARG BASE_IMAGE=debian:13-slim

FROM ${BEAM_IMAGE} AS beam

FROM ${BASE_IMAGE}
# Mesa drives AMD and Intel cards, and the CPU. NVIDIA's driver comes from the host, and needs libegl1 and libxext6.
RUN apt-get update \
	&& apt-get install --yes --no-install-recommends ca-certificates libvulkan1 mesa-vulkan-drivers libegl1 libxext6 \
	&& rm -rf /var/lib/apt/lists/*

# Some hosts, Dataflow's among them, mount NVIDIA's libraries in /usr/local/nvidia and give no manifest.
ENV NVIDIA_DRIVER_CAPABILITIES=all LD_LIBRARY_PATH=/usr/local/nvidia/lib64
RUN echo '{"file_format_version":"1.0.0","ICD":{"library_path":"libGLX_nvidia.so.0","api_version":"1.3.0"}}' \
	>/usr/share/vulkan/icd.d/nvidia_mounted_icd.json

COPY --from=beam /opt/apache/beam /opt/apache/beam
ENTRYPOINT ["/opt/apache/beam/boot"]
