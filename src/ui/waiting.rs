//! A sign of life on a terminal, for any command that has been silent for a while.
//!
//! Operations need not know that they are slow: a fetch, a large checkout and a wait for a lock all get
//! it. There is one terminal, so the state is global, and whatever prints or asks calls [`pause`] first.

use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(120);

struct Silence {
    since: Option<Instant>,
    spinner: Option<ProgressBar>,
}

static SILENCE: Mutex<Silence> = Mutex::new(Silence { since: None, spinner: None });

fn silence() -> MutexGuard<'static, Silence> {
    SILENCE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the spinner away when it is dropped.
pub struct Waiting;

impl Drop for Waiting {
    fn drop(&mut self) {
        pause();
    }
}

/// Starts a thread, on a terminal only.
pub fn begin(command: &'static str) -> Waiting {
    if !std::io::stderr().is_terminal() {
        return Waiting;
    }
    resume();
    std::thread::spawn(move || {
        let style = ProgressStyle::with_template("{spinner} {msg} {elapsed:.dim}").expect("the template is valid");
        loop {
            std::thread::sleep(TICK);
            let mut silence = silence();
            if let Some(elapsed) = silence.since.map(|since| since.elapsed()).filter(|elapsed| *elapsed > PATIENCE) {
                let spinner = || ProgressBar::new_spinner().with_style(style.clone()).with_elapsed(elapsed);
                silence.spinner.get_or_insert_with(|| spinner().with_message(format!("git speckit {command}"))).tick();
            }
        }
    });
    Waiting
}

pub fn pause() {
    let mut silence = silence();
    silence.since = None;
    silence.spinner.take().inspect(ProgressBar::finish_and_clear);
}

pub fn resume() {
    silence().since.get_or_insert_with(Instant::now);
}
