// Draws sky.frag with and without hoisted uniforms, and compares the pictures. docs/hoisting.md has the commands.
// usage: draw VERTEX.spv ORIGINAL.spv HOISTED.spv
//
// The three steps that hoisting adds to an application are marked HOISTING. The rest is ordinary Vulkan 1.3, and the
// process is short-lived, so its objects are left for exit to reclaim.
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#include "sky.evaluator.h"

#define SIDE 256
#define FORMAT VK_FORMAT_R8G8B8A8_UNORM
#define S(name) .sType = VK_STRUCTURE_TYPE_##name
#define TRY(call) do { if ((call) < 0) die(#call); } while (0)

typedef struct { float tint[3], hour, haze, exposure, sun_size; } Sky;
typedef struct { VkBuffer handle; void *bytes; } Buffer;

static VkPhysicalDevice gpu;
static VkDevice device;

static void die(const char *what) {
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static void open_device(void) {
    VkApplicationInfo app = {S(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstance instance;
    TRY(vkCreateInstance(&(VkInstanceCreateInfo){S(INSTANCE_CREATE_INFO), .pApplicationInfo = &app}, NULL, &instance));
    TRY(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu));
    if (!gpu) die("finding a Vulkan device; install mesa-vulkan-drivers for lavapipe");
    VkDeviceQueueCreateInfo queue = {S(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkPhysicalDeviceVulkan13Features features = {S(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), .dynamicRendering = VK_TRUE};
    VkDeviceCreateInfo info = {S(DEVICE_CREATE_INFO), .pNext = &features, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    TRY(vkCreateDevice(gpu, &info, NULL, &device));
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(gpu, &all);
    VkMemoryAllocateInfo info = {S(MEMORY_ALLOCATE_INFO), .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) || (all.memoryTypes[info.memoryTypeIndex].propertyFlags & flags) != flags)
        if (++info.memoryTypeIndex == all.memoryTypeCount) die("finding a type of memory");
    VkDeviceMemory memory;
    TRY(vkAllocateMemory(device, &info, NULL, &memory));
    return memory;
}

static Buffer new_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    Buffer buffer;
    VkMemoryRequirements needs;
    TRY(vkCreateBuffer(device, &(VkBufferCreateInfo){S(BUFFER_CREATE_INFO), .size = size, .usage = usage}, NULL, &buffer.handle));
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    VkDeviceMemory memory = allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    TRY(vkBindBufferMemory(device, buffer.handle, memory, 0));
    TRY(vkMapMemory(device, memory, 0, size, 0, &buffer.bytes));
    return buffer;
}

static VkPipelineShaderStageCreateInfo load_stage(const char *path, VkShaderStageFlagBits stage) {
    static uint32_t words[1 << 14];
    FILE *file = fopen(path, "rb");
    if (!file) die(path);
    VkShaderModuleCreateInfo code = {S(SHADER_MODULE_CREATE_INFO), .codeSize = fread(words, 1, sizeof words, file), .pCode = words};
    fclose(file);
    VkPipelineShaderStageCreateInfo info = {S(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = stage, .pName = "main"};
    TRY(vkCreateShaderModule(device, &code, NULL, &info.module));
    return info;
}

static VkPipeline new_pipeline(VkPipelineLayout layout, const char *vertex, const char *fragment) {
    VkPipelineShaderStageCreateInfo stages[] = {load_stage(vertex, VK_SHADER_STAGE_VERTEX_BIT), load_stage(fragment, VK_SHADER_STAGE_FRAGMENT_BIT)};
    VkGraphicsPipelineCreateInfo info = {
        S(GRAPHICS_PIPELINE_CREATE_INFO), .stageCount = 2, .pStages = stages, .layout = layout,
        .pNext = &(VkPipelineRenderingCreateInfo){S(PIPELINE_RENDERING_CREATE_INFO), .colorAttachmentCount = 1,
            .pColorAttachmentFormats = &(VkFormat){FORMAT}},
        .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){S(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){S(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){S(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1,
            .pViewports = &(VkViewport){0, 0, SIDE, SIDE, 0, 1}, .scissorCount = 1, .pScissors = &(VkRect2D){.extent = {SIDE, SIDE}}},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){S(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){S(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO), .rasterizationSamples = 1},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){S(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
            .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15}},
    };
    VkPipeline pipeline;
    TRY(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return pipeline;
}

static void wait_for_all(VkCommandBuffer commands, VkImage image, VkImageLayout from) {
    VkAccessFlags all = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT;
    VkMemoryBarrier memory = {S(MEMORY_BARRIER), .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT, .dstAccessMask = all};
    VkImageMemoryBarrier layout = {S(IMAGE_MEMORY_BARRIER), .dstAccessMask = all, .oldLayout = from, .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = image, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0, NULL, 1, &layout);
}

// Returns the pixels.
static const unsigned char *draw(VkPipeline pipeline, VkPipelineLayout layout, VkDescriptorSet set) {
    VkImageCreateInfo info = {S(IMAGE_CREATE_INFO), .imageType = VK_IMAGE_TYPE_2D, .format = FORMAT, .extent = {SIDE, SIDE, 1}, .mipLevels = 1,
        .arrayLayers = 1, .samples = 1, .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    VkImage image;
    VkMemoryRequirements needs;
    TRY(vkCreateImage(device, &info, NULL, &image));
    vkGetImageMemoryRequirements(device, image, &needs);
    TRY(vkBindImageMemory(device, image, allocate(needs, 0), 0));
    VkRenderingAttachmentInfo target = {S(RENDERING_ATTACHMENT_INFO), .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    TRY(vkCreateImageView(device, &(VkImageViewCreateInfo){S(IMAGE_VIEW_CREATE_INFO), .image = image, .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = FORMAT, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}}, NULL, &target.imageView));
    Buffer pixels = new_buffer(4 * SIDE * SIDE, VK_BUFFER_USAGE_TRANSFER_DST_BIT);

    VkCommandBufferAllocateInfo allocation = {S(COMMAND_BUFFER_ALLOCATE_INFO), .commandBufferCount = 1};
    VkCommandBuffer commands;
    TRY(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){S(COMMAND_POOL_CREATE_INFO)}, NULL, &allocation.commandPool));
    TRY(vkAllocateCommandBuffers(device, &allocation, &commands));
    TRY(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){S(COMMAND_BUFFER_BEGIN_INFO)}));
    wait_for_all(commands, image, VK_IMAGE_LAYOUT_UNDEFINED);
    vkCmdBeginRendering(commands, &(VkRenderingInfo){S(RENDERING_INFO), .renderArea.extent = {SIDE, SIDE}, .layerCount = 1,
        .colorAttachmentCount = 1, .pColorAttachments = &target});
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, NULL);
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRendering(commands);
    wait_for_all(commands, image, VK_IMAGE_LAYOUT_GENERAL);
    VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = info.extent};
    vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, pixels.handle, 1, &region);
    wait_for_all(commands, image, VK_IMAGE_LAYOUT_GENERAL);
    TRY(vkEndCommandBuffer(commands));
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    TRY(vkQueueSubmit(queue, 1, &(VkSubmitInfo){S(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands}, VK_NULL_HANDLE));
    TRY(vkQueueWaitIdle(queue));
    return pixels.bytes;
}

static void bind_uniforms(VkDescriptorSet set, uint32_t binding, Buffer buffer) {
    VkWriteDescriptorSet write = {S(WRITE_DESCRIPTOR_SET), .dstSet = set, .dstBinding = binding, .descriptorCount = 1,
        .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, .pBufferInfo = &(VkDescriptorBufferInfo){buffer.handle, 0, VK_WHOLE_SIZE}};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

int main(int count, char **paths) {
    if (count != 4) die("usage: draw VERTEX.spv ORIGINAL.spv HOISTED.spv");
    open_device();

    // HOISTING 1: the layout has one more uniform buffer.
    VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_FRAGMENT_BIT, NULL},
        {SKY_HOISTED_BINDING, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_FRAGMENT_BIT, NULL},
    };
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    TRY(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){S(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = 2,
        .pBindings = bindings}, NULL, &set_layout));
    TRY(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){S(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
        .pSetLayouts = &set_layout}, NULL, &layout));
    TRY(vkCreateDescriptorPool(device, &(VkDescriptorPoolCreateInfo){S(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 2}}, NULL, &pool));
    TRY(vkAllocateDescriptorSets(device, &(VkDescriptorSetAllocateInfo){S(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorPool = pool,
        .descriptorSetCount = 1, .pSetLayouts = &set_layout}, &set));
    Buffer uniforms = new_buffer(sizeof(Sky), VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
    bind_uniforms(set, 0, uniforms);

    // HOISTING 2: a buffer is bound there.
    Buffer hoisted = new_buffer(SKY_HOISTED_SIZE, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT);
    bind_uniforms(set, SKY_HOISTED_BINDING, hoisted);

    VkPipeline before = new_pipeline(layout, paths[1], paths[2]), after = new_pipeline(layout, paths[1], paths[3]);
    int worst = 0, darkest = 255, brightest = 0;
    for (float hour = 7; hour < 18; hour += 2.5f) {
        Sky sky = {{0.9f, 0.8f, 0.6f}, hour, 0.15f, 0.5f, 0.12f};
        memcpy(uniforms.bytes, &sky, sizeof sky);
        // HOISTING 3: whenever the uniforms change, the evaluator fills that buffer.
        sky_evaluate(&sky, hoisted.bytes);

        const unsigned char *a = draw(before, layout, set), *b = draw(after, layout, set);
        for (int at = 0; at < 4 * SIDE * SIDE; at++) {
            if (abs(a[at] - b[at]) > worst) worst = abs(a[at] - b[at]);
            if (at % 4 == 0 && a[at] < darkest) darkest = a[at];
            if (at % 4 == 0 && a[at] > brightest) brightest = a[at];
        }
    }
    if (brightest - darkest < 128) die("drawing anything");
    if (worst > 1) die("getting the same picture");
    puts("the pictures are the same, to within 1 of 255");
    return 0;
}
