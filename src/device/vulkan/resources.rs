//! Buffers and images. Every image stays in the general layout.

use super::{Call, Gpu, Outcome};
use crate::device::interface;
use ash::vk;

/// A buffer that the host can reach.
pub struct Staging {
    pub buffer: vk::Buffer,
    pub size: usize,
    bytes: *mut u8,
}

pub struct Image {
    pub handle: vk::Image,
    pub view: vk::ImageView,
    pub range: vk::ImageSubresourceRange,
    /// All of it, to or from the start of a buffer.
    pub copy: vk::BufferImageCopy,
}

impl Staging {
    pub fn new(gpu: &Gpu, contents: &[u8]) -> Outcome<Staging> {
        let memory = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let (buffer, memory) = gpu.buffer_in(contents.len(), vk::BufferUsageFlags::TRANSFER_SRC, memory)?;
        let bytes: *mut u8 = unsafe { gpu.device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) }
            .to("map memory")?
            .cast();
        // The mapping is at least as large as the buffer.
        unsafe { bytes.copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
        Ok(Staging { buffer, size: contents.len(), bytes })
    }

    pub fn read(&self) -> Vec<u8> {
        unsafe { std::slice::from_raw_parts(self.bytes, self.size) }.to_vec()
    }
}

impl Gpu {
    fn allocate(&self, needs: vk::MemoryRequirements, wanted: vk::MemoryPropertyFlags) -> Outcome<vk::DeviceMemory> {
        let kinds = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        let fits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 == 1
                && kinds.memory_types[index as usize].property_flags.contains(wanted)
        };
        let index = (0..kinds.memory_type_count).find(fits).ok_or("the device has no memory of the kind needed")?;
        unsafe {
            self.device.allocate_memory(
                &vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index),
                None,
            )
        }
        .to("allocate memory")
    }

    fn buffer_in(
        &self,
        size: usize,
        usage: vk::BufferUsageFlags,
        memory: vk::MemoryPropertyFlags,
    ) -> Outcome<(vk::Buffer, vk::DeviceMemory)> {
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage | vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = unsafe { self.device.create_buffer(&info, None) }.to("make a buffer")?;
        let memory = self.allocate(unsafe { self.device.get_buffer_memory_requirements(buffer) }, memory)?;
        unsafe { self.device.bind_buffer_memory(buffer, memory, 0) }.to("make a buffer").map(|()| (buffer, memory))
    }

    /// A buffer in the device's own memory.
    pub(super) fn buffer(&self, size: usize, usage: vk::BufferUsageFlags) -> Outcome<vk::Buffer> {
        self.buffer_in(size, usage, vk::MemoryPropertyFlags::DEVICE_LOCAL).map(|(buffer, _)| buffer)
    }

    /// A square image, or a line or a cube of that side.
    pub(super) fn image(&self, kind: interface::Image, side: u32, usage: vk::ImageUsageFlags) -> Outcome<Image> {
        use vk::{ImageType as Type, ImageViewType as View};
        let (view_type, format) = (kind.view.unwrap_or(View::TYPE_2D), kind.format.vulkan);
        let (ty, height, depth, layers) = match view_type {
            View::TYPE_1D => (Type::TYPE_1D, 1, 1, 1),
            View::TYPE_1D_ARRAY => (Type::TYPE_1D, 1, 1, 2),
            View::TYPE_2D_ARRAY => (Type::TYPE_2D, side, 1, 2),
            View::TYPE_3D => (Type::TYPE_3D, side, side / 8, 1),
            View::CUBE => (Type::TYPE_2D, side, 1, 6),
            View::CUBE_ARRAY => (Type::TYPE_2D, side, 1, 12),
            _ => (Type::TYPE_2D, side, 1, 1),
        };
        let flags = if layers >= 6 { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { vk::ImageCreateFlags::empty() };
        let samples = if kind.is_multisampled { vk::SampleCountFlags::TYPE_4 } else { vk::SampleCountFlags::TYPE_1 };
        let (usage, extent) = (
            usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST,
            vk::Extent3D { width: side, height, depth },
        );
        let support = unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                ty,
                vk::ImageTiling::OPTIMAL,
                usage,
                flags,
            )
        };
        if !support.is_ok_and(|support| support.sample_counts.contains(samples)) {
            return Err(format!("the device lacks the format {format:?} for one of the images"));
        }
        let info =
            vk::ImageCreateInfo::default().flags(flags).image_type(ty).format(format).extent(extent).usage(usage);
        let handle =
            unsafe { self.device.create_image(&info.mip_levels(1).array_layers(layers).samples(samples), None) }
                .to("make an image")?;
        let memory = self.allocate(
            unsafe { self.device.get_image_memory_requirements(handle) },
            vk::MemoryPropertyFlags::DEVICE_LOCAL,
        )?;
        unsafe { self.device.bind_image_memory(handle, memory, 0) }.to("make an image")?;
        let aspect = if kind.format.is_depth() { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        let range = vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(1).layer_count(layers);
        let info = vk::ImageViewCreateInfo::default()
            .image(handle)
            .view_type(view_type)
            .format(format)
            .subresource_range(range);
        let view = unsafe { self.device.create_image_view(&info, None) }.to("make an image")?;
        let change = vk::ImageMemoryBarrier::default()
            .image(handle)
            .subresource_range(range)
            .new_layout(vk::ImageLayout::GENERAL);
        self.submit(|commands| {
            self.barrier(
                commands,
                &[change.dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)],
            )
        })?;
        let all_layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(layers);
        Ok(Image {
            handle,
            view,
            range,
            copy: vk::BufferImageCopy::default().image_subresource(all_layers).image_extent(extent),
        })
    }

    /// Whether commands have any effect. A driver on a stub of the kernel's takes them, and does nothing.
    pub(super) fn executes(&self) -> Outcome<bool> {
        let word = Staging::new(self, &[0; 4])?;
        self.submit(|commands| unsafe { self.device.cmd_fill_buffer(commands, word.buffer, 0, 4, u32::MAX) })?;
        Ok(word.read() == [u8::MAX; 4])
    }
}
