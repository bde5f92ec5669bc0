//! Every call to Vulkan, and so all of eggshade's `unsafe`.
//!
//! The calls are sound for three reasons. Each structure lives until the call that reads it returns. Nothing is ever
//! destroyed or unloaded, since a process does one job, so no handle dangles. And each submission is waited for, so the
//! host and the device never use memory at the same time.

mod features;
mod program;
mod resources;
mod scene;

pub use program::Program;
pub use scene::Scene;

use super::interface::Stage;
use super::{Description, Outcome};
use ash::vk;
use std::ffi::CStr;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// As an application would, so without bounds checks.
    Compile,
    /// With bounds checks, since generated inputs lead anywhere.
    Run,
}

pub struct Gpu {
    pub description: Description,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
    purpose: Purpose,
    limits: vk::PhysicalDeviceLimits,
    enabled: features::Enabled,
}

/// Turns the failure of a call into a message.
trait Call<T> {
    fn to(self, purpose: &str) -> Outcome<T>;
}

impl<T> Call<T> for Result<T, vk::Result> {
    fn to(self, purpose: &str) -> Outcome<T> {
        self.map_err(|result| format!("the driver failed to {purpose} ({result:?})"))
    }
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn stage_flags(stage: Stage) -> vk::ShaderStageFlags {
    [vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT, vk::ShaderStageFlags::COMPUTE][stage as usize]
}

fn choose(
    instance: &ash::Instance,
    number: Option<usize>,
) -> Outcome<(vk::PhysicalDevice, vk::PhysicalDeviceProperties)> {
    use vk::PhysicalDeviceType as Kind;
    let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    let devices: Vec<_> =
        devices.into_iter().map(|it| (it, unsafe { instance.get_physical_device_properties(it) })).collect();
    let rank = |kind| {
        [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU, Kind::VIRTUAL_GPU].iter().position(|&it| it == kind).unwrap_or(3)
    };
    let best = devices.iter().min_by_key(|(_, properties)| rank(properties.device_type)).ok_or(NO_DEVICE)?;
    number.map_or(Some(best), |number| devices.get(number)).copied().ok_or_else(|| {
        let list: String = devices
            .iter()
            .enumerate()
            .map(|(at, (_, it))| format!("\n  {at}  {}", text(it.device_name_as_c_str())))
            .collect();
        format!("there is no Vulkan device {}; these are the numbers for --device:{list}", number.unwrap_or(0))
    })
}

const NO_DEVICE: &str =
    "there is no Vulkan device: install your GPU's Vulkan driver, or Mesa's lavapipe to run on the CPU";

impl Gpu {
    pub fn open(number: Option<usize>, purpose: Purpose) -> Outcome<Gpu> {
        let entry = unsafe { ash::Entry::load() }
            .map_err(|error| format!("{NO_DEVICE} (the Vulkan loader is missing: {error})"))?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance =
            unsafe { entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None) };
        std::mem::forget(entry);
        let instance = instance.map_err(|result| format!("{NO_DEVICE} ({result:?})"))?;
        let (physical, properties) = choose(&instance, number)?;
        let name = text(properties.device_name_as_c_str());
        if properties.api_version < vk::API_VERSION_1_2 {
            return Err(format!("{name} lacks Vulkan 1.2: update its driver, or choose another with --device"));
        }
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        unsafe {
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut driver),
            )
        };
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let family = families
            .iter()
            .position(|family| family.queue_flags.contains(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE));
        let family = family.ok_or_else(|| format!("{name} cannot draw: choose another with --device"))? as u32;
        let (device, enabled) = features::create_device(&instance, physical, properties.api_version, family, purpose)?;
        let pool = unsafe {
            device.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)
        }
        .to("make a command pool")?;
        let name = format!("{name}, {} {}", text(driver.driver_name_as_c_str()), text(driver.driver_info_as_c_str()));
        let (description, queue) =
            (Description { name, has_statistics: enabled.statistics }, unsafe { device.get_device_queue(family, 0) });
        Ok(Gpu { description, instance, physical, device, queue, pool, purpose, limits: properties.limits, enabled })
    }

    /// Runs what `record` records, and returns the seconds from submitting it to its end.
    fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Outcome<f64> {
        let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
        let commands = unsafe { self.device.allocate_command_buffers(&info) }.to("make a command buffer")?;
        unsafe { self.device.begin_command_buffer(commands[0], &vk::CommandBufferBeginInfo::default()) }
            .to("record commands")?;
        record(commands[0]);
        self.barrier(commands[0], &[]);
        unsafe { self.device.end_command_buffer(commands[0]) }.to("record commands")?;
        let start = Instant::now();
        unsafe {
            self.device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )
        }
        .to("submit commands")?;
        unsafe { self.device.queue_wait_idle(self.queue) }.to("run the shader")?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Makes all that follows, on the host too, wait for all that came before.
    fn barrier(&self, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        let (before, after) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                before,
                after,
                vk::DependencyFlags::empty(),
                &[memory],
                &[],
                images,
            )
        };
    }
}
