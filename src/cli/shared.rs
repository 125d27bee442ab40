//! Arguments that several commands take.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::catalog::{Context, Target};
use crate::config::{parse_dollars, parse_duration};
use crate::error::Exit;
use crate::ops::run::{DEFAULT_STEPS, Report, Request};
use crate::runner::Options;
use crate::ui::Ui;

#[derive(clap::Args, Default)]
pub struct FeatureArg {
    /// A feature's id, or its number or name if that is unique
    #[arg(value_name = "FEATURE")]
    feature: Option<String>,

    /// The same as FEATURE
    #[arg(long, value_name = "FEATURE", conflicts_with = "feature", hide_short_help = true)]
    spec_name: Option<String>,
}

impl FeatureArg {
    pub fn get(&self) -> Option<&str> {
        self.feature.as_deref().or(self.spec_name.as_deref())
    }
}

#[derive(clap::Args, Default)]
pub struct TargetArgs {
    #[command(flatten)]
    feature: FeatureArg,

    /// The features of this milestone of docs/MILESTONES.md, in order
    #[arg(long, value_name = "M", conflicts_with_all = ["feature", "spec_name"])]
    milestone: Option<String>,
}

impl TargetArgs {
    pub fn get(&self) -> Target {
        Target { feature: self.feature.get().map(str::to_owned), milestone: self.milestone.clone() }
    }
}

// Not a doc comment, which clap would show as the summary of every command that has these.
// Flags that override the settings that bear on what the next step is.
#[derive(clap::Args)]
pub struct PolicyArgs {
    /// Take a whole phase or one task in each implement step
    #[arg(long, value_parser = ["phase", "task"])]
    unit: Option<String>,

    /// Leave out these optional steps, separated by commas
    #[arg(long, value_name = "STEPS")]
    skip: Option<String>,

    /// Rate the feature so, which decides its optional steps
    #[arg(long, value_parser = ["low", "medium", "high"])]
    rating: Option<String>,

    /// Do optional tasks too
    #[arg(long)]
    optional: bool,

    /// Put this many of the latest progress.md entries in a prompt [default: 20]
    #[arg(long, value_name = "N")]
    progress_tail: Option<usize>,

    /// Go on although this gate fails already; the work stays unverified until it passes
    #[arg(long, value_name = "GATE", value_delimiter = ',')]
    pub allow_red: Vec<String>,
}

impl PolicyArgs {
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        let flags = [
            ("unit", self.unit.clone()),
            ("skip", self.skip.clone()),
            ("rating", self.rating.clone()),
            ("optionalTasks", self.optional.then(|| "true".to_owned())),
            ("progressTail", self.progress_tail.map(|count| count.to_string())),
        ];
        flags.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

// What `step` and `run` have in common.
#[derive(clap::Args)]
pub struct WorkArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// Start a new feature from this description
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["feature", "spec_name", "milestone"])]
    describe: Option<String>,

    /// How a finished feature reaches the base branch
    #[arg(long, value_name = "HOW", value_parser = ["local", "pr", "push", "none"])]
    land: Option<String>,

    /// Build the feature on this branch
    #[arg(long, value_name = "NAME", conflicts_with = "milestone")]
    branch: Option<String>,

    #[command(flatten)]
    agent: AgentArgs,
}

// What every command that runs agents takes.
#[derive(clap::Args)]
pub struct AgentArgs {
    /// The coding agent: claude, codex, gemini, opencode or copilot
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// The agent's model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,

    /// Take the recommendation wherever you would be asked about the spec or the plan, and start --jobs at once
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    policy: PolicyArgs,

    /// Stop after this long, such as 90m or 8h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_time: Option<Duration>,

    /// Stop when the feature has cost this many US dollars, earlier runs included
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_cost: Option<f64>,
}

impl WorkArgs {
    pub fn context(&self) -> Result<Context> {
        let mut context = self.agent.context(self.land.clone().map(|how| ("land", how)).as_slice())?;
        context.policy.lands_new = self.land.is_some();
        Ok(context)
    }

    pub fn request(&self) -> Request {
        let mut request =
            Request { target: self.target.get(), describe: self.describe.clone(), ..self.agent.request() };
        request.options.branch.clone_from(&self.branch);
        request
    }
}

impl AgentArgs {
    pub fn context(&self, more: &[(&'static str, String)]) -> Result<Context> {
        let mut flags = [&self.policy.flags(), more].concat();
        let chosen = [("agent", &self.agent), ("model", &self.model)];
        flags.extend(chosen.into_iter().filter_map(|(key, value)| Some((key, value.clone()?))));
        flags.extend(self.agent.is_some().then(|| ("agentCommand", String::new())));
        super::open_for_work(&flags)
    }

    pub fn request(&self) -> Request {
        let options = Options {
            allow_red: self.policy.allow_red.clone(),
            max_cost: self.max_cost,
            deadline: self.max_time.map(|time| Instant::now() + time),
            yes: self.yes,
            ..Options::default()
        };
        Request { options, max_iterations: DEFAULT_STEPS, ..Request::default() }
    }
}

/// Shows a run's report. Even a run that could not start ends with the line that shell loops read.
pub fn show_run(ui: &Ui, report: Result<Report>) -> Result<Exit> {
    ui.show(&report.unwrap_or_else(|error| Report::not_started(&error)))
}
