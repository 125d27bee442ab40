//! A real terminal, on a tmux server of the test's own.

use super::outside::program;
use super::sandbox::{Finish, Ran, Sandbox, wait_until};

pub struct Terminal(pub Sandbox);

impl Terminal {
    /// Runs `script` with `sh` on a screen of this many columns and rows. When it has ended, the screen says `exit N`.
    pub fn open(sandbox: Sandbox, (columns, rows): (u16, u16), script: &str) -> Option<Terminal> {
        program("tmux")?;
        let terminal = Terminal(sandbox);
        let script = format!("export TERM=xterm\ntrap : INT\n{script}\necho \"exit $?\"\nread end");
        let (columns, rows) = (columns.to_string(), rows.to_string());
        terminal.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", &columns, "-y", &rows, "sh", "-c", &script]).ok();
        Some(terminal)
    }

    pub fn tmux(&self, args: &[&str]) -> Ran {
        self.0.command(&self.0.repo, "tmux").args(["-u", "-S"]).arg(self.0.root.join("tmux")).args(args).finish()
    }

    /// What it shows, with lines that wrapped joined again.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"]).stdout
    }

    /// Waits until the screen shows `text` and types `keys`. A menu leaves the screen once it is answered.
    pub fn at(&self, text: &str, keys: &[&str]) -> &Terminal {
        wait_until(text, || {
            let screen = self.screen();
            let has_ended = screen.lines().any(|line| line.starts_with("exit "));
            assert!(screen.contains(text) || !has_ended, "no `{text}` on the screen");
            screen.contains(text)
        });
        self.tmux(&[&["send-keys"], keys].concat()).ok();
        self
    }

    /// Waits for the script's end. Gives all the rows, those that scrolled away too, and with `colours` their codes.
    pub fn ending(&self, colours: bool) -> String {
        self.at("exit ", &[]);
        self.tmux(&["capture-pane", if colours { "-pe" } else { "-p" }, "-S", "-"]).stdout.trim_end().to_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = std::io::Write::write_all(&mut std::io::stderr(), self.screen().trim_end().as_bytes());
        }
        self.tmux(&["kill-server"]);
    }
}
