//! Gives each job on the device a process of its own, so that a driver that crashes or hangs costs only that job.

use crate::cli::{Exit, Stop};
use crate::device::{Answer, Job};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, io};

/// The hidden command that does a job. Its folder holds the job and then the answer, since drivers print what they like.
pub const COMMAND: &str = "measure-worker";

type Reply = Result<Answer, String>;

static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

pub fn set_launcher(launcher: Vec<OsString>) {
    LAUNCHER.get_or_init(|| launcher);
}

/// The command line that starts this program again.
fn launcher() -> io::Result<Vec<OsString>> {
    if let Some(launcher) = LAUNCHER.get() {
        return Ok(launcher.clone());
    }
    let mut words = vec![env::current_exe()?.into()];
    // A private driver is run through its own dynamic loader, which is then the program, and hides its arguments.
    if let Ok(line) = fs::read_to_string("/proc/self/cmdline") {
        let all: Vec<&str> = line.split_terminator('\0').collect();
        words.extend(all.iter().skip(1).take(all.len().saturating_sub(env::args_os().len())).map(OsString::from));
    }
    Ok(words)
}

fn write(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    fs::write(path, postcard::to_extend(value, Vec::new()).map_err(|error| io::Error::other(error.to_string()))?)
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> io::Result<T> {
    postcard::from_bytes(&fs::read(path)?).map_err(|error| io::Error::other(error.to_string()))
}

pub fn ask(job: &Job, device: Option<usize>, timeout: Duration) -> Reply {
    let attempt = || -> io::Result<Reply> {
        let (folder, launcher, start) = (tempfile::tempdir()?, launcher()?, Instant::now());
        write(&folder.path().join("job"), &(job, device))?;
        let log = fs::File::create(folder.path().join("log"))?;
        let mut command = Command::new(&launcher[0]);
        let mut child = command
            .args(&launcher[1..])
            .arg(COMMAND)
            .arg(folder.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            } else if start.elapsed() > timeout {
                child.kill().and_then(|()| child.wait())?;
                let cause = "the driver is slow to compile it, or generated inputs make a loop endless";
                return Ok(Err(format!("it did not end in {} s: {cause}", timeout.as_secs())));
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        let log = String::from_utf8_lossy(&fs::read(folder.path().join("log"))?).into_owned();
        let crash = |_| {
            Err(format!("the driver crashed ({status}) {}", log.lines().last().unwrap_or_default()).trim_end().into())
        };
        Ok(read(&folder.path().join("answer")).unwrap_or_else(crash))
    };
    attempt().unwrap_or_else(|error| Err(format!("no process could be started for the device: {error}")))
}

pub fn serve(folder: &Path) -> Result<Exit, Stop> {
    let (job, device): (Job, Option<usize>) = read(&folder.join("job")).map_err(Stop::failure)?;
    write(&folder.join("answer"), &job.run(device)).map(|()| Exit::Success).map_err(Stop::failure)
}
