//! Trouble while writing leaves no partial file.

use super::scratch::{Scratch, assert_has, spirv};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_file() {
    let scratch = Scratch::new();
    scratch.write("out.spv", "earlier");
    scratch.fails("ulimit -f 0; eggshade opt in.spv -o out.spv", 1, &["out.spv: cannot write: File too large"]);
    assert_eq!(scratch.text("out.spv"), "earlier");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error() {
    let scratch = Scratch::new();
    scratch.fails("eggshade opt in.spv -o - > /dev/full", 1, &["<stdout>: cannot write: No space"]);
    scratch.fails("eggshade opt in.spv -o in.spv --report - > /dev/full", 1, &["No space"]);
    for command in
        ["check in.spv in.spv", "explain in.spv", "targets", "rules list", "--help", "--version", "-O --help"]
    {
        scratch.fails(&format!("eggshade {command} > /dev/full"), 1, &["<stdout>: cannot write: No space"]);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    // Permissions would not stop the superuser; a file in the folder's place stops everyone.
    Scratch::new().fails(
        "eggshade opt in.spv -o in.spv/out.spv",
        1,
        &["in.spv/out.spv: cannot write: Not a directory"],
    );
}

#[test]
fn a_named_pipe_is_written_to_and_not_replaced() {
    let scratch = Scratch::new();
    let ran =
        scratch.succeeds("mkfifo pipe; exec 3<> pipe; eggshade opt in.spv -o pipe && test -p pipe && head -c 4 <&3");
    assert_eq!(ran.stdout, spirv()[..4]);
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

#[test]
fn a_closed_pipe_is_no_crash() {
    let scratch = Scratch::new();
    let output = scratch.command("eggshade opt in.spv -o -").stdout(closed_pipe()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), &["<stdout>: cannot write: Broken pipe"]);
    assert!(scratch.command("eggshade opt in.spv -o out.spv").stderr(closed_pipe()).status().unwrap().success());
    assert!(scratch.path("out.spv").exists());
}

#[test]
fn an_interrupt_leaves_only_whole_files() {
    const COUNT: usize = 2000;
    let scratch = Scratch::new();
    let whole = scratch.succeeds("eggshade opt -O0 in.spv -o -").stdout;
    let input = spirv();
    (0..COUNT).for_each(|index| scratch.write(format!("in/{index}.spv"), &input));
    // The report goes to a pipe that nobody reads, so the process cannot end before the signal comes.
    for (signal, out) in [(2, "a"), (15, "b"), (1, "c"), (3, "d"), (10, "e"), (14, "f"), (24, "g")] {
        // Tests that run in the background inherit some signals as ignored.
        let line = format!("ulimit -c 0; exec env --default-signal eggshade opt -q -O0 -j 16 in -o {out} --report -");
        let mut child = scratch.command(&line).stdout(Stdio::piped()).spawn().unwrap();
        while scratch.files(out).len() < 20 {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        for name in scratch.files(out) {
            assert!(name.ends_with(".spv") && scratch.read(&format!("{out}/{name}")) == whole, "{name}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_signal_stays_ignored() {
    let scratch = Scratch::new();
    // The output comes first, so the handlers are in place while the process waits for a reader of its report.
    scratch.succeeds(
        "mkfifo report; trap '' HUP; eggshade opt in.spv -o out.spv --report report &
         while kill -0 $! && ! test -e out.spv; do sleep 0.01; done; kill -HUP $!; exec 3<> report; wait $!",
    );
}
