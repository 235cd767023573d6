package main

import "strings"

// table is a struct of function pointers that are looked up together.
type table struct {
	name, doc string
	commands  []string
}

var tables = []table{
	{"GlobalCalls", "need no instance", strings.Fields(`
		vkCreateInstance vkEnumerateInstanceVersion
		vkEnumerateInstanceExtensionProperties vkEnumerateInstanceLayerProperties`)},
	{"InstanceCalls", "belong to one instance", strings.Fields(`
		vkDestroyInstance vkEnumeratePhysicalDevices vkEnumerateDeviceExtensionProperties
		vkGetPhysicalDeviceProperties vkGetPhysicalDeviceProperties2 vkGetPhysicalDeviceFeatures2
		vkGetPhysicalDeviceMemoryProperties2 vkGetPhysicalDeviceQueueFamilyProperties
		vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR
		vkCreateDebugUtilsMessengerEXT vkDestroyDebugUtilsMessengerEXT
		vkCreateDevice vkGetDeviceProcAddr`)},
	{"DeviceCalls", "belong to one device", strings.Fields(`
		vkDestroyDevice vkDeviceWaitIdle vkGetDeviceQueue vkQueueSubmit
		vkCreateSemaphore vkDestroySemaphore vkWaitSemaphores vkGetSemaphoreCounterValue
		vkAllocateMemory vkFreeMemory vkMapMemory vkFlushMappedMemoryRanges vkInvalidateMappedMemoryRanges
		vkGetMemoryHostPointerPropertiesEXT
		vkCreateBuffer vkDestroyBuffer vkGetBufferMemoryRequirements vkBindBufferMemory
		vkCreateShaderModule vkDestroyShaderModule vkCreateComputePipelines vkDestroyPipeline
		vkCreateDescriptorSetLayout vkDestroyDescriptorSetLayout vkCreatePipelineLayout vkDestroyPipelineLayout
		vkCreateDescriptorPool vkDestroyDescriptorPool vkResetDescriptorPool vkAllocateDescriptorSets vkUpdateDescriptorSets
		vkCreateCommandPool vkDestroyCommandPool vkResetCommandPool vkAllocateCommandBuffers
		vkBeginCommandBuffer vkEndCommandBuffer
		vkCmdBindPipeline vkCmdBindDescriptorSets vkCmdPushConstants vkCmdDispatch
		vkCmdCopyBuffer vkCmdFillBuffer vkCmdPipelineBarrier`)},
}

// extraTypes travel only in pNext chains or callbacks, so no command reaches them.
var extraTypes = strings.Fields(`
	VkPhysicalDeviceVulkan11Properties VkPhysicalDeviceVulkan12Properties
	VkPhysicalDeviceVulkan11Features VkPhysicalDeviceVulkan12Features
	VkPhysicalDeviceSubgroupSizeControlFeatures VkPhysicalDeviceSubgroupSizeControlProperties
	VkPhysicalDeviceShaderIntegerDotProductFeatures VkPhysicalDeviceShaderIntegerDotProductProperties
	VkPhysicalDeviceMaintenance4Features VkPhysicalDeviceMaintenance4Properties
	VkPhysicalDeviceCooperativeMatrixFeaturesKHR VkPhysicalDeviceMemoryBudgetPropertiesEXT
	VkPhysicalDeviceExternalMemoryHostPropertiesEXT VkImportMemoryHostPointerInfoEXT VkExternalMemoryBufferCreateInfo
	VkPipelineShaderStageRequiredSubgroupSizeCreateInfo
	VkSemaphoreTypeCreateInfo VkTimelineSemaphoreSubmitInfo
	VkValidationFeaturesEXT VkDebugUtilsMessengerCallbackDataEXT`)

// extensions add their enum values to those of the core versions.
var extensions = strings.Fields(`
	VK_KHR_portability_enumeration VK_KHR_cooperative_matrix VK_EXT_external_memory_host
	VK_EXT_debug_utils VK_EXT_validation_features VK_AMD_device_coherent_memory`)

// opaque types are only ever passed as null.
var opaque = strings.Fields(`
	VkAllocationCallbacks VkImageMemoryBarrier VkBufferMemoryBarrier VkCopyDescriptorSet
	VkDescriptorImageInfo VkCommandBufferInheritanceInfo VkDebugUtilsLabelEXT VkDebugUtilsObjectNameInfoEXT`)
