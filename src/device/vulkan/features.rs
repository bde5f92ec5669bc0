//! Creates a device with every feature that shaders may ask for, and tells which capabilities it still lacks.

use super::{Call, Outcome, Purpose};
use crate::ir::spv::Capability;
use ash::vk;
use std::ffi::CStr;

/// Extensions that shaders use, and that have no feature to turn on.
const PLAIN_EXTENSIONS: [&CStr; 4] = [
    vk::KHR_SHADER_NON_SEMANTIC_INFO_NAME,
    vk::EXT_SHADER_STENCIL_EXPORT_NAME,
    vk::EXT_SHADER_SUBGROUP_BALLOT_NAME,
    vk::EXT_SHADER_SUBGROUP_VOTE_NAME,
];

pub struct Enabled {
    pub statistics: bool,
    /// Whether one stage can be compiled alone.
    pub libraries: bool,
    /// The newest SPIR-V that it takes, as a version word.
    pub spirv: u32,
    pub lacking: Vec<Capability>,
}

pub fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    version: u32,
    family: u32,
    purpose: Purpose,
) -> Outcome<(ash::Device, Enabled)> {
    let available = unsafe { instance.enumerate_device_extension_properties(physical) }.to("list its extensions")?;
    let has = |name: &CStr| available.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
    let mut extensions: Vec<&CStr> = PLAIN_EXTENSIONS.into_iter().filter(|name| has(name)).collect();
    let (mut v11, mut v12) =
        (vk::PhysicalDeviceVulkan11Features::default(), vk::PhysicalDeviceVulkan12Features::default());
    let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
    // Declares an extension's features, and chains them if the device has it.
    macro_rules! extension {
        ($features:ident: $ty:ident = $name:ident, $is_wanted:expr) => {
            let mut $features = vk::$ty::default();
            if $is_wanted && has(vk::$name) {
                extensions.push(vk::$name);
                all = all.push_next(&mut $features);
            }
        };
    }
    let (compiles, runs) = (purpose == Purpose::Compile, purpose == Purpose::Run);
    extension!(executables: PhysicalDevicePipelineExecutablePropertiesFeaturesKHR = KHR_PIPELINE_EXECUTABLE_PROPERTIES_NAME, compiles);
    extension!(libraries: PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT = EXT_GRAPHICS_PIPELINE_LIBRARY_NAME, compiles);
    extension!(robustness: PhysicalDeviceRobustness2FeaturesEXT = EXT_ROBUSTNESS2_NAME, runs);
    extension!(float_atomics: PhysicalDeviceShaderAtomicFloatFeaturesEXT = EXT_SHADER_ATOMIC_FLOAT_NAME, true);
    extension!(image_atomics: PhysicalDeviceShaderImageAtomicInt64FeaturesEXT = EXT_SHADER_IMAGE_ATOMIC_INT64_NAME, true);
    extension!(interlock: PhysicalDeviceFragmentShaderInterlockFeaturesEXT = EXT_FRAGMENT_SHADER_INTERLOCK_NAME, true);
    extension!(barycentrics: PhysicalDeviceFragmentShaderBarycentricFeaturesKHR = KHR_FRAGMENT_SHADER_BARYCENTRIC_NAME, true);
    extension!(matrices: PhysicalDeviceCooperativeMatrixFeaturesKHR = KHR_COOPERATIVE_MATRIX_NAME, true);
    extension!(clock: PhysicalDeviceShaderClockFeaturesKHR = KHR_SHADER_CLOCK_NAME, true);
    extension!(layouts: PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR = KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_NAME, true);
    extension!(rotations: PhysicalDeviceShaderSubgroupRotateFeaturesKHR = KHR_SHADER_SUBGROUP_ROTATE_NAME, true);
    extension!(float_controls: PhysicalDeviceShaderFloatControls2FeaturesKHR = KHR_SHADER_FLOAT_CONTROLS2_NAME, true);
    extensions
        .extend(extensions.contains(&vk::EXT_GRAPHICS_PIPELINE_LIBRARY_NAME).then_some(vk::KHR_PIPELINE_LIBRARY_NAME));
    unsafe { instance.get_physical_device_features2(physical, &mut all) };
    all.features.robust_buffer_access &= u32::from(runs);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
    if version >= vk::API_VERSION_1_3 {
        unsafe {
            instance.get_physical_device_features2(
                physical,
                &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut v13),
            )
        };
        v13.robust_image_access &= u32::from(runs);
        all = all.push_next(&mut v13);
    }
    let (core, names): (_, Vec<_>) = (all.features, extensions.iter().map(|name| name.as_ptr()).collect());
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
    let info =
        vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names).push_next(&mut all);
    let device = unsafe { instance.create_device(physical, &info, None) }.to("open the device")?;
    let needs = [
        (Capability::Float64, core.shader_float64),
        (Capability::Int64, core.shader_int64),
        (Capability::Int16, core.shader_int16),
        (Capability::Float16, v12.shader_float16),
        (Capability::Int8, v12.shader_int8),
        (Capability::StorageBuffer16BitAccess, v11.storage_buffer16_bit_access),
        (Capability::StorageInputOutput16, v11.storage_input_output16),
        (Capability::StorageBuffer8BitAccess, v12.storage_buffer8_bit_access),
        (Capability::Int64Atomics, v12.shader_buffer_int64_atomics),
        (Capability::PhysicalStorageBufferAddresses, v12.buffer_device_address),
        (Capability::RuntimeDescriptorArray, v12.runtime_descriptor_array),
        (Capability::VulkanMemoryModel, v12.vulkan_memory_model),
        (Capability::AtomicFloat32AddEXT, float_atomics.shader_buffer_float32_atomic_add),
        (Capability::Int64ImageEXT, image_atomics.shader_image_int64_atomics),
        (Capability::FragmentShaderPixelInterlockEXT, interlock.fragment_shader_pixel_interlock),
        (Capability::FragmentBarycentricKHR, barycentrics.fragment_shader_barycentric),
        (Capability::CooperativeMatrixKHR, matrices.cooperative_matrix),
        (Capability::ShaderClockKHR, clock.shader_subgroup_clock),
        (Capability::WorkgroupMemoryExplicitLayoutKHR, layouts.workgroup_memory_explicit_layout),
        (Capability::GroupNonUniformRotateKHR, rotations.shader_subgroup_rotate),
        (Capability::FloatControls2, float_controls.shader_float_controls2),
    ];
    let enabled = Enabled {
        statistics: executables.pipeline_executable_info == vk::TRUE,
        libraries: libraries.graphics_pipeline_library == vk::TRUE,
        spirv: if version >= vk::API_VERSION_1_3 { 0x0001_0600 } else { 0x0001_0500 },
        lacking: needs.into_iter().filter(|&(_, has)| has == vk::FALSE).map(|(capability, _)| capability).collect(),
    };
    Ok((device, enabled))
}
