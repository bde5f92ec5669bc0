//! What a module's version, capabilities and execution modes allow its arithmetic.

use super::{Freedoms, Kind, Module, Operand, Scalar, spv};

/// A function may be shared between entry points, so the strictest of them decides for the whole module.
#[derive(Clone, Debug)]
pub struct Modes {
    version: u32,
    /// For floats of 16, 32 and 64 bits.
    freedoms: [Freedoms; 3],
    opaque: Vec<Scalar>,
    gathers_take_derivatives: bool,
    has_packed_dots: bool,
    waived: Freedoms,
    /// While HLSL is legalized, block parameters may hold resources.
    pub is_legalizing: bool,
}

impl Modes {
    pub fn new(module: &Module) -> Modes {
        use spv::{Capability, ExecutionMode};
        let mut modes = Modes {
            version: module.version,
            freedoms: [Freedoms::all(); 3],
            opaque: Vec::new(),
            gathers_take_derivatives: module.has_capability(Capability::ImageGatherBiasLodAMD),
            has_packed_dots: [Capability::DotProduct, Capability::DotProductInput4x8BitPacked]
                .into_iter()
                .all(|capability| module.has_capability(capability)),
            waived: Freedoms::empty(),
            is_legalizing: false,
        };
        if module.has_capability(Capability::FloatControls2) {
            let insts = module.functions.values().flat_map(|function| function.insts.values());
            modes.waived = insts.filter_map(|data| Some(Freedoms::FINITE - data.flags.fast_math?)).collect();
        }
        for (capability, scalar) in [
            (Capability::Int8, Scalar::int(8)),
            (Capability::Int16, Scalar::int(16)),
            (Capability::Int64, Scalar::int(64)),
            (Capability::Float16, Scalar::float(16)),
            (Capability::Float64, Scalar::float(64)),
        ] {
            if !module.has_capability(capability) {
                modes.opaque.push(scalar);
            }
        }
        for entry in module.entry_points.iter().chain(&module.former_entry_points) {
            let widths =
                |mode| entry.modes(mode).filter_map(|raw| raw.literal(1)).map(|bits| Scalar::float(bits as u8));
            modes.opaque.extend(widths(ExecutionMode::DenormFlushToZero).chain(widths(ExecutionMode::RoundingModeRTZ)));
            for scalar in widths(ExecutionMode::SignedZeroInfNanPreserve) {
                modes.freedoms[slot(scalar)] -= Freedoms::FINITE;
            }
            // Once any type has a default, a type without one has no freedoms.
            let mut declared = None;
            for raw in entry.modes(ExecutionMode::FPFastMathDefault) {
                let declared = declared.get_or_insert([Freedoms::empty(); 3]);
                if let &[_, Operand::Type(ty), Operand::Global(mask)] = raw.operands.as_slice()
                    && let (Some(shape), Some(mask)) = (module.decls.shape(ty), module.decls.scalar_bits(mask.into()))
                {
                    declared[slot(shape.scalar)] = Freedoms::from_fast_math(mask as u32);
                }
            }
            for (freedoms, declared) in modes.freedoms.iter_mut().zip(declared.into_iter().flatten()) {
                *freedoms &= declared;
            }
        }
        modes
    }

    /// The modes of a module that is being legalized.
    pub fn legalizing(module: &Module) -> Modes {
        Modes { is_legalizing: true, ..Modes::new(module) }
    }

    /// The freedoms of an undecorated operation on this type. Only floats are ever denied any.
    pub fn freedoms(&self, scalar: Scalar) -> Freedoms {
        if scalar.kind == Kind::Float { self.freedoms[slot(scalar)] } else { Freedoms::all() }
    }

    /// Whether operations on this type may be folded, rewritten and created.
    ///
    /// They may not if the module can only store the type, with neither constants, block parameters nor arithmetic
    /// for it; nor for floats that must flush denormals or round toward zero, which `eval` does not do.
    pub fn computes(&self, scalar: Scalar) -> bool {
        !self.opaque.contains(&scalar)
    }

    /// The assumptions about special values that the `FPFastMathMode` of some instruction leaves out.
    pub fn waived(&self) -> Freedoms {
        self.waived
    }

    /// Whether a gather may choose its level of detail as an implicit-LOD sample does.
    pub fn gathers_take_derivatives(&self) -> bool {
        self.gathers_take_derivatives
    }

    /// Whether there are dot products of bytes that are packed into words.
    pub fn has_packed_dots(&self) -> bool {
        self.has_packed_dots
    }

    /// Whether there is `OpCopyLogical`. From the same version on, local variables should have no explicit layout.
    pub fn has_logical_copies(&self) -> bool {
        self.version >= 0x0001_0400
    }
}

fn slot(scalar: Scalar) -> usize {
    match scalar.bits {
        16 => 0,
        64 => 2,
        _ => 1,
    }
}
