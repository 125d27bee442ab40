//! Every setting, once. The man page and `docs/settings.md` are generated from this table, and a test
//! compares it with the keys that the code reads.

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// Without `speckit.`. A part in angle brackets stands for any name.
    pub name: &'static str,
    /// Here and in `meaning`, backticks mark what is typed as it stands.
    pub default: &'static str,
    pub meaning: &'static str,
    /// It chooses what runs as the agent, what that may do, where files are written, or what is published or deleted.
    /// A committed file could come from anyone, so only the user's own configuration counts.
    pub is_personal: bool,
}

const fn shared(name: &'static str, default: &'static str, meaning: &'static str) -> Setting {
    Setting { name, default, meaning, is_personal: false }
}

const fn personal(name: &'static str, default: &'static str, meaning: &'static str) -> Setting {
    Setting { name, default, meaning, is_personal: true }
}

/// The settings under their headings.
#[rustfmt::skip]
pub const SETTINGS: &[(&str, &[Setting])] = &[
    ("Work", &[
        shared("specRoot", "", "More folders that hold features. Repeat it, or separate them with commas"),
        shared("base", "the remote's default branch, else the local one", "Where features start and land"),
        shared("unit", "`phase`; `task` for Kiro, status blocks and `--jobs`", "What one implement step takes on"),
        shared("skip", "", "Optional steps to leave out, separated by commas"),
        shared("rating", "from the spec", "`low`, `medium` or `high`, which decides the optional steps"),
        shared("<feature>.rating", "`rating`", "The same for one feature"),
        shared("optionalTasks", "`false`", "Do optional tasks too"),
        shared("maxRetries", "`3`", "Further attempts before a feature is blocked"),
        shared("progressLog", "on for status blocks", "Keep a `progress.md` for each feature"),
        shared("progressTail", "`20`", "How many entries of `progress.md` go into a prompt"),
        shared("commitFormat", "`{type}({scope}): {title} [{tasks}]`", "A commit's subject. It may also use `{feature}`"),
        shared("commitTimeout", "`10m`, or `stepTimeout` if shorter", "The limit for `git commit` with its hooks and signing. As set in your own git configuration, also for a checkout, a fast-forward or a change of refs with its hook"),
        shared("maxFileSize", "`25m`", "Larger untracked files are neither saved nor committed"),
    ]),
    ("Agents", &[
        shared("agent", "Spec Kit's integration, else the first on `PATH`", "`claude`, `codex`, `gemini`, `opencode` or `copilot`"),
        personal("agentCommand", "", "Any shell command as the agent"),
        personal("agentArgs", "", "More arguments for the agent"),
        shared("model", "the agent's own", "The agent's model"),
        shared("agent.<step>", "`agent`", "The agent for one step, so that one agent can review another"),
        personal("agentCommand.<step>", "`agentCommand`", "The command for one step"),
        personal("agentArgs.<step>", "`agentArgs`, if the agent is the same", "The arguments for one step"),
        shared("model.<step>", "`model`, if the agent is the same", "The model for one step"),
        personal("allow", "", "A command that the agent may also run. Repeat it for more"),
        personal("prompt.<step>", "", "A file that replaces the step's prompt, relative to the main checkout"),
        shared("stepTimeout", "`60m`", "The limit for one agent call"),
        shared("maxCost", "", "The US dollars that a feature may cost, where `--max-cost` is not given"),
        shared("limitWait", "`12h`", "How long a usage limit is waited out"),
    ]),
    ("Gates and worktrees", &[
        shared("gate.<name>", "detected", "A command that has to pass. Empty turns a detected one off"),
        shared("gateTimeout", "`stepTimeout`", "The limit for each gate, and for the set-up"),
        shared("worktreeSetup", "from the lockfile", "A command that makes a new worktree ready. Empty turns it off"),
        shared("worktreeTeardown", "", "A command that stops a worktree's test stack before it is removed"),
        personal("worktreeRoot", "`../<repo>.worktrees`", "Where worktrees are made"),
    ]),
    ("Landing", &[
        shared("land", "`local` without a forge; with one, you are asked", "`local`, `pr`, `push` or `none`"),
        shared("<feature>.land", "`land`", "The same for one feature. `new --land` writes it"),
        shared("forge", "by the remote's host", "`github`, `gitlab` or `none`"),
        shared("mergeMethod", "`squash`", "For pull requests: `squash`, `merge` or `rebase`"),
        shared("checkTimeout", "`30m`", "How long one step waits for a pull request's checks"),
        shared("checkGrace", "`20s`", "How long it waits for checks where there is no CI, and for the merge"),
        shared("qaWorkflow", "", "A workflow on the forge that has to pass, such as `qa.yml`"),
    ]),
    ("From an idea", &[
        shared("maxRounds", "`5`", "Rounds of questions before the spec"),
        shared("maxResearchers", "`3`", "Researchers at one time. Further topics wait their turn"),
    ]),
    ("Parallel runs", &[
        shared("strategy", "by the shape of the graph", "`single-session`, `spec-as-team`, `parallel` or `phased`"),
        shared("maxWorkers", "`3`", "Agents in each team with `--jobs auto`"),
        shared("branchPattern", "`task/{feature}/{task}`", "The name of a task's branch"),
        shared("escalation", "`ask`", "What a blocker or a discovery does to a run: `ask`, `skip` or `pause`"),
        shared("workspace.<name>.path", "detected", "The folder of a workspace in a monorepo"),
        shared("workspace.<name>.dependsOn", "detected", "The workspaces that it uses"),
        shared("workspace.<name>.gate.<gate>", "detected", "A gate that runs in its folder"),
    ]),
    ("Teams and hooks", &[
        personal("sync", "off until the first `sync`", "Whether claims and records go through the remote"),
        personal("remote", "`origin`", "The remote to share through"),
        personal("remotePrefix", "`refs/speckit/`", "Where the state is on the remote. For a host that accepts only branches, set `refs/heads/speckit/` in every clone"),
        shared("lease", "`30m`", "How long a claim lasts without renewal"),
        shared("remoteTimeout", "`2m`", "The limit for each fetch or push of `sync`, a claim or a landing"),
        shared("syncTimeout", "`20s`", "The limit for every other fetch or push. After one hangs, the command leaves the remote alone for five times as long"),
        shared("prePush", "`enforce`", "What the pre-push hook does about a problem: `enforce`, `warn` or `off`"),
    ]),
    ("Watch", &[
        shared("stale", "", "Quiet times before work is stale, written as for `watch --stale`"),
        shared("maxAgents", "`2`", "Live claims up to which agents are dispatched"),
        shared("maxQaRuns", "`20`", "QA runs up to which more are dispatched"),
        personal("notify", "", "A command that gets a JSON object on stdin when work is blocked, unblocked, waiting or finished"),
        personal("schedule", "", "Written by `watch schedule`"),
    ]),
    ("Upkeep", &[
        personal("autoGc", "`true`", "Whether every 25th step starts `gc`"),
        personal("keepCheckpoints", "`14d`", "How long a checkpoint is kept, unless its feature lands first"),
        personal("maxCheckpoints", "`100`", "How many of the checkpoints that steps take are kept"),
        personal("keepAttempts", "`30d`", "How long an attempt that did not pass is kept"),
        personal("keepBackups", "`90d`", "How long what was overwritten, removed or cleared is kept"),
        personal("keepTombstones", "`30d`", "How long the history of a feature's claims is kept after the last is released"),
        personal("keepLogs", "`14d`", "How long transcripts, logs and caches are kept"),
        personal("maxLogSize", "`2m`", "How much of the newest transcripts and logs is kept"),
    ]),
];

pub fn all() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().flat_map(|(_, settings)| *settings)
}

/// By the key's first part alone, so that no spelling of the rest gets past.
pub(super) fn is_personal(key: &str) -> bool {
    let first = |name: &'static str| name.split('.').next().unwrap_or(name);
    let wanted = key.split('.').next().unwrap_or(key);
    all().any(|setting| setting.is_personal && first(setting.name).eq_ignore_ascii_case(wanted))
}
