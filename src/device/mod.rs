//! Measures shaders on a Vulkan device.
//!
//! A driver may crash or hang on a shader, so each [`Job`] is meant to have a process of its own.

mod contents;
mod formats;
mod interface;
mod partner;
mod picture;
mod slots;
mod statistics;
mod timing;
#[allow(unsafe_code)]
mod vulkan;

pub use picture::Picture;
pub use statistics::Figures;
pub use timing::{Spread, Times, Trend};

use crate::ir::Module;
use interface::{Interface, Stage};
use serde::{Deserialize, Serialize};
use vulkan::{Gpu, Program, Purpose, Scene};

/// The error is a message for the user.
type Outcome<T> = Result<T, String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Shader {
    pub words: Vec<u32>,
    /// Which of the module's entry points.
    pub entry: usize,
    /// The compute shader that fills its hoisted block.
    pub evaluator: Option<Vec<u32>>,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    Describe,
    /// Asks the compiler for its figures on each shader.
    Compile(Vec<Shader>),
    /// Runs the shaders in turn, on the same inputs.
    Run {
        shaders: Vec<Shader>,
        draws: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Described(Description),
    Compiled(Vec<Figures>),
    Ran(Times, Option<Picture>),
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    /// With the driver's name and version.
    pub name: String,
    pub has_statistics: bool,
}

/// The name of each entry point and of its stage.
pub fn entry_points(module: &Module) -> Vec<(String, String)> {
    let stage = |model| Stage::of(model).map_or(format!("{model:?}"), |stage| stage.name().into());
    module.entry_points.iter().map(|entry| (entry.name.clone(), stage(entry.model))).collect()
}

impl Job {
    /// `device` counts from 0. Without it, the best kind of device is taken.
    pub fn run(&self, device: Option<usize>) -> Outcome<Answer> {
        match self {
            Job::Describe => Gpu::open(device, Purpose::Compile).map(|gpu| Answer::Described(gpu.description)),
            Job::Compile(shaders) => {
                let gpu = Gpu::open(device, Purpose::Compile)?;
                let compile = |shader: &Shader| {
                    let interface = Interface::of(&shader.words, shader.entry)?;
                    Figures::of(Program::new(&gpu, &shader.words, &interface, &interface)?.executables(&gpu)?)
                };
                shaders.iter().map(compile).collect::<Outcome<_>>().map(Answer::Compiled)
            }
            Job::Run { shaders, draws } => run(&Gpu::open(device, Purpose::Run)?, shaders, *draws),
        }
    }
}

fn run(gpu: &Gpu, shaders: &[Shader], draws: bool) -> Outcome<Answer> {
    let evaluators = shaders.iter().filter_map(|shader| Some((shader.evaluator.as_ref()?, 0)));
    let sources: Vec<_> = shaders.iter().map(|shader| (&shader.words, shader.entry)).chain(evaluators).collect();
    let interfaces = sources.iter().map(|&(words, entry)| Interface::of(words, entry)).collect::<Outcome<Vec<_>>>()?;
    let shared = Interface::union(&interfaces, shaders.len())?;
    if let Some(obstacle) = interfaces.iter().find_map(|interface| interface.obstacle) {
        return Err(format!("no inputs are generated for {obstacle}"));
    }
    let scene = Scene::new(gpu, &shared)?;
    let bind = |((words, _), own): (&(&Vec<u32>, usize), _)| scene.bind(Program::new(gpu, words, own, &shared)?, own);
    let programs = sources.iter().zip(&interfaces).map(bind).collect::<Outcome<Vec<_>>>()?;
    let (subjects, evaluators) = programs.split_at(shaders.len());
    let picture = (draws && shared.stage == Stage::Fragment).then(|| {
        let draw = |subject| scene.reset(evaluators).and_then(|()| scene.draw(subject, picture::SIDE));
        subjects.iter().map(draw).collect::<Outcome<Vec<_>>>().map(|images| Picture::of(&images))
    });
    let picture = picture.transpose()?;
    let times = timing::race(shaders.len(), &shared, |which, load| {
        scene.reset(evaluators).and_then(|()| scene.time(&subjects[which], load))
    })?;
    Ok(Answer::Ran(times, picture))
}
