// A Vulkan layer that writes down, for any program, what the driver makes of each compute pipeline.
// The folder SCORIA_CARD_LOG gets the compiler's listings in N.txt, and in `events` a line for each fact:
//
//	N constant ID VALUE     N figure VALUE NAME     N subgroup SIZE     N name NAME     N bound     N failed RESULT
//
// N counts the pipelines. It serves one device at a time.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vk_layer.h>

enum { MOST_PIPELINES = 1 << 16, MOST_ENTRIES = 64, LONGEST_PATH = 4096 };

#define DEVICE_CALLS(X) \
	X(CreateComputePipelines) X(CmdBindPipeline) X(SetDebugUtilsObjectNameEXT) X(GetPipelineExecutablePropertiesKHR) \
	X(GetPipelineExecutableStatisticsKHR) X(GetPipelineExecutableInternalRepresentationsKHR)

// below is the next layer, or the driver.
static struct {
	PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
	PFN_vkGetDeviceProcAddr GetDeviceProcAddr;
#define X(name) PFN_vk##name name;
	DEVICE_CALLS(X)
#undef X
} below;

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static FILE *events;
static VkPipeline made[MOST_PIPELINES];
static int made_count;

static void require(bool holds, const char *problem) {
	if (holds) return;
	fprintf(stderr, "statistics layer: %s\n", problem);
	exit(1);
}

static FILE *log_file(const char *name) {
	const char *folder = getenv("SCORIA_CARD_LOG");
	char path[LONGEST_PATH];
	require(folder && snprintf(path, sizeof path, "%s/%s", folder, name) < LONGEST_PATH, "SCORIA_CARD_LOG names no folder");
	FILE *file = fopen(path, "w");
	require(file, "cannot write in SCORIA_CARD_LOG");
	return file;
}

// A handle may be used again once its pipeline is destroyed, so the newest counts.
static int number_of(VkPipeline pipeline) {
	int number = made_count - 1;
	while (number >= 0 && made[number] != pipeline) number--;
	return number;
}

static void *in_chain(const void *chain, VkStructureType type) {
	const VkBaseInStructure *link = chain;
	while (link && link->sType != type) link = link->pNext;
	return (void *)link;
}

static double value_of(const VkPipelineExecutableStatisticKHR *s) {
	switch (s->format) {
	case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR: return s->value.b32;
	case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR: return s->value.i64;
	case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR: return s->value.u64;
	default: return s->value.f64;
	}
}

static void log_figures(VkDevice device, const VkPipelineExecutableInfoKHR *which, int number) {
	VkPipelineInfoKHR pipeline = {.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = which->pipeline};
	VkPipelineExecutablePropertiesKHR executable = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
	uint32_t count = 1;
	below.GetPipelineExecutablePropertiesKHR(device, &pipeline, &count, &executable);
	fprintf(events, "%d subgroup %u\n", number, executable.subgroupSize);

	VkPipelineExecutableStatisticKHR all[MOST_ENTRIES];
	for (count = 0; count < MOST_ENTRIES; count++) all[count] = (VkPipelineExecutableStatisticKHR){.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
	require(below.GetPipelineExecutableStatisticsKHR(device, which, &count, all) >= 0, "the driver gives no statistics");
	for (uint32_t i = 0; i < count; i++) fprintf(events, "%d figure %.17g %s\n", number, value_of(&all[i]), all[i].name);
}

static void log_listings(VkDevice device, const VkPipelineExecutableInfoKHR *which, FILE *file) {
	VkPipelineExecutableInternalRepresentationKHR all[MOST_ENTRIES];
	uint32_t count;
	for (count = 0; count < MOST_ENTRIES; count++) {
		all[count] = (VkPipelineExecutableInternalRepresentationKHR){.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR};
	}
	below.GetPipelineExecutableInternalRepresentationsKHR(device, which, &count, all); // for their sizes
	for (uint32_t i = 0; i < count; i++) require((all[i].pData = calloc(all[i].dataSize + 1, 1)), "out of memory");
	below.GetPipelineExecutableInternalRepresentationsKHR(device, which, &count, all);
	for (uint32_t i = 0; i < count; i++) {
		if (all[i].isText) fprintf(file, "\n=== %s\n%s", all[i].name, (char *)all[i].pData);
		free(all[i].pData);
	}
}

// What a driver prints while it compiles goes to the listing too.
static VkResult compile_into(FILE *listing, VkDevice device, VkComputePipelineCreateInfo info, const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
	info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
	fflush(stdout);
	int output = dup(STDOUT_FILENO);
	dup2(fileno(listing), STDOUT_FILENO);
	VkResult result = below.CreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, allocator, pipeline);
	fflush(stdout);
	dup2(output, STDOUT_FILENO);
	close(output);
	return result;
}

static VkResult compile(VkDevice device, const VkComputePipelineCreateInfo *info, const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
	require(made_count < MOST_PIPELINES, "too many pipelines");
	const int number = made_count++;
	char name[32];
	snprintf(name, sizeof name, "%d.txt", number);
	FILE *listing = log_file(name);
	const VkResult result = compile_into(listing, device, *info, allocator, pipeline);
	if (result == VK_SUCCESS) {
		const VkPipelineExecutableInfoKHR which = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = made[number] = *pipeline};
		log_figures(device, &which, number);
		log_listings(device, &which, listing);
	} else {
		fprintf(events, "%d failed %d\n", number, result);
	}
	fclose(listing);
	const VkSpecializationInfo *constants = info->stage.pSpecializationInfo;
	for (uint32_t i = 0; constants && i < constants->mapEntryCount; i++) {
		const VkSpecializationMapEntry entry = constants->pMapEntries[i];
		uint32_t value = 0;
		memcpy(&value, (const char *)constants->pData + entry.offset, entry.size < sizeof value ? entry.size : sizeof value);
		fprintf(events, "%d constant %u %u\n", number, entry.constantID, value);
	}
	return result;
}

// It passes the cache by, because a pipeline from there has no listings.
static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count, const VkComputePipelineCreateInfo *infos,
	const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
	(void)cache;
	VkResult worst = VK_SUCCESS;
	pthread_mutex_lock(&turn);
	for (uint32_t i = 0; i < count; i++) {
		const VkResult result = compile(device, &infos[i], allocator, &pipelines[i]);
		if (result != VK_SUCCESS) worst = result;
	}
	pthread_mutex_unlock(&turn);
	return worst;
}

static void log_event(VkPipeline pipeline, const char *event, const char *detail) {
	pthread_mutex_lock(&turn);
	const int number = number_of(pipeline);
	if (number >= 0) fprintf(events, "%d %s %s\n", number, event, detail);
	pthread_mutex_unlock(&turn);
}

static void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
	log_event(pipeline, "bound", "");
	below.CmdBindPipeline(commands, point, pipeline);
}

static VkResult SetDebugUtilsObjectNameEXT(VkDevice device, const VkDebugUtilsObjectNameInfoEXT *info) {
	if (info->objectType == VK_OBJECT_TYPE_PIPELINE && info->pObjectName) log_event((VkPipeline)info->objectHandle, "name", info->pObjectName);
	return below.SetDebugUtilsObjectNameEXT ? below.SetDebugUtilsObjectNameEXT(device, info) : VK_SUCCESS;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *instance) {
	const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO;
	VkLayerInstanceCreateInfo *loader = in_chain(info->pNext, type);
	while (loader->function != VK_LAYER_LINK_INFO) loader = in_chain(loader->pNext, type);
	below.GetInstanceProcAddr = loader->u.pLayerInfo->pfnNextGetInstanceProcAddr;
	loader->u.pLayerInfo = loader->u.pLayerInfo->pNext;
	return ((PFN_vkCreateInstance)below.GetInstanceProcAddr(VK_NULL_HANDLE, "vkCreateInstance"))(info, allocator, instance);
}

// It adds the extension and its feature, unless the program has.
static VkResult CreateDevice(VkPhysicalDevice adapter, const VkDeviceCreateInfo *asked, const VkAllocationCallbacks *allocator, VkDevice *device) {
	const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
	VkLayerDeviceCreateInfo *loader = in_chain(asked->pNext, type);
	while (loader->function != VK_LAYER_LINK_INFO) loader = in_chain(loader->pNext, type);
	const PFN_vkCreateDevice create = (PFN_vkCreateDevice)loader->u.pLayerInfo->pfnNextGetInstanceProcAddr(VK_NULL_HANDLE, "vkCreateDevice");
	below.GetDeviceProcAddr = loader->u.pLayerInfo->pfnNextGetDeviceProcAddr;
	loader->u.pLayerInfo = loader->u.pLayerInfo->pNext;

	VkDeviceCreateInfo info = *asked;
	const char *extensions[asked->enabledExtensionCount + 1];
	extensions[0] = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
	info.ppEnabledExtensionNames = extensions, info.enabledExtensionCount = 1;
	for (uint32_t i = 0; i < asked->enabledExtensionCount; i++) {
		const char *name = asked->ppEnabledExtensionNames[i];
		if (strcmp(name, extensions[0])) extensions[info.enabledExtensionCount++] = name;
	}
	VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR own = {
		.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, .pNext = (void *)asked->pNext};
	VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *feature = in_chain(asked->pNext, own.sType);
	if (!feature) info.pNext = feature = &own;
	feature->pipelineExecutableInfo = VK_TRUE;

	const VkResult result = create(adapter, &info, allocator, device);
	if (result != VK_SUCCESS) return result;
#define X(name) below.name = (PFN_vk##name)below.GetDeviceProcAddr(*device, "vk" #name);
	DEVICE_CALLS(X)
#undef X
	if (!events) setlinebuf(events = log_file("events"));
	return result;
}

#define OFFER(call) if (!strcmp(name, "vk" #call)) return (PFN_vkVoidFunction)call

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
	OFFER(GetDeviceProcAddr);
	OFFER(CreateComputePipelines);
	OFFER(CmdBindPipeline);
	OFFER(SetDebugUtilsObjectNameEXT);
	return below.GetDeviceProcAddr(device, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name) {
	OFFER(GetInstanceProcAddr);
	OFFER(CreateInstance);
	OFFER(CreateDevice);
	OFFER(SetDebugUtilsObjectNameEXT);
	return below.GetInstanceProcAddr(instance, name);
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
	interface->loaderLayerInterfaceVersion = 2;
	interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
	interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
	interface->pfnGetPhysicalDeviceProcAddr = NULL;
	return VK_SUCCESS;
}
