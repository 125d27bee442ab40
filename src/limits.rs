//! How much is read from people, agents and other clones. Each limit is far above real use, and low
//! enough that a command stays within 512 MB. `docs/limits.md` says what happens past each.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A spec, plan, task list, roadmap, settings file or manifest.
pub const FILE_BYTES: u64 = 8 * MIB as u64;
/// Lines in a Markdown file, each of which takes memory of its own.
pub const LINES: usize = 500_000;
/// Characters such as `*`, `[` and `|` in a Markdown file, each of which the parser makes a node of.
pub const MARKUP: usize = 900_000;
pub const TASKS: usize = 50_000;
/// Their ids have to fit in one environment variable.
pub const STEP_TASKS: usize = 500;
/// Tasks inside tasks. A prompt repeats each one for every task around it.
pub const TASK_DEPTH: usize = 32;
/// A phase's title is repeated with each of its tasks.
pub const PHASE_TITLE_BYTES: usize = 500;
/// Dependencies that ranges of task ids add to one file.
pub const RANGE_DEPENDENCIES: usize = 500_000;
/// Folders between a root and a feature, its own included.
pub const FOLDER_DEPTH: usize = 4;

/// Milestones and features together.
pub const ROADMAP_ENTRIES: usize = 2_000;
pub const ROADMAP_DEPENDENCIES: usize = 50_000;

pub const DESCRIPTION_BYTES: usize = 256 * KIB;
pub const ANSWER_BYTES: usize = 64 * KIB;

pub const RECORD_BYTES: u64 = 16 * MIB as u64;
pub const NOTE_BYTES: u64 = MIB as u64;

/// The default of `speckit.maxFileSize`.
pub const UNTRACKED_FILE_BYTES: u64 = 25 * MIB as u64;
/// All untracked files of a checkpoint, in multiples of that setting or its default, whichever is more.
pub const UNTRACKED_TOTAL_FACTOR: u64 = 10;

pub const GATE_OUTPUT_BYTES: usize = MIB;
/// From git's hooks and remotes.
pub const GIT_OUTPUT_BYTES: usize = 256 * KIB;
pub const REPLY_BYTES: usize = MIB;
pub const OUTPUT_LINE_BYTES: usize = 4 * MIB;
pub const TRANSCRIPT_BYTES: usize = 16 * MIB;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_gives_each_limit() {
        let size = |bytes: usize| match bytes {
            MIB.. => format!("{} MiB", bytes / MIB),
            KIB.. => format!("{} KiB", bytes / KIB),
            _ => format!("{bytes} bytes"),
        };
        let count = |n: usize| if n < 1000 { n.to_string() } else { format!("{},{:03}", n / 1000, n % 1000) };
        for (what, limit) in [
            ("Size of a file", size(FILE_BYTES as usize)),
            ("Lines in a Markdown file", count(LINES)),
            ("Markup characters in a Markdown file", count(MARKUP)),
            ("Tasks in a file", count(TASKS)),
            ("Tasks in one step", count(STEP_TASKS)),
            ("Levels of nested tasks", count(TASK_DEPTH)),
            ("A phase's title", size(PHASE_TITLE_BYTES)),
            ("Dependencies from ranges in a file", count(RANGE_DEPENDENCIES)),
            ("Folders from a root to a feature", count(FOLDER_DEPTH)),
            ("Milestones and features in the roadmap", count(ROADMAP_ENTRIES)),
            ("Dependencies in the roadmap", count(ROADMAP_DEPENDENCIES)),
            ("A description", size(DESCRIPTION_BYTES)),
            ("An answer", size(ANSWER_BYTES)),
            ("A record", size(RECORD_BYTES as usize)),
            ("A note", size(NOTE_BYTES as usize)),
            ("One untracked file", size(UNTRACKED_FILE_BYTES as usize)),
            ("All untracked files", size((UNTRACKED_FILE_BYTES * UNTRACKED_TOTAL_FACTOR) as usize)),
            ("A gate's output", size(GATE_OUTPUT_BYTES)),
            ("A git hook's output", size(GIT_OUTPUT_BYTES)),
            ("An agent's reply", size(REPLY_BYTES)),
            ("One line from an agent", size(OUTPUT_LINE_BYTES)),
            ("A transcript", size(TRANSCRIPT_BYTES)),
        ] {
            let row = format!("| {what} | {limit} |");
            assert!(include_str!("../docs/limits.md").contains(&row), "{row}");
        }
    }
}
