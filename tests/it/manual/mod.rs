//! The manual is true: the commands in its `sh` and `console` blocks are run. `examples` runs those in its text.
//!
//! Each page gets a repository `app` with the planned feature `001-notes`, a remote and a scripted agent, and its
//! commands run there in order. One has to exit 0, unless its comment says `exit N` or its output is an error. Each
//! line that a `console` block shows has to be printed, in that order; ids, times and alignment may differ, and `…`
//! stands for anything.
//!
//! A page that needs more has a file in `scenes/`. There, a line `#: START` opens a script that runs just before
//! the page's next command that starts with those words.

mod examples;
mod page;

use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::sandbox::{Finish, Ran, Sandbox};
use page::{Page, Shown};

/// The commands that build or test the project itself, and why they cannot run here.
const NOT_RUN: &[(&str, &str)] = &[
    ("cargo test", "it is this suite, which .ci/run runs"),
    ("cargo install", "a build takes minutes; .ci/run installs the package and runs its demo"),
    ("cargo bench", "it takes ten minutes"),
    (".ci/run", "it runs this suite"),
];

/// Each `#:` line of a file in `scenes/`, with the script that it opens.
fn cues(file: impl AsRef<Path>) -> Vec<(String, String)> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/manual/scenes").join(file);
    let text = format!("\n{}", std::fs::read_to_string(path).unwrap_or_default());
    let cues = text.split("\n#: ").skip(1).map(|cue| cue.split_once('\n').unwrap());
    cues.map(|(start, script)| (start.to_owned(), script.to_owned())).collect()
}

fn scene(page: &Page) -> Vec<(String, String)> {
    cues(Path::new(&page.name).with_extension("sh").file_name().unwrap())
}

/// A shell that keeps its folder and its variables from one command to the next.
struct Reader {
    sandbox: Sandbox,
    folder: PathBuf,
}

impl Reader {
    fn new() -> Reader {
        let mut sandbox = Sandbox::for_idea("prescriptive");
        sandbox.add_feature("001-notes", crate::support::sandbox::TASKS);
        sandbox.commit();
        sandbox.add_remote();
        sandbox.sh("mv ../repo ../app");
        sandbox.repo = sandbox.root.join("app");
        std::fs::create_dir(sandbox.root.join("bin")).unwrap();
        // No schedule may reach the machine's own scheduler.
        sandbox.sh("cd ../bin; echo '#!/bin/sh' | tee systemctl launchctl >crontab; chmod +x *");
        sandbox.env.insert("PATH".to_owned(), format!("{}/bin:{}", sandbox.root.display(), sandbox.env["PATH"]));
        sandbox.env.insert("TMPDIR".to_owned(), sandbox.root.display().to_string());
        Reader { folder: sandbox.repo.clone(), sandbox }
    }

    /// Both streams come as stdout, in the order in which a terminal would show them.
    fn run(&mut self, script: &str) -> Ran {
        const KEEP: &str = r#"exec 2>&1; [ ! -e "$OUT/variables" ] || . "$OUT/variables"; set -a
            trap 'pwd >"$OUT/folder"; export -p >"$OUT/variables"' EXIT"#;
        let script = format!("{KEEP}\n{script}");
        let ran = self.sandbox.command(&self.folder, "sh").args(["-ec", &script]).finish();
        self.folder = self.sandbox.read("../folder").trim_end().into();
        Ran { stdout: ran.stdout.replace(self.sandbox.root.to_str().unwrap(), "/home/you"), ..ran }
    }
}

/// A pattern for the line, with whatever differs from run to run left open.
fn pattern(line: &str) -> Regex {
    let varies = Regex::new(r"…|\b[0-9a-f]{8,}\b|\b\d+(\.\d+)?(ms|s|m|h|d)\b|\d{4}-\d\d-\d\d[ T][\d:.]+Z").unwrap();
    let fixed = Vec::from_iter(varies.split(&squeezed(line)).map(regex_lite::escape));
    Regex::new(&format!("^{}$", fixed.join(".*"))).unwrap()
}

fn squeezed(line: &str) -> String {
    Vec::from_iter(line.split_whitespace()).join(" ")
}

fn check(shown: &Shown, ran: &Ran) -> Result<(), String> {
    let stated = Regex::new(r"#.*\bexits? (\d+)").unwrap().captures(&shown.command).map(|it| it[1].parse().unwrap());
    let shows = |label: &str| shown.output.iter().any(|line| line.starts_with(label));
    let expected = stated.or(shows("error: ").then_some(1)).or(shows("blocked: ").then_some(3)).unwrap_or(0);
    if ran.code != Some(expected) {
        return Err(format!("exits with {:?}, not {expected}", ran.code));
    }
    let mut printed = ran.stdout.lines().map(squeezed);
    let mut wanted = shown.output.iter().filter(|line| !["", "…"].contains(&line.trim())).map(|it| (it, pattern(it)));
    match wanted.find(|(_, pattern)| !printed.any(|line| pattern.is_match(&line))) {
        Some((line, _)) => Err(format!("does not print `{line}`")),
        None => Ok(()),
    }
}

fn follow(page: &Page) -> Vec<String> {
    let (mut reader, mut cues, mut problems) = (None, scene(page).into_iter().peekable(), Vec::new());
    for shown in page
        .commands
        .iter()
        .filter(|it| !NOT_RUN.iter().any(|(start, _)| page::program_of(&it.command).starts_with(start)))
    {
        let reader = reader.get_or_insert_with(Reader::new);
        if let Some((_, script)) = cues.next_if(|(start, _)| shown.command.starts_with(start)) {
            let ran = reader.run(&script);
            problems.extend((ran.code != Some(0)).then(|| format!("{}: its scene failed:\n{}", page.name, ran.stdout)));
        }
        let ran = reader.run(&shown.command);
        problems.extend(
            check(shown, &ran).err().map(|why| format!("{}: `{}` {why}:\n{}", page.name, shown.command, ran.stdout)),
        );
    }
    problems.extend(cues.next().map(|(start, _)| format!("{}: its scene waits in vain for `{start}`", page.name)));
    problems
}

#[track_caller]
fn require_none(problems: impl Iterator<Item = String>) {
    let problems = Vec::from_iter(problems);
    assert!(problems.is_empty(), "{}\n\ntests/it/manual/mod.rs says how pages are checked.", problems.join("\n"));
}

#[test]
fn the_blocks_run_and_print_what_they_show() {
    let pages = Page::all();
    require_none(pages.iter().flat_map(follow));
    for (start, reason) in NOT_RUN {
        let is_shown = pages.iter().flat_map(|page| &page.commands).any(|shown| shown.command.starts_with(start));
        assert!(is_shown, "no page shows `{start}` any more, which is not run because {reason}");
    }
}

/// Those of them that pick tests or benchmarks, or set a variable, name ones that exist.
#[test]
fn the_cargo_commands_name_what_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let code = |folder: &str| -> String {
        crate::layers::rust_files(&root.join(folder)).iter().map(|it| std::fs::read_to_string(it).unwrap()).collect()
    };
    let listed = std::process::Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let (names, tests, benches) = (String::from_utf8(listed.stdout).unwrap(), code("tests"), code("benches"));
    for shown in Page::all().into_iter().flat_map(|page| page.commands) {
        let words = shell_words::split(&shown.command).unwrap_or_default();
        let Some(cargo) = words.iter().position(|word| word == "cargo") else { continue };
        for (variable, _) in words[..cargo].iter().filter_map(|word| word.split_once('=')) {
            assert!(tests.contains(&format!("\"{variable}\"")), "no test reads {variable}");
        }
        for word in words[cargo + 2..].iter().filter(|word| !word.starts_with('-') && *word != "it") {
            let exists = match words[cargo + 1].as_str() {
                "test" => names.contains(word),
                "bench" => benches.contains(&format!("(\"{word}\", ")),
                _ => root.join(word).join("Cargo.toml").exists(),
            };
            assert!(exists, "`{}`: there is no {word}", shown.command);
        }
    }
}

#[test]
fn links_lead_somewhere_and_the_readme_lists_every_page() {
    let (pages, root) = (Page::all(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let broken = |page: &Page, link: &String| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let own = root.join(&page.name);
        let target = if file.is_empty() { own } else { own.with_file_name(file) }.canonicalize().ok();
        let has_anchor =
            |it: &Page| root.join(&it.name).canonicalize().ok() == target && it.anchors.iter().any(|it| it == anchor);
        let leads = link.contains("://") || (target.is_some() && (anchor.is_empty() || pages.iter().any(has_anchor)));
        (!leads).then(|| format!("{}: the link {link} leads nowhere", page.name))
    };
    require_none(pages.iter().flat_map(|page| page.links.iter().filter_map(|link| broken(page, link))));
    let readme = pages.iter().find(|page| page.name == "README.md").unwrap();
    let unlisted = pages.iter().filter(|page| page.name != readme.name && !readme.links.contains(&page.name));
    require_none(unlisted.map(|page| format!("README.md does not link to {}", page.name)));
}
