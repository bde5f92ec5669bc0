//! The resources that the compared shaders share, and the commands that run a shader on them.

use super::program::{self, Program};
use super::resources::{Image, Staging};
use super::{Call, Gpu, Outcome, stage_flags};
use crate::device::contents;
use crate::device::formats::Format;
use crate::device::interface::{self, Binding, Interface, Place, Stage};
use crate::device::slots;
use crate::device::timing::{Load, MAX_SIDE, VERTICES};
use ash::vk::{self, BufferUsageFlags as BufferUsage, DescriptorType, ImageUsageFlags as ImageUsage};
use std::collections::BTreeMap;

/// The width of every texture.
const TEXTURE_SIDE: u32 = 64;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// What a binding's descriptors refer to. The parts that it lacks are null.
#[derive(Default)]
struct Resource {
    buffer: vk::Buffer,
    texels: vk::BufferView,
    image: Option<Image>,
    sampler: vk::Sampler,
    /// What it starts with. A multisampled image cannot be copied to, and is grey.
    contents: Option<Staging>,
    is_writable: bool,
}

struct Canvas {
    /// The pass that keeps nothing, and the one that clears.
    passes: [vk::RenderPass; 2],
    framebuffer: vk::Framebuffer,
    /// The colour targets and then depth.
    targets: Vec<(Format, Image)>,
}

pub struct Scene<'a> {
    gpu: &'a Gpu,
    shared: &'a Interface,
    resources: BTreeMap<Place, Resource>,
    vertices: Resource,
    canvas: Option<Canvas>,
}

impl Resource {
    fn buffer(gpu: &Gpu, bytes: &[u8], usage: BufferUsage) -> Outcome<Resource> {
        Ok(Resource {
            buffer: gpu.buffer(bytes.len(), usage)?,
            contents: Some(Staging::new(gpu, bytes)?),
            ..Resource::default()
        })
    }

    fn new(gpu: &Gpu, place: Place, binding: &Binding, filter: vk::Filter) -> Outcome<Resource> {
        let is_writable = matches!(
            binding.ty,
            DescriptorType::STORAGE_BUFFER | DescriptorType::STORAGE_IMAGE | DescriptorType::STORAGE_TEXEL_BUFFER
        );
        let texels = |format, rows: u32| contents::texels(format, TEXTURE_SIDE as usize, rows as usize, place);
        let mut resource = match binding.image {
            None if binding.bytes.is_empty() => Resource::default(),
            None if !is_writable && binding.bytes.len() > gpu.limits.max_uniform_buffer_range as usize => {
                return Err(format!("the device has no uniform buffers of {} bytes", binding.bytes.len()));
            }
            None => Resource::buffer(gpu, &binding.bytes, BufferUsage::UNIFORM_BUFFER | BufferUsage::STORAGE_BUFFER)?,
            Some(interface::Image { view: None, format, .. }) => {
                let usage =
                    if is_writable { BufferUsage::STORAGE_TEXEL_BUFFER } else { BufferUsage::UNIFORM_TEXEL_BUFFER };
                let resource = Resource::buffer(gpu, &texels(format, TEXTURE_SIDE), usage)?;
                let info = vk::BufferViewCreateInfo::default()
                    .buffer(resource.buffer)
                    .format(format.vulkan)
                    .range(vk::WHOLE_SIZE);
                Resource {
                    texels: unsafe { gpu.device.create_buffer_view(&info, None) }.to("make a texel buffer")?,
                    ..resource
                }
            }
            Some(kind) => {
                let image =
                    gpu.image(kind, TEXTURE_SIDE, if is_writable { ImageUsage::STORAGE } else { ImageUsage::SAMPLED })?;
                let rows = image.copy.image_extent.height * image.copy.image_extent.depth * image.range.layer_count;
                let contents =
                    (!kind.is_multisampled).then(|| Staging::new(gpu, &texels(kind.format, rows))).transpose()?;
                Resource { image: Some(image), contents, ..Resource::default() }
            }
        };
        if matches!(binding.ty, DescriptorType::SAMPLER | DescriptorType::COMBINED_IMAGE_SAMPLER) {
            let filter = if binding.compares { vk::Filter::NEAREST } else { filter };
            let info = vk::SamplerCreateInfo::default()
                .mag_filter(filter)
                .min_filter(filter)
                .compare_enable(binding.compares)
                .compare_op(vk::CompareOp::LESS);
            resource.sampler = unsafe { gpu.device.create_sampler(&info, None) }.to("make a sampler")?;
        }
        Ok(Resource { is_writable, ..resource })
    }

    fn fill(&self, gpu: &Gpu, commands: vk::CommandBuffer) {
        let (device, grey) = (&gpu.device, vk::ClearColorValue { float32: [0.5; 4] });
        match (&self.contents, &self.image) {
            (Some(from), Some(to)) => unsafe {
                device.cmd_copy_buffer_to_image(commands, from.buffer, to.handle, GENERAL, &[to.copy])
            },
            (Some(from), None) => unsafe {
                device.cmd_copy_buffer(
                    commands,
                    from.buffer,
                    self.buffer,
                    &[vk::BufferCopy::default().size(from.size as u64)],
                )
            },
            (None, Some(image)) => unsafe {
                device.cmd_clear_color_image(commands, image.handle, GENERAL, &grey, &[image.range])
            },
            (None, None) => {}
        }
    }
}

impl Canvas {
    fn new(gpu: &Gpu, shared: &Interface) -> Outcome<Canvas> {
        let side = if shared.stage == Stage::Fragment { MAX_SIDE } else { 1 };
        let target = |format: Format| {
            let usage =
                if format.is_depth() { ImageUsage::DEPTH_STENCIL_ATTACHMENT } else { ImageUsage::COLOR_ATTACHMENT };
            Ok((
                format,
                gpu.image(
                    interface::Image { format, view: Some(vk::ImageViewType::TYPE_2D), is_multisampled: false },
                    side,
                    usage,
                )?,
            ))
        };
        let targets =
            program::targets(shared)?.into_values().chain([Format::DEPTH]).map(target).collect::<Outcome<Vec<_>>>()?;
        let passes = [program::render_pass(gpu, shared, false)?, program::render_pass(gpu, shared, true)?];
        let views: Vec<_> = targets.iter().map(|(_, image)| image.view).collect();
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(passes[0])
            .attachments(&views)
            .width(side)
            .height(side)
            .layers(1);
        Ok(Canvas {
            passes,
            framebuffer: unsafe { gpu.device.create_framebuffer(&info, None) }.to("make a framebuffer")?,
            targets,
        })
    }
}

impl<'a> Scene<'a> {
    pub fn new(gpu: &'a Gpu, shared: &'a Interface) -> Outcome<Scene<'a>> {
        if !gpu.executes()? {
            return Err("the device compiles shaders, but does not run them".into());
        }
        // Any sampler may meet any texture, and integers cannot be filtered.
        let is_filterable = |it: &Binding| {
            it.ty == DescriptorType::STORAGE_IMAGE
                || it.image.is_none_or(|image| image.view.is_none() || image.format.is_normalized)
        };
        let filter = if shared.bindings.values().all(is_filterable) { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let resources = shared
            .bindings
            .iter()
            .map(|(&place, binding)| Ok((place, Resource::new(gpu, place, binding, filter)?)))
            .collect::<Outcome<_>>()?;
        let attributes: Vec<_> = slots::locations(&shared.inputs).into_values().map(|(number, _)| number).collect();
        let vertices = match shared.stage {
            Stage::Vertex if !attributes.is_empty() => {
                Resource::buffer(gpu, &contents::vertices(&attributes, VERTICES as usize), BufferUsage::VERTEX_BUFFER)?
            }
            _ => Resource::default(),
        };
        let canvas = (shared.stage != Stage::Compute).then(|| Canvas::new(gpu, shared)).transpose()?;
        let scene = Scene { gpu, shared, resources, vertices, canvas };
        gpu.submit(|commands| {
            scene.resources.values().chain([&scene.vertices]).for_each(|resource| resource.fill(gpu, commands))
        })?;
        Ok(scene)
    }

    /// Gives a program its descriptors. All those of an array refer to one resource.
    pub fn bind(&self, mut program: Program, own: &Interface) -> Outcome<Program> {
        let device = &self.gpu.device;
        if own.bindings.is_empty() {
            return Ok(program);
        }
        let sizes: Vec<_> =
            own.bindings.values().map(|it| vk::DescriptorPoolSize { ty: it.ty, descriptor_count: it.count }).collect();
        let info =
            vk::DescriptorPoolCreateInfo::default().max_sets(program.set_layouts.len() as u32).pool_sizes(&sizes);
        let pool = unsafe { device.create_descriptor_pool(&info, None) }.to("make descriptors")?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&program.set_layouts);
        program.sets = unsafe { device.allocate_descriptor_sets(&info) }.to("make descriptors")?;
        for (&(set, number), binding) in &own.bindings {
            let (resource, count) = (&self.resources[&(set, number)], binding.count as usize);
            let image_view = resource.image.as_ref().map_or(vk::ImageView::null(), |image| image.view);
            let images =
                vec![vk::DescriptorImageInfo { sampler: resource.sampler, image_view, image_layout: GENERAL }; count];
            let (buffers, texels) = (
                vec![vk::DescriptorBufferInfo { buffer: resource.buffer, offset: 0, range: vk::WHOLE_SIZE }; count],
                vec![resource.texels; count],
            );
            // Vulkan reads only the list that fits the type.
            let write = vk::WriteDescriptorSet::default()
                .dst_set(program.sets[set as usize])
                .dst_binding(number)
                .descriptor_type(binding.ty);
            unsafe {
                device.update_descriptor_sets(
                    &[write.image_info(&images).buffer_info(&buffers).texel_buffer_view(&texels)],
                    &[],
                )
            };
        }
        Ok(program)
    }

    /// Undoes what shaders have written, and fills the hoisted blocks.
    pub fn reset(&self, evaluators: &[Program]) -> Outcome<()> {
        let record = |commands| {
            self.resources
                .values()
                .filter(|resource| resource.is_writable)
                .for_each(|resource| resource.fill(self.gpu, commands));
            evaluators
                .iter()
                .for_each(|evaluator| self.record(commands, evaluator, Load { side: 1, repeats: 1 }, false));
        };
        self.gpu.submit(record).map(drop)
    }

    /// In seconds.
    pub fn time(&self, program: &Program, load: Load) -> Outcome<f64> {
        self.gpu.submit(|commands| self.record(commands, program, load, false))
    }

    /// The texels of a fragment shader's first colour target, or else of its depth.
    pub fn draw(&self, program: &Program, side: u32) -> Outcome<(Format, Vec<u8>)> {
        let (format, image) =
            self.canvas.as_ref().map(|canvas| &canvas.targets[0]).ok_or("only a fragment shader draws a picture")?;
        let texels = Staging::new(self.gpu, &vec![0; side.pow(2) as usize * format.bytes()])?;
        let copy = image.copy.image_extent(vk::Extent3D { width: side, height: side, depth: 1 });
        self.gpu.submit(|commands| {
            self.record(commands, program, Load { side, repeats: 1 }, true);
            self.gpu.barrier(commands, &[]);
            unsafe {
                self.gpu.device.cmd_copy_image_to_buffer(commands, image.handle, GENERAL, texels.buffer, &[copy])
            };
        })?;
        Ok((*format, texels.read()))
    }

    fn record(&self, commands: vk::CommandBuffer, program: &Program, Load { side, repeats }: Load, clears: bool) {
        let (device, canvas) = (&self.gpu.device, self.canvas.as_ref().filter(|_| program.stage != Stage::Compute));
        let point = if canvas.is_some() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        unsafe { device.cmd_bind_pipeline(commands, point, program.pipeline) };
        if !program.sets.is_empty() {
            unsafe { device.cmd_bind_descriptor_sets(commands, point, program.layout, 0, &program.sets, &[]) };
        }
        if !self.shared.push_constants.is_empty() {
            unsafe {
                device.cmd_push_constants(
                    commands,
                    program.layout,
                    stage_flags(program.stage),
                    0,
                    &self.shared.push_constants,
                )
            };
        }
        if self.vertices.contents.is_some() {
            unsafe { device.cmd_bind_vertex_buffers(commands, 0, &[self.vertices.buffer], &[0]) };
        }
        // A vertex shader draws to one pixel, so that its partner takes next to no time.
        let (width, vertices, instances) =
            if program.stage == Stage::Vertex { (1, VERTICES, side * side) } else { (side, 3, 1) };
        let area = vk::Rect2D::default().extent(vk::Extent2D { width, height: width });
        for _ in 0..repeats {
            self.gpu.barrier(commands, &[]);
            let Some(Canvas { passes, framebuffer, targets }) = canvas else {
                unsafe { device.cmd_dispatch(commands, side, side, 1) };
                continue;
            };
            let black = vec![vk::ClearValue::default(); targets.len()];
            let info = vk::RenderPassBeginInfo::default()
                .render_pass(passes[usize::from(clears)])
                .framebuffer(*framebuffer)
                .render_area(area);
            unsafe {
                device.cmd_begin_render_pass(commands, &info.clear_values(&black), vk::SubpassContents::INLINE);
                device.cmd_set_viewport(
                    commands,
                    0,
                    &[vk::Viewport::default().width(width as f32).height(width as f32).max_depth(1.0)],
                );
                device.cmd_set_scissor(commands, 0, &[area]);
                device.cmd_draw(commands, vertices, instances, 0, 0);
                device.cmd_end_render_pass(commands);
            }
        }
    }
}
