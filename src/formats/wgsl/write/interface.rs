//! An entry point's attributes, parameters and result. SPIR-V has variables in their place, so an output is a local
//! variable that is returned, and so is an input that WGSL has to put together.

use super::names::Names;
use super::{Outcome, Writer, body};
use crate::ir::spv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, StorageClass};
use crate::ir::{EntryPoint, Global, Kind, Notes, Operand, Type, TypeKind};
use crate::passes::interface::unused::used_by;
use crate::support::hash::HashSet;

/// One input or output of WGSL's.
struct Varying {
    attributes: String,
    name: String,
    /// In WGSL, and in the module.
    declared: String,
    own: String,
    /// What leads to it from its variable.
    path: String,
}

/// A variable, or a part of one, on the way to its varyings.
#[derive(Clone)]
struct Part<'a> {
    variable: Global,
    ty: Type,
    name: String,
    path: String,
    /// The struct that it is a member of, and its index there.
    member: Option<(&'a Notes, u32)>,
    is_interpolated: bool,
    /// Whether it is one of the two sources of dual-source blending.
    is_blended: bool,
}

impl<'a> Writer<'a> {
    pub fn entry_point(&mut self, entry: &'a EntryPoint, name: &str) -> Outcome {
        let (decls, stage) = (self.decls, self.stage(entry)?);
        let used = used_by(self.module, entry.func);
        let mut bindings: Vec<_> = used.iter().filter_map(|&global| decls.global_notes(global).binding()).collect();
        bindings.sort_unstable();
        if let Some([(set, binding), _]) = bindings.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("it uses two variables at set {set}, binding {binding}"));
        }
        let argument = (entry.model != ExecutionModel::GLCompute).then(|| self.names.claim("input"));
        let (mut opening, mut fields, mut results) =
            (self.phony_uses(entry, &used), [Vec::new(), Vec::new()], Vec::new());
        let mut members = [Names::default(), Names::default()];
        for &variable in &entry.interface {
            let Some((class @ (StorageClass::Input | StorageClass::Output), ty)) =
                decls.pointer(decls.global_type(variable))
            else {
                continue;
            };
            let (is_output, mut varyings) = (class == StorageClass::Output, Vec::new());
            let own_name = decls.global_notes(variable).name.clone().unwrap_or_default();
            let is_interpolated =
                entry.model == if is_output { ExecutionModel::Vertex } else { ExecutionModel::Fragment };
            let is_blended = is_output
                && entry.interface.iter().any(|&it| decls.global_notes(it).literal(None, Decoration::Index) == Some(1));
            let part = Part {
                variable,
                ty,
                name: own_name.clone(),
                path: String::new(),
                member: None,
                is_interpolated,
                is_blended,
            };
            self.varyings(part, &mut 0, &mut varyings)?;
            let mut sources = Vec::new();
            for Varying { attributes, name, declared, .. } in &varyings {
                let name = if argument.is_some() {
                    members[usize::from(is_output)].claim(name)
                } else {
                    self.names.claim(name)
                };
                fields[usize::from(is_output)].push(format!("{attributes} {name}: {declared}"));
                sources.push(argument.as_ref().map_or(name.clone(), |argument| format!("{argument}.{name}")));
            }
            if let ([only], false) = (&varyings[..], is_output)
                && only.path.is_empty()
                && only.declared == only.own
            {
                self.globals.insert(variable, sources.remove(0));
                continue;
            } else if !self.usage.used.contains(&variable) && (!is_output || varyings.is_empty()) {
                continue;
            }
            let local = self.names.claim(&format!("{}_", if own_name.is_empty() { "output" } else { &own_name }));
            opening += &format!("    var {local}: {}{};\n", self.type_name(ty)?, self.initializer(variable)?);
            for (Varying { declared, own, path, .. }, source) in varyings.iter().zip(sources) {
                let convert = |to: &str, text: String| if declared == own { text } else { format!("{to}({text})") };
                match is_output {
                    true => results.push(convert(declared, format!("{local}{path}"))),
                    false => opening += &format!("    {local}{path} = {};\n", convert(own, source)),
                }
            }
            self.globals.insert(variable, local);
        }
        let mut declare = |role: &str, fields: &[String]| {
            let struct_name = self.names.claim(&format!("{name}_{role}"));
            self.structs += &format!("struct {struct_name} {{\n    {},\n}}\n\n", fields.join(",\n    "));
            struct_name
        };
        let parameters = match argument {
            Some(argument) if !fields[0].is_empty() => format!("{argument}: {}", declare("Input", &fields[0])),
            _ => fields[0].join(", "),
        };
        let result = (!results.is_empty()).then(|| declare("Output", &fields[1]));
        let returned =
            result.as_ref().map_or("return;".into(), |result| format!("return {result}({});", results.join(", ")));
        let body = body::print(self, &self.module.functions[entry.func], &returned)?;
        let result = result.map_or(String::new(), |result| format!(" -> {result}"));
        Ok(format!("{stage}\nfn {name}({parameters}){result} {{\n{opening}{body}}}\n"))
    }

    /// Names the bindings that the source used and the code no longer does, so that `layout: "auto"` keeps them.
    fn phony_uses(&self, entry: &EntryPoint, used: &HashSet<Global>) -> String {
        let lost =
            self.module.static_uses.iter().filter(|(func, variable)| *func == entry.func && !used.contains(variable));
        let line = |&(_, variable): &(_, Global)| {
            let (class, _) = self.decls.pointer(self.decls.global_type(variable))?;
            let address = if class == StorageClass::UniformConstant { "" } else { "&" };
            Some(format!("    _ = {address}{};\n", self.globals.get(&variable)?))
        };
        lost.filter_map(line).collect()
    }

    fn stage(&mut self, entry: &EntryPoint) -> Outcome {
        let decls = self.decls;
        match entry.model {
            ExecutionModel::Vertex => return Ok("@vertex".into()),
            ExecutionModel::Fragment if entry.modes(ExecutionMode::EarlyFragmentTests).next().is_some() => {
                return Err("it asks for early fragment tests".into());
            }
            ExecutionModel::Fragment => return Ok("@fragment".into()),
            ExecutionModel::GLCompute => {}
            other => return Err(format!("it has the stage {other:?}")),
        }
        let extents = entry.workgroup_size(decls).ok_or("it states no workgroup size")?;
        let extent = |extent: &Operand| match *extent {
            Operand::Global(global) => {
                decls.scalar_bits(global.into()).map_or_else(|| self.constant(global), |bits| Ok(bits.to_string()))
            }
            Operand::Literal(number) => Ok(number.to_string()),
            _ => Err("its workgroup size is not a number".into()),
        };
        Ok(format!("@compute @workgroup_size({})", extents.iter().map(extent).collect::<Outcome<Vec<_>>>()?.join(", ")))
    }

    /// Splits a variable into what WGSL can pass. `next` is the location for a part that states none.
    fn varyings(&mut self, part: Part<'a>, next: &mut u32, out: &mut Vec<Varying>) -> Outcome<()> {
        let (decls, own) = (self.decls, self.decls.global_notes(part.variable));
        let find =
            |kind| part.member.and_then(|(notes, member)| notes.find(Some(member), kind)).or(own.find(None, kind));
        if let Some(built_in) = find(Decoration::BuiltIn).and_then(|it| BuiltIn::from_u32(it.literal()?)) {
            return self
                .built_in(built_in, find(Decoration::Invariant).is_some(), part)
                .map(|varying| out.extend(varying));
        }
        let stated = match part.member {
            _ if part.path.ends_with(']') => None,
            Some((notes, member)) => notes.literal(Some(member), Decoration::Location),
            None => own.literal(None, Decoration::Location),
        };
        *next = stated.unwrap_or(*next);
        let Some(shape) = decls.shape(part.ty).filter(|shape| !shape.is_matrix()) else {
            let is_struct = matches!(decls.type_kind(part.ty), TypeKind::Struct { .. });
            let members = if is_struct { self.member_names(part.ty) } else { Vec::new() };
            for index in
                0..decls.part_count(part.ty).filter(|&count| count <= 64).ok_or("it has too many inputs or outputs")?
            {
                let (ty, mut inner) = (decls.part_type(part.ty, index).unwrap_or(part.ty), part.clone());
                match members.get(index as usize) {
                    Some(name) => {
                        (inner.name, inner.path, inner.member) = (
                            name.clone(),
                            format!("{}.{name}", part.path),
                            Some((decls.type_notes(part.ty), index as u32)),
                        )
                    }
                    None => {
                        (inner.name, inner.path) = (format!("{}_{index}", part.name), format!("{}[{index}]", part.path))
                    }
                }
                self.varyings(Part { ty, ..inner }, next, out)?;
            }
            return Ok(());
        };
        if find(Decoration::Component).is_some_and(|it| it.literal() != Some(0)) {
            return Err(format!("`{}` shares its location", part.name));
        }
        let mut attributes = format!("@location({next})");
        if part.is_blended {
            self.directives.insert("enable dual_source_blending;");
            attributes += &format!(" @blend_src({})", own.literal(None, Decoration::Index).unwrap_or(0));
        }
        let has = |kind| find(kind).is_some();
        let kind = if has(Decoration::NoPerspective) { "linear" } else { "perspective" };
        match (has(Decoration::Centroid), has(Decoration::Sample)) {
            _ if !part.is_interpolated => {}
            _ if has(Decoration::Flat) || shape.scalar.kind == Kind::Int => attributes += " @interpolate(flat)",
            (true, _) => attributes += &format!(" @interpolate({kind}, centroid)"),
            (_, true) => attributes += &format!(" @interpolate({kind}, sample)"),
            _ if kind == "linear" => attributes += " @interpolate(linear)",
            _ => {}
        }
        let (declared, name) =
            (self.type_name(part.ty)?, if part.name.is_empty() { format!("location{next}") } else { part.name });
        out.push(Varying { attributes, name, own: declared.clone(), declared, path: part.path });
        *next += 1;
        Ok(())
    }

    /// `None` for one that WGSL lacks and the shader does not need.
    fn built_in(&mut self, built_in: BuiltIn, is_invariant: bool, mut part: Part) -> Outcome<Option<Varying>> {
        use BuiltIn::*;
        let is_in = |set: &HashSet<(Global, Option<u64>)>| match part.member {
            Some((_, member)) => {
                set.contains(&(part.variable, Some(member.into()))) || set.contains(&(part.variable, None))
            }
            None => set.iter().any(|&(variable, _)| variable == part.variable),
        };
        let (name, declared) = match built_in {
            Position | FragCoord => ("position", "vec4f"),
            FrontFacing => ("front_facing", "bool"),
            FragDepth => ("frag_depth", "f32"),
            SampleId => ("sample_index", "u32"),
            SampleMask => ("sample_mask", "u32"),
            VertexIndex => ("vertex_index", "u32"),
            InstanceIndex => ("instance_index", "u32"),
            LocalInvocationIndex => ("local_invocation_index", "u32"),
            LocalInvocationId => ("local_invocation_id", "vec3u"),
            GlobalInvocationId => ("global_invocation_id", "vec3u"),
            WorkgroupId => ("workgroup_id", "vec3u"),
            NumWorkgroups => ("num_workgroups", "vec3u"),
            // WebGPU's points are one pixel wide.
            PointSize if !is_in(&self.usage.not_one) => return Ok(None),
            _ if !is_in(&self.usage.members) => return Ok(None),
            PrimitiveId => {
                self.directives.insert("enable primitive_index;");
                ("primitive_index", "u32")
            }
            ClipDistance => {
                self.directives.insert("enable clip_distances;");
                ("clip_distances", "")
            }
            other => return Err(format!("it uses the built-in {other:?}")),
        };
        if let (SampleMask, &TypeKind::Array { element, .. }) = (built_in, self.decls.type_kind(part.ty)) {
            (part.ty, part.path) = (element, part.path + "[0]");
        }
        let own = self.type_name(part.ty)?;
        Ok(Some(Varying {
            attributes: format!(
                "@builtin({name}){}",
                if is_invariant && name == "position" { " @invariant" } else { "" }
            ),
            name: if part.name.is_empty() { name.into() } else { part.name },
            declared: if declared.is_empty() { own.clone() } else { declared.into() },
            own,
            path: part.path,
        }))
    }
}
