//! Compiles one shader into a pipeline.

use super::{Call, Gpu, Outcome, Purpose, stage_flags, text};
use crate::device::formats::{Format, Number};
use crate::device::interface::{Interface, Stage};
use crate::device::partner;
use crate::device::slots;
use crate::device::statistics::Executable;
use ash::vk;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

pub struct Program {
    pub(super) stage: Stage,
    pub(super) pipeline: vk::Pipeline,
    pub(super) layout: vk::PipelineLayout,
    pub(super) set_layouts: Vec<vk::DescriptorSetLayout>,
    /// Empty until it is bound to a scene.
    pub(super) sets: Vec<vk::DescriptorSet>,
}

/// The format of each colour target, by location.
pub fn targets(shared: &Interface) -> Outcome<BTreeMap<u32, Format>> {
    let locations = if shared.stage == Stage::Fragment {
        slots::locations(&shared.outputs)
    } else {
        [(0, (Number::F32, 4))].into()
    };
    // Formats with three channels cannot be drawn to.
    locations
        .into_iter()
        .map(|(location, (number, lanes))| Ok((location, Format::plain(number, if lanes == 3 { 4 } else { lanes })?)))
        .collect()
}

/// Its attachments are the colour targets and then depth. The first is cleared if `clears`.
pub fn render_pass(gpu: &Gpu, shared: &Interface, clears: bool) -> Outcome<vk::RenderPass> {
    let (targets, layout) = (targets(shared)?, vk::ImageLayout::GENERAL);
    let load = if clears { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::DONT_CARE };
    let attachment = |format: &Format| {
        let plain = vk::AttachmentDescription::default().format(format.vulkan).samples(vk::SampleCountFlags::TYPE_1);
        plain.load_op(load).initial_layout(layout).final_layout(layout)
    };
    let attachments: Vec<_> = targets.values().chain([&Format::DEPTH]).map(attachment).collect();
    let reference = |index: Option<usize>| vk::AttachmentReference {
        attachment: index.map_or(vk::ATTACHMENT_UNUSED, |index| index as u32),
        layout,
    };
    let count = targets.keys().last().map_or(0, |last| last + 1);
    if count > gpu.limits.max_color_attachments {
        return Err(format!("the device has only {} colour targets", gpu.limits.max_color_attachments));
    }
    let colours: Vec<_> =
        (0..count).map(|location| reference(targets.keys().position(|&own| own == location))).collect();
    let depth = reference(Some(targets.len()));
    let subpasses = [vk::SubpassDescription::default().color_attachments(&colours).depth_stencil_attachment(&depth)];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
    unsafe { gpu.device.create_render_pass(&info, None) }.to("make a render pass")
}

fn check_limits(gpu: &Gpu, own: &Interface, shared: &Interface) -> Outcome<()> {
    let sets = own.bindings.keys().last().map_or(0, |&(set, _)| set.saturating_add(1));
    Err(match gpu.enabled.lacking.iter().find(|&&capability| own.capabilities.contains(&(capability as u32))) {
        Some(capability) => format!("the device lacks the capability {capability:?}"),
        _ if own.version > gpu.enabled.spirv => format!("the device lacks SPIR-V 1.{}", own.version >> 8 & 0xff),
        _ if sets > gpu.limits.max_bound_descriptor_sets => format!("the device has fewer than {sets} descriptor sets"),
        _ if shared.push_constants.len() > gpu.limits.max_push_constants_size as usize => {
            format!("the device has only {} bytes of push constants", gpu.limits.max_push_constants_size)
        }
        _ if own.workgroup > gpu.limits.max_compute_work_group_invocations.into() => {
            format!("the device has no workgroups of {} invocations", own.workgroup)
        }
        _ => return Ok(()),
    })
}

fn shader_stage<'a>(
    gpu: &Gpu,
    stage: Stage,
    words: &[u32],
    name: &'a CStr,
) -> Outcome<vk::PipelineShaderStageCreateInfo<'a>> {
    let module = unsafe { gpu.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None) }
        .to("read the shader")?;
    Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage_flags(stage)).module(module).name(name))
}

impl Program {
    /// `shared` has the inputs, outputs and push constants of all the shaders that are compared.
    pub fn new(gpu: &Gpu, words: &[u32], own: &Interface, shared: &Interface) -> Outcome<Program> {
        check_limits(gpu, own, shared)?;
        let stages = stage_flags(own.stage);
        let set_layout = |set: u32| {
            let bindings = own.bindings.range((set, 0)..=(set, u32::MAX)).map(|(&(_, number), binding)| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(number)
                    .descriptor_type(binding.ty)
                    .descriptor_count(binding.count)
                    .stage_flags(stages)
            });
            let bindings: Vec<_> = bindings.collect();
            unsafe {
                gpu.device.create_descriptor_set_layout(
                    &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                    None,
                )
            }
            .to("lay out the descriptors")
        };
        let set_layouts = (0..own.bindings.keys().last().map_or(0, |&(set, _)| set + 1))
            .map(set_layout)
            .collect::<Outcome<Vec<_>>>()?;
        let size = shared.push_constants.len() as u32;
        let ranges =
            Vec::from_iter((size > 0).then_some(vk::PushConstantRange { stage_flags: stages, offset: 0, size }));
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts).push_constant_ranges(&ranges);
        let layout = unsafe { gpu.device.create_pipeline_layout(&info, None) }.to("lay out the pipeline")?;
        let name = CString::new(own.name.as_str()).map_err(|error| error.to_string())?;
        let subject = shader_stage(gpu, own.stage, words, &name)?;
        let flags = if gpu.purpose == Purpose::Compile {
            vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
        } else {
            vk::PipelineCreateFlags::empty()
        };
        let pipeline = if own.stage == Stage::Compute {
            let info = vk::ComputePipelineCreateInfo::default().flags(flags).stage(subject).layout(layout);
            unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
                .map_err(|(_, result)| result)
                .to("compile the shader")?[0]
        } else {
            graphics_pipeline(gpu, subject, layout, flags, shared)?
        };
        Ok(Program { stage: own.stage, pipeline, layout, set_layouts, sets: Vec::new() })
    }

    /// The machine programs of the shader's own stage.
    pub fn executables(&self, gpu: &Gpu) -> Outcome<Vec<Executable>> {
        let extension = ash::khr::pipeline_executable_properties::Device::new(&gpu.instance, &gpu.device);
        let all = unsafe {
            extension.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(self.pipeline))
        };
        let all = all.to("list its machine programs")?;
        let executable = |(index, properties): (u32, &vk::PipelineExecutablePropertiesKHR)| {
            let info = vk::PipelineExecutableInfoKHR::default().pipeline(self.pipeline).executable_index(index);
            let statistics =
                unsafe { extension.get_pipeline_executable_statistics(&info) }.to("give its statistics")?;
            Ok(Executable {
                lanes: properties.subgroup_size,
                statistics: statistics.iter().map(|it| (text(it.name_as_c_str()), value(it))).collect(),
            })
        };
        (0..)
            .zip(&all)
            .filter(|(_, properties)| properties.stages.contains(stage_flags(self.stage)))
            .map(executable)
            .collect()
    }
}

fn value(statistic: &vk::PipelineExecutableStatisticKHR) -> f64 {
    use vk::PipelineExecutableStatisticFormatKHR as Kind;
    // The format says which field of the union is set.
    unsafe {
        match statistic.format {
            Kind::BOOL32 => statistic.value.b32.into(),
            Kind::INT64 => statistic.value.i64 as f64,
            Kind::UINT64 => statistic.value.u64 as f64,
            _ => statistic.value.f64,
        }
    }
}

fn graphics_pipeline(
    gpu: &Gpu,
    subject: vk::PipelineShaderStageCreateInfo,
    layout: vk::PipelineLayout,
    mut flags: vk::PipelineCreateFlags,
    shared: &Interface,
) -> Outcome<vk::Pipeline> {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    let (is_vertex, mut stages) = (shared.stage == Stage::Vertex, vec![subject]);
    // Where it can be, the shader is compiled alone: linking would move arithmetic into its partner.
    match (gpu.enabled.libraries, is_vertex) {
        (true, _) => flags |= vk::PipelineCreateFlags::LIBRARY_KHR,
        (false, true) => {
            stages.push(shader_stage(gpu, Stage::Fragment, &partner::fragment_shader(&shared.outputs)?, c"main")?)
        }
        (false, false) => {
            stages.push(shader_stage(gpu, Stage::Vertex, &partner::vertex_shader(&shared.inputs)?, c"main")?)
        }
    }
    let parts = if is_vertex {
        Parts::VERTEX_INPUT_INTERFACE | Parts::PRE_RASTERIZATION_SHADERS
    } else {
        Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE
    };
    let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts);
    let (mut attributes, mut stride) = (Vec::new(), 0);
    for (location, (number, lanes)) in slots::locations(&shared.inputs).into_iter().filter(|_| is_vertex) {
        attributes.push(vk::VertexInputAttributeDescription {
            location,
            binding: 0,
            format: Format::plain(number, lanes)?.vulkan,
            offset: stride,
        });
        stride += 4 * number.bytes() as u32;
    }
    let buffers = Vec::from_iter((stride > 0).then(|| vk::VertexInputBindingDescription::default().stride(stride)));
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers)
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    let mask = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let masks = vec![mask; targets(shared)?.keys().last().map_or(0, |&last| last as usize + 1)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&masks);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .flags(flags)
        .stages(&stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .dynamic_state(&dynamic)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .layout(layout)
        .render_pass(render_pass(gpu, shared, false)?);
    let info = if gpu.enabled.libraries { info.push_next(&mut library) } else { info };
    Ok(unsafe { gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
        .map_err(|(_, result)| result)
        .to("compile the shader")?[0])
}
