// Compiles, and optionally runs, one shader per request on the first Vulkan device.
//
// A request is one line of whitespace-separated commands (written by ../pipeline.py); the
// reply is one line of JSON. The first line printed describes the device. Enumerations are Vulkan's.
//
//   shader STAGE FILE ENTRY      the first is the subject; a second is its partner stage
//   descriptor SET BINDING TYPE COUNT COMPARE <surface>
//   color LOCATION <surface>  |  depth <surface>  |  push <surface>
//   vertices <surface>  |  attribute LOCATION FORMAT OFFSET  |  capture <surface>
//   statistics                   report the compiler's statistics for the subject
//   run FILE ROUND               execute once
//
// <surface> is OFFSET SIZE FORMAT VIEW_TYPE WIDTH HEIGHT DEPTH LAYERS. All data lives in one memory
// image: `run` loads it from FILE, copies images in, executes, copies images out and writes FILE.out.
#include <vulkan/vulkan.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#define CHECK(call) \
    if (VkResult result = (call); result < 0) \
    throw std::runtime_error(std::string(#call, strcspn(#call, "(")) + " returned " + std::to_string(result))
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define EXTENSION(name) reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name))

namespace {

constexpr uint32_t WORKGROUPS = 2;  // along x and along y

VkDevice device;
VkQueue queue;
bool has_pipeline_libraries;

// Runs its actions in reverse order when it goes out of scope.
struct Cleanup : std::vector<std::function<void()>> {
    ~Cleanup() { std::for_each(rbegin(), rend(), [](auto& action) { action(); }); }
    template <class Handle>
    Handle own(Handle handle, void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) {
        push_back([=] { destroy(device, handle, nullptr); });
        return handle;
    }
};
#define CREATE(cleanup, Kind, info) \
    [&] { Vk##Kind made; CHECK(vkCreate##Kind(device, &info, nullptr, &made)); return cleanup.own(made, vkDestroy##Kind); }()

template <class Enum> Enum read_enum(std::istream& in) {
    uint32_t value = 0;
    in >> value;
    return Enum(value);
}

std::vector<char> read_file(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path);
    return {std::istreambuf_iterator<char>(file), {}};
}

// A range of the memory image and, for images, how to interpret it.
struct Surface {
    VkDeviceSize offset = 0, size = 0;
    VkFormat format = VK_FORMAT_UNDEFINED;
    VkImageViewType view_type{};
    VkExtent3D extent{};
    uint32_t layers = 0;

    VkImageAspectFlags aspect() const {
        return format == VK_FORMAT_D32_SFLOAT ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
    }
};

std::istream& operator>>(std::istream& in, Surface& s) {
    in >> s.offset >> s.size;
    s.format = read_enum<VkFormat>(in);
    s.view_type = read_enum<VkImageViewType>(in);
    return in >> s.extent.width >> s.extent.height >> s.extent.depth >> s.layers;
}

struct Shader { VkShaderStageFlagBits stage; std::string file, entry; };
struct Descriptor { uint32_t set, binding; VkDescriptorType type; uint32_t count; bool compare; Surface surface; };

struct Request {
    std::vector<Shader> shaders;
    std::vector<Descriptor> descriptors;
    std::map<uint32_t, Surface> colors;
    Surface depth, push, vertices, capture;  // `vertices` is WIDTH vertices of equal size
    std::vector<VkVertexInputAttributeDescription> attributes;
    std::vector<std::pair<std::string, uint32_t>> runs;
    bool statistics = false;

    explicit Request(const std::string& line) {
        std::istringstream in(line);
        for (std::string command; in >> command;) {
            if (command == "shader") {
                Shader& s = shaders.emplace_back();
                s.stage = read_enum<VkShaderStageFlagBits>(in);
                in >> std::quoted(s.file) >> std::quoted(s.entry);
            } else if (command == "descriptor") {
                Descriptor& d = descriptors.emplace_back();
                in >> d.set >> d.binding;
                d.type = read_enum<VkDescriptorType>(in);
                in >> d.count >> d.compare >> d.surface;
            } else if (command == "attribute") {
                auto& a = attributes.emplace_back();
                in >> a.location;
                a.format = read_enum<VkFormat>(in);
                in >> a.offset;
            } else if (command == "run") {
                auto& [file, round] = runs.emplace_back();
                in >> std::quoted(file) >> round;
            } else if (command == "color") in >> colors[read_enum<uint32_t>(in)];
            else if (command == "depth") in >> depth;
            else if (command == "push") in >> push;
            else if (command == "vertices") in >> vertices;
            else if (command == "capture") in >> capture;
            else if (command == "statistics") statistics = true;
            else throw std::runtime_error("unknown command " + command);
            if (!in) throw std::runtime_error("malformed command " + command);
        }
        if (shaders.empty()) throw std::runtime_error("no shader");
    }

    VkShaderStageFlagBits stage() const { return shaders[0].stage; }
    uint32_t color_count() const { return colors.empty() ? 0 : colors.rbegin()->first + 1; }
};

// Creates the device with every core feature it has; robust access is on only when `robust`.
void open_device(bool robust) {
    VkApplicationInfo application{TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info{TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
    VkInstance instance;
    CHECK(vkCreateInstance(&instance_info, nullptr, &instance));
    VkPhysicalDevice physical;
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &physical));
    if (count == 0) throw std::runtime_error("no device");

    VkPhysicalDeviceDriverProperties driver{TYPE(PHYSICAL_DEVICE_DRIVER_PROPERTIES)};
    VkPhysicalDeviceProperties2 properties{TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &driver};
    vkGetPhysicalDeviceProperties2(physical, &properties);
    vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, nullptr);
    std::vector<VkExtensionProperties> available(count);
    vkEnumerateDeviceExtensionProperties(physical, nullptr, &count, available.data());

    VkPhysicalDeviceVulkan11Features v11{TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)};
    VkPhysicalDeviceVulkan12Features v12{TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), .pNext = &v11};
    VkPhysicalDeviceFeatures2 features{TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &v12};
    std::vector<const char*> extensions;
    auto enable = [&](const char* name, auto* feature) {
        if (std::ranges::none_of(available, [&](auto& e) { return !strcmp(e.extensionName, name); })) return false;
        extensions.push_back(name);
        if (feature) feature->pNext = std::exchange(features.pNext, feature);
        return true;
    };
    VkPhysicalDeviceDynamicRenderingFeatures rendering{TYPE(PHYSICAL_DEVICE_DYNAMIC_RENDERING_FEATURES)};
    VkPhysicalDeviceMaintenance4Features maintenance{TYPE(PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES)};
    VkPhysicalDeviceRobustness2FeaturesEXT robustness{TYPE(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT)};
    VkPhysicalDeviceTransformFeedbackFeaturesEXT feedback{TYPE(PHYSICAL_DEVICE_TRANSFORM_FEEDBACK_FEATURES_EXT)};
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR executables{
        TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)};
    VkPhysicalDeviceGraphicsPipelineLibraryFeaturesEXT libraries{
        TYPE(PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT)};
    enable("VK_KHR_dynamic_rendering", &rendering);
    enable("VK_KHR_maintenance4", &maintenance);
    if (robust) {
        enable("VK_EXT_robustness2", &robustness);
        enable("VK_EXT_transform_feedback", &feedback);
    } else {
        enable("VK_KHR_pipeline_executable_properties", &executables);
        has_pipeline_libraries = enable("VK_EXT_graphics_pipeline_library", &libraries);
        if (has_pipeline_libraries) extensions.push_back("VK_KHR_pipeline_library");
    }
    vkGetPhysicalDeviceFeatures2(physical, &features);
    features.features.robustBufferAccess = robust;

    float priority = 1;
    VkDeviceQueueCreateInfo queue_info{TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &priority};
    VkDeviceCreateInfo info{TYPE(DEVICE_CREATE_INFO), .pNext = &features, .queueCreateInfoCount = 1,
                            .pQueueCreateInfos = &queue_info, .enabledExtensionCount = uint32_t(extensions.size()),
                            .ppEnabledExtensionNames = extensions.data()};
    CHECK(vkCreateDevice(physical, &info, nullptr, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    auto has = [&](const char* name) {
        return std::ranges::any_of(available, [&](auto& e) { return !strcmp(e.extensionName, name); });
    };
    std::pair<const char*, bool> capabilities[] = {
        {"Float64", features.features.shaderFloat64}, {"Int64", features.features.shaderInt64},
        {"Int16", features.features.shaderInt16}, {"Float16", v12.shaderFloat16}, {"Int8", v12.shaderInt8},
        {"StorageBuffer16BitAccess", v11.storageBuffer16BitAccess},
        {"StorageBuffer8BitAccess", v12.storageBuffer8BitAccess}, {"Int64Atomics", v12.shaderBufferInt64Atomics},
        {"PhysicalStorageBufferAddresses", v12.bufferDeviceAddress},
        {"RuntimeDescriptorArray", v12.runtimeDescriptorArray}, {"RayQueryKHR", has("VK_KHR_ray_query")},
        {"CooperativeMatrixKHR", has("VK_KHR_cooperative_matrix")},
        {"FragmentBarycentricKHR", has("VK_KHR_fragment_shader_barycentric")}};
    std::cout << "{\"device\":" << std::quoted(properties.properties.deviceName)
              << ",\"version\":" << std::quoted(driver.driverInfo)
              << ",\"max_sets\":" << properties.properties.limits.maxBoundDescriptorSets << ",\"lacks\":\"";
    for (auto [name, supported] : capabilities)
        if (!supported) std::cout << name << ' ';
    std::cout << "\"}" << std::endl;
}

class Pipeline {
    const Request& request;
    Cleanup cleanup;
    std::vector<VkPipelineShaderStageCreateInfo> stages;

    void create_layout() {
        std::vector<std::vector<VkDescriptorSetLayoutBinding>> sets;
        for (auto& d : request.descriptors) {
            sets.resize(std::max<size_t>(sets.size(), d.set + 1));
            sets[d.set].push_back({d.binding, d.type, d.count, VkShaderStageFlags(request.stage())});
        }
        for (auto& bindings : sets) {
            VkDescriptorSetLayoutCreateInfo info{TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                                 .bindingCount = uint32_t(bindings.size()), .pBindings = bindings.data()};
            set_layouts.push_back(CREATE(cleanup, DescriptorSetLayout, info));
        }
        VkPushConstantRange push{VkShaderStageFlags(request.stage()), 0, uint32_t(request.push.size)};
        VkPipelineLayoutCreateInfo info{TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = uint32_t(sets.size()),
                                        .pSetLayouts = set_layouts.data(), .pushConstantRangeCount = push.size > 0,
                                        .pPushConstantRanges = &push};
        layout = CREATE(cleanup, PipelineLayout, info);
    }

    void create_graphics(VkPipelineCreateFlags flags) {
        bool vertex_subject = request.stage() == VK_SHADER_STAGE_VERTEX_BIT;
        VkVertexInputBindingDescription binding{0, uint32_t(request.vertices.size / request.vertices.extent.width)};
        VkPipelineVertexInputStateCreateInfo input{
            TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO), .vertexBindingDescriptionCount = !request.attributes.empty(),
            .pVertexBindingDescriptions = &binding, .vertexAttributeDescriptionCount = uint32_t(request.attributes.size()),
            .pVertexAttributeDescriptions = request.attributes.data()};
        VkPipelineInputAssemblyStateCreateInfo assembly{TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                        .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
        VkExtent3D extent = request.depth.extent;
        VkViewport viewport{0, 0, float(extent.width), float(extent.height), 0, 1};
        VkRect2D scissor{{}, {extent.width, extent.height}};
        VkPipelineViewportStateCreateInfo viewports{TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1,
                                                    .pViewports = &viewport, .scissorCount = 1, .pScissors = &scissor};
        VkPipelineRasterizationStateCreateInfo raster{TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                      .rasterizerDiscardEnable = request.capture.size > 0, .lineWidth = 1};
        VkPipelineMultisampleStateCreateInfo samples{TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                     .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
        VkPipelineDepthStencilStateCreateInfo depth{TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO), .depthTestEnable = true,
                                                    .depthWriteEnable = true, .depthCompareOp = VK_COMPARE_OP_ALWAYS};
        std::vector<VkFormat> formats(request.color_count(), VK_FORMAT_UNDEFINED);
        std::vector<VkPipelineColorBlendAttachmentState> masks(request.color_count());
        for (auto& [location, surface] : request.colors) {
            formats[location] = surface.format;
            masks[location].colorWriteMask = 0xf;
        }
        VkPipelineColorBlendStateCreateInfo blend{TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO),
                                                  .attachmentCount = request.color_count(), .pAttachments = masks.data()};
        VkPipelineRenderingCreateInfo rendering{TYPE(PIPELINE_RENDERING_CREATE_INFO),
                                                .colorAttachmentCount = request.color_count(),
                                                .pColorAttachmentFormats = formats.data(),
                                                .depthAttachmentFormat = request.depth.format};

        // Measure the subject alone where possible: linking would move arithmetic into the partner.
        VkGraphicsPipelineLibraryCreateInfoEXT library{
            TYPE(GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT),
            .flags = VkGraphicsPipelineLibraryFlagsEXT(
                vertex_subject ? VK_GRAPHICS_PIPELINE_LIBRARY_VERTEX_INPUT_INTERFACE_BIT_EXT |
                                     VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT
                               : VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT |
                                     VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_OUTPUT_INTERFACE_BIT_EXT)};
        if (has_pipeline_libraries) {
            rendering.pNext = &library;
            flags |= VK_PIPELINE_CREATE_LIBRARY_BIT_KHR;
            stages.resize(1);
        }
        VkGraphicsPipelineCreateInfo info{
            TYPE(GRAPHICS_PIPELINE_CREATE_INFO), .pNext = &rendering, .flags = flags,
            .stageCount = uint32_t(stages.size()), .pStages = stages.data(), .pVertexInputState = &input,
            .pInputAssemblyState = &assembly, .pViewportState = &viewports, .pRasterizationState = &raster,
            .pMultisampleState = &samples, .pDepthStencilState = &depth, .pColorBlendState = &blend, .layout = layout};
        CHECK(vkCreateGraphicsPipelines(device, nullptr, 1, &info, nullptr, &handle));
    }

public:
    std::vector<VkDescriptorSetLayout> set_layouts;
    VkPipelineLayout layout;
    VkPipeline handle;

    explicit Pipeline(const Request& request) : request(request) {
        create_layout();
        for (auto& shader : request.shaders) {
            std::vector<char> code = read_file(shader.file);
            VkShaderModuleCreateInfo info{TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = code.size(),
                                          .pCode = reinterpret_cast<uint32_t*>(code.data())};
            stages.push_back({TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = shader.stage,
                              .module = CREATE(cleanup, ShaderModule, info), .pName = shader.entry.c_str()});
        }
        VkPipelineCreateFlags flags = request.statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0;
        if (request.stage() == VK_SHADER_STAGE_COMPUTE_BIT) {
            VkComputePipelineCreateInfo info{TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = flags, .stage = stages[0],
                                             .layout = layout};
            CHECK(vkCreateComputePipelines(device, nullptr, 1, &info, nullptr, &handle));
        } else {
            create_graphics(flags);
        }
        cleanup.own(handle, vkDestroyPipeline);
    }

    // A JSON array with one object for each machine program compiled from the subject.
    std::string statistics() const {
        VkPipelineInfoKHR pipeline{TYPE(PIPELINE_INFO_KHR), .pipeline = handle};
        uint32_t count = 16;
        std::vector executables(count, VkPipelineExecutablePropertiesKHR{TYPE(PIPELINE_EXECUTABLE_PROPERTIES_KHR)});
        CHECK(EXTENSION(vkGetPipelineExecutablePropertiesKHR)(device, &pipeline, &count, executables.data()));
        std::ostringstream json;
        const char* separator = "";
        for (uint32_t index = 0; index < count; index++) {
            if (!(executables[index].stages & request.stage())) continue;
            VkPipelineExecutableInfoKHR which{TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = handle, .executableIndex = index};
            uint32_t length = 128;
            std::vector values(length, VkPipelineExecutableStatisticKHR{TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR)});
            CHECK(EXTENSION(vkGetPipelineExecutableStatisticsKHR)(device, &which, &length, values.data()));
            values.resize(length);
            json << std::exchange(separator, ",") << "{\"name\":" << std::quoted(executables[index].name)
                 << ",\"simd\":" << executables[index].subgroupSize;
            for (auto& v : values) {
                json << ',' << std::quoted(v.name) << ':';
                if (v.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR) json << v.value.f64;
                else if (v.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR) json << v.value.b32;
                else json << v.value.i64;
            }
            json << '}';
        }
        return "[" + json.str() + "]";
    }
};

// The resources of one execution. Assumes a CPU device, whose first memory type suits everything.
class Execution {
    const Request& request;
    const Pipeline& pipeline;
    Cleanup cleanup;
    VkBuffer buffer;
    char* memory;
    VkCommandBuffer commands;
    std::vector<std::pair<VkImage, VkBufferImageCopy>> written_images;

    VkDeviceMemory allocate(VkDeviceSize size) {
        VkMemoryAllocateInfo info{TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = size};
        VkDeviceMemory allocation;
        CHECK(vkAllocateMemory(device, &info, nullptr, &allocation));
        return cleanup.own(allocation, vkFreeMemory);
    }

    void barrier(const VkImageMemoryBarrier* transition = nullptr) {
        VkMemoryBarrier all{TYPE(MEMORY_BARRIER), .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                            .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &all,
                             0, nullptr, transition != nullptr, transition);
    }

    VkImageView upload_image(const Surface& s, VkImageUsageFlags usage) {
        bool line = s.view_type == VK_IMAGE_VIEW_TYPE_1D || s.view_type == VK_IMAGE_VIEW_TYPE_1D_ARRAY;
        bool cube = s.view_type == VK_IMAGE_VIEW_TYPE_CUBE || s.view_type == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
        VkImageCreateInfo info{
            TYPE(IMAGE_CREATE_INFO), .flags = VkImageCreateFlags(cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0),
            .imageType = line ? VK_IMAGE_TYPE_1D : s.view_type == VK_IMAGE_VIEW_TYPE_3D ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
            .format = s.format, .extent = s.extent, .mipLevels = 1, .arrayLayers = s.layers, .samples = VK_SAMPLE_COUNT_1_BIT,
            .usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
        VkImage image = CREATE(cleanup, Image, info);
        VkMemoryRequirements needs;
        vkGetImageMemoryRequirements(device, image, &needs);
        CHECK(vkBindImageMemory(device, image, allocate(needs.size), 0));

        VkImageSubresourceRange whole{s.aspect(), 0, 1, 0, s.layers};
        VkImageMemoryBarrier transition{TYPE(IMAGE_MEMORY_BARRIER), .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image,
                                        .subresourceRange = whole};
        barrier(&transition);
        VkBufferImageCopy copy{.bufferOffset = s.offset, .imageSubresource = {s.aspect(), 0, 0, s.layers}, .imageExtent = s.extent};
        vkCmdCopyBufferToImage(commands, buffer, image, VK_IMAGE_LAYOUT_GENERAL, 1, &copy);
        if (!(usage & VK_IMAGE_USAGE_SAMPLED_BIT)) written_images.emplace_back(image, copy);
        VkImageViewCreateInfo view{TYPE(IMAGE_VIEW_CREATE_INFO), .image = image, .viewType = s.view_type, .format = s.format,
                                   .subresourceRange = whole};
        return CREATE(cleanup, ImageView, view);
    }

    // Every element of a descriptor array refers to the same resource.
    void write_descriptor(VkDescriptorSet set, const Descriptor& d) {
        const Surface& s = d.surface;
        VkDescriptorBufferInfo range{buffer, s.offset, s.size};
        VkDescriptorImageInfo image{.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
        VkBufferView texels = nullptr;
        if (d.type == VK_DESCRIPTOR_TYPE_SAMPLER || d.type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) {
            // Linear filtering keeps results continuous in the coordinates, so rounding stays small.
            VkSamplerCreateInfo info{TYPE(SAMPLER_CREATE_INFO), .magFilter = VK_FILTER_LINEAR, .minFilter = VK_FILTER_LINEAR,
                                     .compareEnable = d.compare, .compareOp = VK_COMPARE_OP_LESS};
            if (s.format == VK_FORMAT_R32G32B32A32_UINT || s.format == VK_FORMAT_R32G32B32A32_SINT)
                info.magFilter = info.minFilter = VK_FILTER_NEAREST;
            image.sampler = CREATE(cleanup, Sampler, info);
        }
        if (d.type == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER || d.type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) {
            VkBufferViewCreateInfo info{TYPE(BUFFER_VIEW_CREATE_INFO), .buffer = buffer, .format = s.format,
                                        .offset = s.offset, .range = s.size};
            texels = CREATE(cleanup, BufferView, info);
        } else if (s.format != VK_FORMAT_UNDEFINED) {
            VkImageUsageFlags usage = d.type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT;
            if (d.type == VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT) usage |= VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
            image.imageView = upload_image(s, usage);
        }
        for (uint32_t element = 0; element < d.count; element++) {
            VkWriteDescriptorSet write{TYPE(WRITE_DESCRIPTOR_SET), .dstSet = set, .dstBinding = d.binding,
                                       .dstArrayElement = element, .descriptorCount = 1, .descriptorType = d.type,
                                       .pImageInfo = &image, .pBufferInfo = &range, .pTexelBufferView = &texels};
            vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
        }
    }

    void bind_resources(VkPipelineBindPoint point) {
        vkCmdBindPipeline(commands, point, pipeline.handle);
        if (request.push.size)
            vkCmdPushConstants(commands, pipeline.layout, request.stage(), 0, request.push.size, memory + request.push.offset);
        if (request.descriptors.empty()) return;
        std::vector<VkDescriptorPoolSize> sizes;
        for (auto& d : request.descriptors) sizes.push_back({d.type, d.count});
        std::vector<VkDescriptorSet> sets(pipeline.set_layouts.size());
        VkDescriptorPoolCreateInfo pool{TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = uint32_t(sets.size()),
                                        .poolSizeCount = uint32_t(sizes.size()), .pPoolSizes = sizes.data()};
        VkDescriptorSetAllocateInfo info{TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorPool = CREATE(cleanup, DescriptorPool, pool),
                                         .descriptorSetCount = uint32_t(sets.size()), .pSetLayouts = pipeline.set_layouts.data()};
        CHECK(vkAllocateDescriptorSets(device, &info, sets.data()));
        for (auto& d : request.descriptors) write_descriptor(sets[d.set], d);
        vkCmdBindDescriptorSets(commands, point, pipeline.layout, 0, sets.size(), sets.data(), 0, nullptr);
    }

    // The round is passed as the instance index, from which the partner stage derives varyings.
    void draw(uint32_t round) {
        VkRenderingAttachmentInfo depth{TYPE(RENDERING_ATTACHMENT_INFO), .imageLayout = VK_IMAGE_LAYOUT_GENERAL};
        std::vector colors(request.color_count(), depth);
        for (auto& [location, surface] : request.colors)
            colors[location].imageView = upload_image(surface, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
        depth.imageView = upload_image(request.depth, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT);
        barrier();
        VkRenderingInfo info{TYPE(RENDERING_INFO), .renderArea = {{}, {request.depth.extent.width, request.depth.extent.height}},
                             .layerCount = 1, .colorAttachmentCount = request.color_count(),
                             .pColorAttachments = colors.data(), .pDepthAttachment = &depth};
        vkCmdBeginRendering(commands, &info);
        if (!request.attributes.empty()) vkCmdBindVertexBuffers(commands, 0, 1, &buffer, &request.vertices.offset);
        if (request.capture.size) {
            EXTENSION(vkCmdBindTransformFeedbackBuffersEXT)(commands, 0, 1, &buffer, &request.capture.offset, &request.capture.size);
            EXTENSION(vkCmdBeginTransformFeedbackEXT)(commands, 0, 0, nullptr, nullptr);
        }
        vkCmdDraw(commands, request.vertices.extent.width, 1, 0, round);
        if (request.capture.size) EXTENSION(vkCmdEndTransformFeedbackEXT)(commands, 0, 0, nullptr, nullptr);
        vkCmdEndRendering(commands);
    }

public:
    Execution(const Request& request, const Pipeline& pipeline) : request(request), pipeline(pipeline) {}

    void run(const std::string& file, uint32_t round) {
        std::vector<char> contents = read_file(file);
        VkBufferCreateInfo buffer_info{TYPE(BUFFER_CREATE_INFO), .size = contents.size(),
                                       .usage = 0xff /* transfer, texel, uniform, storage, index, vertex */ |
                                                VK_BUFFER_USAGE_TRANSFORM_FEEDBACK_BUFFER_BIT_EXT};
        buffer = CREATE(cleanup, Buffer, buffer_info);
        VkDeviceMemory allocation = allocate(contents.size());
        CHECK(vkBindBufferMemory(device, buffer, allocation, 0));
        CHECK(vkMapMemory(device, allocation, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&memory)));
        memcpy(memory, contents.data(), contents.size());

        VkCommandPoolCreateInfo pool{TYPE(COMMAND_POOL_CREATE_INFO)};
        VkCommandBufferAllocateInfo info{TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = CREATE(cleanup, CommandPool, pool),
                                         .commandBufferCount = 1};
        CHECK(vkAllocateCommandBuffers(device, &info, &commands));
        VkCommandBufferBeginInfo begin{TYPE(COMMAND_BUFFER_BEGIN_INFO)};
        CHECK(vkBeginCommandBuffer(commands, &begin));
        if (request.stage() == VK_SHADER_STAGE_COMPUTE_BIT) {
            bind_resources(VK_PIPELINE_BIND_POINT_COMPUTE);
            barrier();
            vkCmdDispatch(commands, WORKGROUPS, WORKGROUPS, 1);
        } else {
            bind_resources(VK_PIPELINE_BIND_POINT_GRAPHICS);
            draw(round);
        }
        barrier();
        for (auto& [image, copy] : written_images)
            vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, buffer, 1, &copy);
        CHECK(vkEndCommandBuffer(commands));
        VkSubmitInfo submit{TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
        CHECK(vkQueueSubmit(queue, 1, &submit, nullptr));
        CHECK(vkQueueWaitIdle(queue));
        std::ofstream(file + ".out", std::ios::binary).write(memory, contents.size());
    }
};

void report(const std::exception& error) { std::cout << "{\"error\":" << std::quoted(error.what()) << '}' << std::endl; }

}  // namespace

int main(int argc, char** argv) try {
    open_device(argc > 1 && !strcmp(argv[1], "--robust"));
    for (std::string line; std::getline(std::cin, line);) try {
        std::string executables = "[]";
        {
            Request request(line);
            Pipeline pipeline(request);
            if (request.statistics) executables = pipeline.statistics();
            for (auto& [file, round] : request.runs) Execution(request, pipeline).run(file, round);
        }  // Reply after cleaning up, so that a crash there is charged to this request.
        std::cout << "{\"executables\":" << executables << '}' << std::endl;
    } catch (const std::exception& error) {
        report(error);
    }
} catch (const std::exception& error) {
    report(error);
    return 1;
}
