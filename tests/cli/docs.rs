//! Runs the commands that the manual shows. CONTRIBUTING.md says how to write them.

use super::scratch::Scratch;
use std::fs;
use std::path::Path;

/// A command, and the lines shown after it.
struct Shown {
    line: usize,
    command: String,
    output: Vec<String>,
}

#[test]
fn the_commands_in_the_manual_do_what_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "md"));
    let results: Vec<_> = pages.flat_map(|page| run_page(root, &page)).collect();
    assert!(!results.is_empty(), "no page has a console block");
    let faults: Vec<String> = results.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn run_page(root: &Path, page: &Path) -> Vec<Result<(), String>> {
    let scratch = Scratch::empty();
    let copied = ["examples", "rules"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root.join(folder)));
    for entry in copied.flatten().filter(|entry| entry.file_type().is_file()) {
        scratch.write(entry.path().strip_prefix(root).unwrap(), fs::read(entry.path()).unwrap());
    }
    let (text, mut results) = (fs::read_to_string(page).unwrap(), Vec::new());
    let mut lines = (1..).zip(text.lines());
    while let Some((_, fence)) = lines.find(|(_, line)| line.trim_start().starts_with("```")) {
        let (indent, info) = fence.split_once("```").unwrap();
        let block = lines.by_ref().take_while(|(_, line)| line.trim() != "```");
        let block: Vec<_> = block.map(|(number, line)| (number, line.strip_prefix(indent).unwrap_or(line))).collect();
        if let Some(name) = info.split_whitespace().find_map(|word| word.strip_prefix("file=")) {
            scratch.write(name, block.iter().map(|(_, line)| format!("{line}\n")).collect::<String>());
        } else if info == "console" {
            let located = |shown: &Shown| run(&scratch, shown).map_err(|fault| format!("{}:{fault}", page.display()));
            results.extend(commands(&block).iter().map(located));
        }
    }
    results
}

fn commands(block: &[(usize, &str)]) -> Vec<Shown> {
    let mut commands: Vec<Shown> = Vec::new();
    for &(line, text) in block {
        match (text.strip_prefix("$ "), commands.last_mut()) {
            (Some(command), _) => commands.push(Shown { line, command: command.into(), output: Vec::new() }),
            (None, Some(last)) if last.command.ends_with('\\') => last.command += &format!("\n{text}"),
            (None, Some(last)) => last.output.push(text.into()),
            (None, None) => panic!("line {line}: a console block starts with `$ `"),
        }
    }
    commands
}

fn run(scratch: &Scratch, Shown { line, command, output }: &Shown) -> Result<(), String> {
    let code = command.rsplit_once("# exit ").map_or(0, |(_, code)| code.parse().unwrap());
    let ran = scratch.run(&format!("exec 2>&1\n{command}"));
    let printed = String::from_utf8_lossy(&ran.stdout);
    let expected = output.join("\n");
    if ran.code == Some(code) && (expected.trim().is_empty() || fits(&expected, &printed)) {
        return Ok(());
    }
    Err(format!("{line}: $ {command}\nshown, with exit {code}:\n{expected}\nreal, with {:?}:\n{printed}", ran.code))
}

/// `...` stands for any text within a line, or for any lines when it is alone.
fn fits(shown: &str, printed: &str) -> bool {
    fn lines(text: &str) -> Vec<&str> {
        text.trim_end().lines().map(str::trim_end).collect()
    }
    lines_fit(&lines(shown), &lines(printed))
}

fn lines_fit(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line.trim() == "..." => (0..=printed.len()).any(|skip| lines_fit(rest, &printed[skip..])),
        Some((line, rest)) => {
            printed.first().is_some_and(|real| line_fits(line, real)) && lines_fit(rest, &printed[1..])
        }
    }
}

fn line_fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let fits_later = |tail: &str| (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|end| line_fits(rest, end));
    printed.strip_prefix(start).is_some_and(fits_later)
}

#[test]
fn a_wrong_example_is_caught() {
    assert!(fits("a ... c\n...\nz", "a b c\nx\ny\nz\n"));
    for wrong in ["a b", "a ... d\nz", "a b c\nz\nmore", "...\ny"] {
        assert!(!fits(wrong, "a b c\nz\n"), "{wrong}");
    }
    let exits = |command: &str| run(&Scratch::empty(), &Shown { line: 1, command: command.into(), output: Vec::new() });
    assert!(exits("false").is_err() && exits("true # exit 1").is_err() && exits("false # exit 1").is_ok());
}
