//! Variables and buffers, and the pointers that lead into them.

use super::{Builder, Type, Value, check_name, misuse};
use crate::ir::spv::{self, Decoration, StorageClass};
use crate::ir::{self, GlobalKind, InstData, Op, Operand, Raw, TypeKind};
use crate::support::error::Error;

/// The first version of SPIR-V that has the `StorageBuffer` class.
const HAS_STORAGE_BUFFERS: u32 = 0x0001_0300;
/// One of SPIR-V's limits.
const MAX_INDICES: usize = 255;

/// Memory.
///
/// Declaring a variable or a buffer gives a pointer to it. A variable's contents are undefined until they are stored.
/// A pointer cannot be passed out of an arm or around a loop: pass the index instead.
///
/// ```
/// use eggshade::build::{Builder, Type};
///
/// // buffer { uint count; float samples[]; }
/// let mut b = Builder::new("last");
/// let samples = b.runtime_array(Type::F32)?;
/// let buffer = b.buffer(0, 0, &[Type::U32, samples])?;
/// let (count, samples) = (b.member(buffer, 0)?, b.member(buffer, 1)?);
/// let index = b.load(count)?;
/// let pointer = b.access(samples, &[index])?;
/// let sample = b.load(pointer)?;
/// b.finish(sample)?;
/// # Ok::<(), eggshade::Error>(())
/// ```
impl Builder {
    /// A variable of the current function, which may be used anywhere in it. The optimizer turns it into SSA values
    /// where it can.
    pub fn local(&mut self, ty: Type) -> Result<Value, Error> {
        let pointee = self.sized(ty)?;
        let ty = self.module.decls.pointer_type(StorageClass::Function, pointee);
        let var = self.function_mut().insts.push(InstData::new(Op::Var, ty, []));
        self.body.locals.push(var);
        Ok(self.wrap(var.into()))
    }

    /// A global variable of which each invocation has its own. It keeps its value from call to call.
    pub fn private(&mut self, ty: Type) -> Result<Value, Error> {
        let ty = self.sized(ty)?;
        self.global(StorageClass::Private, ty)
    }

    /// A global variable that the invocations of a workgroup share. For a barrier, use an effectful
    /// [opaque operation](Self::opaque).
    pub fn shared(&mut self, ty: Type) -> Result<Value, Error> {
        let ty = self.sized(ty)?;
        self.global(StorageClass::Workgroup, ty)
    }

    /// A storage buffer: a struct of these members, in std430 layout. The last may be a
    /// [runtime array](Self::runtime_array). Any two storage buffers may overlap.
    pub fn buffer(&mut self, set: u32, binding: u32, members: &[Type]) -> Result<Value, Error> {
        let block = self.block(members, StorageClass::StorageBuffer)?;
        let buffer = self.resource(set, binding, StorageClass::StorageBuffer, block)?;
        self.module.version = HAS_STORAGE_BUFFERS;
        Ok(buffer)
    }

    /// A buffer that nothing writes while the function runs: a struct of these members, in std430 layout.
    pub fn uniform_buffer(&mut self, set: u32, binding: u32, members: &[Type]) -> Result<Value, Error> {
        let block = self.block(members, StorageClass::Uniform)?;
        self.resource(set, binding, StorageClass::Uniform, block)
    }

    /// A pointer to a part of what `pointer` points to. Each index is an integer that goes one level down, and one
    /// into a struct must be a constant. An index that is out of range at run time is undefined behaviour.
    pub fn access(&mut self, pointer: Value, indices: &[Value]) -> Result<Value, Error> {
        let (base, class, mut reached) = self.pointee(pointer)?;
        if indices.len() > MAX_INDICES {
            return Err(misuse(format!("there are more than {MAX_INDICES} indices")));
        }
        let mut args = ir::Args::from_slice(&[base]);
        for &index in indices {
            let (ty, mut index) = (self.type_of(index)?, self.operand(index)?);
            if !ty.is_int() || ty.rows() != 1 {
                return Err(misuse(format!("an index must be an integer, not {ty}")));
            }
            let (whole, known) = (reached, self.module.decls.scalar_bits(index));
            reached = self.part_type(whole, known.unwrap_or(0))?;
            if let TypeKind::Struct { .. } = self.module.decls.type_kind(whole) {
                let member = known.ok_or_else(|| misuse("an index into a struct or buffer must be a constant"))?;
                index = self.module.decls.u32_constant(member as u32).into();
            }
            args.push(index);
        }
        let ty = self.module.decls.pointer_type(class, reached);
        Ok(if indices.is_empty() { pointer } else { self.append(InstData::new(Op::Access, ty, args)) })
    }

    /// [`Self::access`] with one constant index, as for a member of a struct or buffer.
    pub fn member(&mut self, pointer: Value, index: u32) -> Result<Value, Error> {
        let index = self.constant(index)?;
        self.access(pointer, &[index])
    }

    /// Reads a number, an array or a struct. A buffer is read member by member.
    pub fn load(&mut self, pointer: Value) -> Result<Value, Error> {
        let (pointer, _, ty) = self.loadable(pointer)?;
        Ok(self.append(InstData::new(Op::Load, ty, [pointer])))
    }

    /// Writes a value of exactly the type that `pointer` points to.
    pub fn store(&mut self, pointer: Value, value: Value) -> Result<(), Error> {
        let ((pointer, class, ty), value) = (self.loadable(pointer)?, self.operand(value)?);
        if class == StorageClass::Uniform {
            return Err(misuse("a uniform buffer cannot be written"));
        }
        self.expect_types(&[self.inner_type(value)], &[ty])?;
        self.append(InstData::new(Op::Store, self.module.decls.void(), [pointer, value]));
        Ok(())
    }

    /// The length of the runtime array that ends `buffer`, as a `u32`.
    pub fn array_length(&mut self, buffer: Value) -> Result<Value, Error> {
        let (buffer, _, block) = self.pointee(buffer)?;
        let decls = &self.module.decls;
        let last = decls.part_count(block).map(|count| count - 1);
        let is_open = |ty| matches!(decls.type_kind(ty), TypeKind::Array { length: None, .. });
        let last = last.filter(|&last| decls.part_type(block, last).is_some_and(is_open));
        let last = last.ok_or_else(|| misuse("`array_length` takes a buffer that ends in a runtime array"))?;
        self.spirv(spv::Op::ArrayLength, Some(Type::U32), &[buffer], Some(last as u32), &[])
    }

    /// Names a parameter, a variable, a buffer or an image, for the text IR and the [view](crate::view).
    pub fn set_name(&mut self, value: Value, name: &str) -> Result<(), Error> {
        check_name(name)?;
        let (value, function) = (self.own(value)?, &mut self.module.functions[self.body.func]);
        let decls = &mut self.module.decls;
        let notes = match value.kind() {
            ir::ValueKind::Inst(inst) if function.insts[inst].op == Op::Var || function.params().contains(&inst) => {
                function.inst_notes.entry(inst).or_default()
            }
            ir::ValueKind::Global(global) if matches!(decls.global_kind(global), GlobalKind::Variable { .. }) => {
                decls.global_notes_mut(global)
            }
            _ => return Err(misuse("only a parameter, a variable, a buffer or an image can have a name")),
        };
        notes.name = Some(name.into());
        Ok(())
    }
}

impl Builder {
    fn global(&mut self, class: StorageClass, pointee: ir::Type) -> Result<Value, Error> {
        self.refuse_in_pass("add global variables")?;
        let ty = self.module.decls.pointer_type(class, pointee);
        let global = self.module.decls.declare_global(ty, GlobalKind::Variable { initializer: None });
        Ok(self.wrap(global.into()))
    }

    pub(super) fn resource(
        &mut self,
        set: u32,
        binding: u32,
        class: StorageClass,
        pointee: ir::Type,
    ) -> Result<Value, Error> {
        if self.bindings.contains(&(set, binding)) {
            return Err(misuse(format!("binding {binding} of set {set} is taken")));
        }
        let variable = self.global(class, pointee)?;
        self.bindings.insert((set, binding));
        let decorations = [(Decoration::DescriptorSet, set), (Decoration::Binding, binding)];
        if let Some(global) = variable.inner.global() {
            self.module.decls.global_notes_mut(global).decorations =
                decorations.map(|(kind, number)| ir::Decoration::new(None, kind, &[number])).into();
        }
        Ok(variable)
    }

    /// A pointer operand, its storage class, and the type that it points to.
    fn pointee(&self, pointer: Value) -> Result<(ir::Value, StorageClass, ir::Type), Error> {
        let inner = self.operand(pointer)?;
        match self.module.decls.pointer(self.inner_type(inner)) {
            Some((StorageClass::UniformConstant, _)) => Err(misuse("an image is used only through the image methods")),
            Some((class, pointee)) => Ok((inner, class, pointee)),
            None => Err(misuse(format!("expected a pointer, found {}", self.type_of(pointer)?))),
        }
    }

    fn loadable(&self, pointer: Value) -> Result<(ir::Value, StorageClass, ir::Type), Error> {
        let (pointer, class, ty) = self.pointee(pointer)?;
        let refusal = |_| misuse("a whole buffer or runtime array cannot be loaded or stored: use `access` first");
        self.layout(ty).map(|_| (pointer, class, ty)).map_err(refusal)
    }

    /// Appends an instruction that has no op. Its operands are `before`, `literal` and `after`.
    pub(super) fn spirv(
        &mut self,
        opcode: spv::Op,
        result: Option<Type>,
        before: &[ir::Value],
        literal: Option<u32>,
        after: &[ir::Value],
    ) -> Result<Value, Error> {
        let void = self.module.decls.void();
        let ty = result.map_or(Ok(void), |ty| self.declare(ty))?;
        let values = |values: &[ir::Value]| std::iter::repeat_n(Operand::Arg, values.len());
        let operands = values(before).chain(literal.map(Operand::Literal)).chain(values(after));
        let template = self.module.decls.intern_template(Raw::new(opcode, operands));
        Ok(self.append(InstData::new(Op::Raw, ty, before.iter().chain(after).copied()).with_imm(template.as_u32())))
    }
}
