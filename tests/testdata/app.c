// An app with a Vulkan device of its own, made with the real headers and only the features that Scoria requires.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdio.h>
#include <vulkan/vulkan.h>

#define BUFFER_BYTES 4096
#define IMAGE_SIDE 4
#define CALL(name) ((PFN_##name)app.lookUp(app.instance, #name))
#define TRY(call) if ((call) != VK_SUCCESS) return __LINE__

// The test reads the first part as a Go struct.
static struct {
	PFN_vkGetInstanceProcAddr lookUp;
	VkInstance instance;
	VkPhysicalDevice physical;
	VkDevice device;
	VkQueue queue;
	VkBuffer buffer;
	VkSemaphore semaphores[2];
	VkImage image;
	uint32_t *words;
	uint32_t family;
	uint32_t messages;

	VkDebugUtilsMessengerEXT messenger;
	VkDeviceMemory memory, imageMemory;
	VkCommandPool pool;
} app;

void *appState(void) { return &app; }

static VkBool32 countMessage(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT type,
                             const VkDebugUtilsMessengerCallbackDataEXT *data, void *user) {
	fprintf(stderr, "validation: %s\n", data->pMessage);
	app.messages++;
	return VK_FALSE;
}

static int openInstance(void) {
	app.instance = VK_NULL_HANDLE;
	app.messages = 0;
	app.lookUp = (PFN_vkGetInstanceProcAddr)dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
	const char *layer = "VK_LAYER_KHRONOS_validation", *extension = "VK_EXT_debug_utils";
	VkApplicationInfo about = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
	VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &about,
		.enabledLayerCount = 1, .ppEnabledLayerNames = &layer, .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
	TRY(CALL(vkCreateInstance)(&instance, NULL, &app.instance));
	VkDebugUtilsMessengerCreateInfoEXT messenger = {VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
		.messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
		.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT, .pfnUserCallback = countMessage};
	TRY(CALL(vkCreateDebugUtilsMessengerEXT)(app.instance, &messenger, NULL, &app.messenger));
	return 0;
}

static int openDevice(void) {
	uint32_t count = 1;
	if (CALL(vkEnumeratePhysicalDevices)(app.instance, &count, &app.physical) < 0) return __LINE__;
	// The first family of every driver at hand has graphics and compute.
	float priority = 1;
	VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
	VkPhysicalDeviceVulkan12Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .timelineSemaphore = VK_TRUE};
	VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
	TRY(CALL(vkCreateDevice)(app.physical, &device, NULL, &app.device));
	CALL(vkGetDeviceQueue)(app.device, app.family, 0, &app.queue);
	VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
	TRY(CALL(vkCreateCommandPool)(app.device, &pool, NULL, &app.pool));
	VkSemaphoreTypeCreateInfo timeline = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
	VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &timeline};
	for (int i = 0; i < 2; i++) TRY(CALL(vkCreateSemaphore)(app.device, &semaphore, NULL, &app.semaphores[i]));
	return 0;
}

static int makeBuffer(void) {
	VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = BUFFER_BYTES,
		.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
	TRY(CALL(vkCreateBuffer)(app.device, &buffer, NULL, &app.buffer));
	VkMemoryRequirements needs;
	CALL(vkGetBufferMemoryRequirements)(app.device, app.buffer, &needs);
	VkPhysicalDeviceMemoryProperties types;
	CALL(vkGetPhysicalDeviceMemoryProperties)(app.physical, &types);
	VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
	while (!(types.memoryTypes[memory.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) memory.memoryTypeIndex++;
	TRY(CALL(vkAllocateMemory)(app.device, &memory, NULL, &app.memory));
	TRY(CALL(vkBindBufferMemory)(app.device, app.buffer, app.memory, 0));
	TRY(CALL(vkMapMemory)(app.device, app.memory, 0, VK_WHOLE_SIZE, 0, (void **)&app.words));
	return 0;
}

static int makeImage(void) {
	VkImageCreateInfo image = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D, .format = VK_FORMAT_R8G8B8A8_UNORM,
		.extent = {IMAGE_SIDE, IMAGE_SIDE, 1}, .mipLevels = 1, .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
		.usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
	TRY(CALL(vkCreateImage)(app.device, &image, NULL, &app.image));
	VkMemoryRequirements needs;
	CALL(vkGetImageMemoryRequirements)(app.device, app.image, &needs);
	VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, __builtin_ctz(needs.memoryTypeBits)};
	TRY(CALL(vkAllocateMemory)(app.device, &memory, NULL, &app.imageMemory));
	TRY(CALL(vkBindImageMemory)(app.device, app.image, app.imageMemory, 0));
	return 0;
}

// Each of these returns zero, or the line that failed.
int appOpen(void) {
	int line = openInstance();
	if (!line) line = openDevice();
	if (!line) line = makeImage();
	return line ? line : makeBuffer();
}

// appCopy stands for a frame: once semaphore 0 has a value, it binds src as vertices, copies, and gives semaphore 1 a value.
int appCopy(VkBuffer dst, uint64_t dstOffset, VkBuffer src, uint64_t srcOffset, uint64_t size, uint64_t after, uint64_t then) {
	VkCommandBuffer commands;
	VkCommandBufferAllocateInfo allocate = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = app.pool, .commandBufferCount = 1};
	TRY(CALL(vkAllocateCommandBuffers)(app.device, &allocate, &commands));
	TRY(CALL(vkBeginCommandBuffer)(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
	if (src != app.buffer) CALL(vkCmdBindVertexBuffers)(commands, 0, 1, &src, &srcOffset);
	CALL(vkCmdCopyBuffer)(commands, src, dst, 1, &(VkBufferCopy){srcOffset, dstOffset, size});
	TRY(CALL(vkEndCommandBuffer)(commands));
	VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
	VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, 1, &after, 1, &then};
	VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 1, &app.semaphores[0], &stage, 1, &commands, 1, &app.semaphores[1]};
	TRY(CALL(vkQueueSubmit)(app.queue, 1, &submit, VK_NULL_HANDLE));
	return 0;
}

// appReadImage takes an image from one layout to another, copies it to the start of the app's buffer, and waits.
int appReadImage(VkImage image, VkImageLayout from, VkImageLayout to) {
	VkCommandBuffer commands;
	VkCommandBufferAllocateInfo allocate = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = app.pool, .commandBufferCount = 1};
	TRY(CALL(vkAllocateCommandBuffers)(app.device, &allocate, &commands));
	TRY(CALL(vkBeginCommandBuffer)(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
	VkImageMemoryBarrier barrier = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_TRANSFER_READ_BIT, from, to,
		VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, image, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
	CALL(vkCmdPipelineBarrier)(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
	VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {IMAGE_SIDE, IMAGE_SIDE, 1}};
	CALL(vkCmdCopyImageToBuffer)(commands, image, to, app.buffer, 1, &all);
	TRY(CALL(vkEndCommandBuffer)(commands));
	TRY(CALL(vkQueueSubmit)(app.queue, 1, &(VkSubmitInfo){VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands}, VK_NULL_HANDLE));
	TRY(CALL(vkQueueWaitIdle)(app.queue));
	return 0;
}

int appSignal(VkSemaphore semaphore, uint64_t value) {
	TRY(CALL(vkSignalSemaphore)(app.device, &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, semaphore, value}));
	return 0;
}

int appWait(VkSemaphore semaphore, uint64_t value) {
	TRY(CALL(vkWaitSemaphores)(app.device, &(VkSemaphoreWaitInfo){VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &semaphore, &value}, 60000000000));
	return 0;
}

// Validation reports here whatever Scoria left on the device.
int appClose(void) {
	TRY(CALL(vkDeviceWaitIdle)(app.device));
	for (int i = 0; i < 2; i++) CALL(vkDestroySemaphore)(app.device, app.semaphores[i], NULL);
	CALL(vkDestroyCommandPool)(app.device, app.pool, NULL);
	CALL(vkDestroyBuffer)(app.device, app.buffer, NULL);
	CALL(vkFreeMemory)(app.device, app.memory, NULL);
	CALL(vkDestroyImage)(app.device, app.image, NULL);
	CALL(vkFreeMemory)(app.device, app.imageMemory, NULL);
	CALL(vkDestroyDevice)(app.device, NULL);
	CALL(vkDestroyDebugUtilsMessengerEXT)(app.instance, app.messenger, NULL);
	CALL(vkDestroyInstance)(app.instance, NULL);
	return 0;
}
