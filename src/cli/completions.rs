//! `git speckit completions`

use anyhow::Result;

use super::help::Help;
use super::offer::{Offer, offer};
use crate::error::Exit;
use crate::ops::completions::Script;
use crate::ui::Ui;

pub const HELP: Help = Help {
    about: "The script plugs into git's own completion, and offers commands, flags, features, open tasks, milestones, \
            checkpoints, worktrees and backups after `git speckit`. It asks the installed program each time, so an update needs no new script.",
    examples: &[
        ("In ~/.bashrc", "source <(git speckit completions bash)"),
        ("In ~/.zshrc, after compinit", "source <(git speckit completions zsh)"),
        ("In ~/.config/fish/config.fish", "git speckit completions fish | source"),
    ],
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Args)]
pub struct Args {
    /// The shell that you use
    shell: Shell,

    /// For the scripts: the words after `git speckit`, ending with the one to complete
    #[arg(last = true, hide = true)]
    words: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Exit> {
    if args.words.is_empty() {
        let script = match args.shell {
            Shell::Bash => include_str!("../../completions/git-speckit.bash"),
            Shell::Zsh => include_str!("../../completions/_git-speckit"),
            Shell::Fish => include_str!("../../completions/git-speckit.fish"),
        };
        return if ui.json { ui.show(&Script { script }) } else { ui.show_raw(script.as_bytes()) };
    }
    // The first line says what kind of answer it is. Each of the others is a word, a tab and its description.
    let words: Vec<String> = args.words.iter().map(|word| unquoted(word)).collect();
    let Offer::Words(mut candidates) = offer(&words) else { return ui.show_raw(b"files\n") };
    // zsh and fish match the word themselves, and more freely.
    let typed = words.last().filter(|_| args.shell == Shell::Bash).map_or("", String::as_str);
    candidates.retain(|(word, _)| word.starts_with(typed) && !word.contains(char::is_control));
    let lines = candidates.iter().map(|(word, about)| format!("{word}\t{}\n", about.replace(char::is_control, " ")));
    ui.show_raw(format!("words\n{}", String::from_iter(lines)).as_bytes())
}

/// The shells pass words as they were typed, and the last may still lack its closing quote.
fn unquoted(word: &str) -> String {
    let closed = ["", "'", "\""].into_iter().find_map(|quote| shell_words::split(&format!("{word}{quote}")).ok());
    closed.map_or_else(|| word.to_owned(), |parts| parts.join(" "))
}
