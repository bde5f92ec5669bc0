//! Runs one workgroup on given buffers, for holding the interpreter against known results and real drivers.

use super::{
    Address, Arena, Cause, Crew, InputGroup, Inputs, Place, Places, Port, Program, Root, Settings, Taint, World, run,
};
use crate::ir::{Module, Scalar};

/// A uniform or storage buffer in descriptor set 0.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub binding: u32,
    pub words: Vec<u32>,
}

struct Given<'a> {
    buffers: &'a [Buffer],
    specialization: &'a [(u32, u64)],
    sizes: Vec<(u16, u64)>,
}

impl Inputs for Given<'_> {
    fn value(&self, place: Place, _: InputGroup, address: Address, _: Scalar) -> u64 {
        match place {
            Place::Resource(Port::Binding { binding, .. }) => {
                let buffer = self.buffers.iter().find(|buffer| buffer.binding == binding);
                let word = |at: u64| buffer.and_then(|buffer| buffer.words.get(at as usize / 4)).copied().unwrap_or(0);
                let byte = |at: u64| u64::from(word(at) >> (at % 4 * 8) & 0xff);
                (0..8).fold(0, |bits, index| bits | byte(address.offset() + index) << (8 * index))
            }
            Place::Size(of) => self.sizes.iter().find(|&&(region, _)| region == of).map_or(0, |&(_, bytes)| bytes),
            _ => 0,
        }
    }

    fn specialization(&self, id: u32, _: InputGroup, _: Scalar, _: u64) -> Option<u64> {
        self.specialization.iter().find(|&&(given, _)| given == id).map(|&(_, bits)| bits)
    }

    fn seed(&self) -> u64 {
        0
    }
}

/// Runs workgroup 0 of the first entry point, with IEEE 754 floats, and returns the words of each buffer afterwards.
/// A word is `None` if it is undefined or a driver may choose it. `specialization` gives ids their values.
pub fn dispatch(
    module: &Module,
    buffers: &[Buffer],
    specialization: &[(u32, u64)],
) -> Result<Vec<Vec<Option<u32>>>, Cause> {
    let mut places = Places::default();
    let mut given = Given { buffers, specialization, sizes: Vec::new() };
    for buffer in buffers {
        let region = places.region(Place::Resource(Port::Binding { set: 0, binding: buffer.binding }));
        given.sizes.push((region.map_err(|fault| fault.cause)?, 4 * buffer.words.len() as u64));
    }
    let mut world = World::new(&mut places, &given);
    let program = Program::new(Root::all(module)[0], &mut world).map_err(|fault| fault.cause)?;
    let settings = Settings {
        crew: Crew::Workgroup,
        workgroups: 1,
        max_steps: 1 << 24,
        probes: false,
        freedoms: false,
        reference: true,
        cautious: false,
        noise: None,
    };
    let mut outcome = run(&program, &mut world, settings, &mut Arena::default());
    if let Some(fault) = outcome.fault {
        return Err(fault.cause);
    }
    if given.sizes.iter().any(|&(region, bytes)| outcome.memory.extent(region).accessed > bytes) {
        return Err(Cause::Undefined("an access past the end of a buffer"));
    }
    let mut word = |region, offset| {
        let cell = outcome.memory.result(&mut world, Address::new(region, offset), Scalar::I32);
        (!outcome.loose && !cell.taint.intersects(Taint::SPOILT)).then_some(cell.bits as u32)
    };
    Ok(given.sizes.iter().map(|&(region, bytes)| (0..bytes).step_by(4).map(|at| word(region, at)).collect()).collect())
}
