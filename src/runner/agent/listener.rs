//! Folds an agent's events into its reply, and decides when to stop waiting for it.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use super::event::{Event, headline};
use super::{Ending, Reply, Usage, refusal};
use crate::limits;
use crate::process::{End, Excerpt, Flow};

const MAX_ERROR_BYTES: usize = 2000;
/// How many tool calls are remembered, and how many refusals reported.
const MAX_CALLS: usize = 200;
/// How long an agent that has work to lose may retry against a limit.
const LIMIT_PATIENCE: Duration = Duration::from_secs(90);
/// How long one that has done nothing yet gets, to say when the limit lifts.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub struct Listener<'a> {
    activity: &'a mut dyn FnMut(&str),
    /// The working folder with a separator, to shorten paths by.
    root: String,
    /// How long the process may outlive its verdict.
    grace: Duration,
    budget_usd: Option<f64>,
    ran_out_of_budget: bool,
    calls: VecDeque<(String, String)>,
    denied: Vec<String>,
    message: Option<String>,
    /// The pieces of a message that is still coming.
    parts: Option<Excerpt>,
    usage: Usage,
    resets_at: Option<i64>,
    /// Why requests have been failing since the agent last got anywhere.
    trouble: Option<Ending>,
    verdict: Option<Ending>,
    /// What to tell the supervisor after this line.
    flow: Flow,
}

impl<'a> Listener<'a> {
    pub fn new(cwd: &Path, grace: Duration, budget_usd: Option<f64>, activity: &'a mut dyn FnMut(&str)) -> Self {
        Listener {
            activity,
            root: cwd.join("").display().to_string(),
            grace,
            budget_usd,
            ran_out_of_budget: false,
            calls: VecDeque::new(),
            denied: Vec::new(),
            message: None,
            parts: None,
            usage: Usage::default(),
            resets_at: None,
            trouble: None,
            verdict: None,
            flow: Flow::Continue,
        }
    }

    pub fn hear(&mut self, events: impl IntoIterator<Item = Event>) -> Flow {
        self.hear_afterwards(events);
        let is_over_budget = self.usage.cost_usd.zip(self.budget_usd).is_some_and(|(cost, budget)| cost >= budget);
        if is_over_budget && self.verdict.is_none() {
            self.ran_out_of_budget = true;
            self.flow = Flow::Stop;
        }
        std::mem::replace(&mut self.flow, Flow::Continue)
    }

    /// Takes in what is learnt once the process has gone, when there is nothing left to stop.
    pub fn hear_afterwards(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.apply(event));
    }

    /// Shows a line that is no event. A script that prints after its agent's verdict has not hung.
    pub fn hear_text(&mut self, line: &str) -> Flow {
        self.show(line);
        if self.has_verdict() { Flow::StopAfter(self.grace) } else { Flow::Continue }
    }

    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    fn is_refused(&self) -> bool {
        matches!(self.trouble, Some(Ending::Limited { .. } | Ending::Unauthorized(_)))
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Tool { id, action } => {
                self.close_message();
                self.progress();
                let action = self.show(&action.replace(&self.root, "")).unwrap_or_default();
                self.calls.truncate(MAX_CALLS - 1);
                self.calls.push_front((id, action));
            }
            Event::Refused(id) => {
                if let Some((_, action)) = self.calls.iter().find(|(call, _)| *call == id)
                    && self.denied.len() < MAX_CALLS
                    && !self.denied.contains(action)
                {
                    self.denied.push(action.clone());
                }
            }
            Event::Message(text) => {
                self.progress();
                self.say(&text);
            }
            Event::MessagePart(text) => {
                self.progress();
                self.parts.get_or_insert_with(|| Excerpt::new(limits::REPLY_BYTES)).push(text.as_bytes());
            }
            Event::Answer(text) => self.message = Some(Excerpt::of(&text, limits::REPLY_BYTES)),
            Event::Spent(usage) => self.usage += usage,
            Event::SpentInAll(usage) => self.usage = usage,
            Event::ResetsAt(moment) => self.resets_at = Some(moment),
            Event::Retrying(trouble) => self.retrying(trouble),
            Event::Ended(ending) => {
                self.close_message();
                self.verdict = Some(ending);
                self.flow = Flow::StopAfter(self.grace);
            }
        }
    }

    /// The agent is at work, whatever it said before.
    fn progress(&mut self) {
        if self.trouble.take().is_some() | self.verdict.take().is_some() {
            self.flow = Flow::StopAfter(Duration::MAX);
        }
    }

    fn retrying(&mut self, trouble: Ending) {
        let is_repeat = self.trouble.as_ref().map(std::mem::discriminant) == Some(std::mem::discriminant(&trouble));
        match trouble {
            // An error of no known kind does not call off the stop that a known one began.
            Ending::Failed(_) if self.is_refused() => return,
            _ if self.has_verdict() => {}
            // One retry is allowed, since that is how an expired token gets renewed.
            Ending::Unauthorized(_) if is_repeat => self.flow = Flow::Stop,
            Ending::Limited { .. } if !is_repeat => {
                self.flow = Flow::StopAfter(if self.calls.is_empty() { LAST_WORDS } else { LIMIT_PATIENCE });
            }
            _ => {}
        }
        self.trouble = Some(trouble);
    }

    fn close_message(&mut self) {
        if let Some(parts) = self.parts.take() {
            self.say(&parts.into_text());
        }
    }

    fn say(&mut self, text: &str) {
        if self.show(text).is_some() {
            self.message = Some(Excerpt::of(text, limits::REPLY_BYTES));
        }
    }

    fn show(&mut self, text: &str) -> Option<String> {
        headline(text).inspect(|line| (self.activity)(line))
    }

    /// `stdout` is what the agent printed there that was no event.
    pub fn reply(mut self, end: End, stdout: String, stderr: &str) -> Reply {
        self.close_message();
        let mut ending = self.ending(end, &stdout, stderr);
        if let Ending::Limited { resets_at, .. } = &mut ending {
            *resets_at = self.resets_at.or(*resets_at);
        }
        if let Ending::Failed(message) | Ending::Unauthorized(message) | Ending::Limited { message, .. } = &mut ending {
            *message = Excerpt::of(anstream::adapter::strip_str(message).to_string().trim(), MAX_ERROR_BYTES);
        }
        let lingered = ending == Ending::Finished && end != End::Exited(0);
        Reply { ending, lingered, text: self.message.unwrap_or(stdout), usage: self.usage, denied: self.denied }
    }

    fn ending(&mut self, end: End, stdout: &str, stderr: &str) -> Ending {
        let printed = || [stdout.trim(), stderr.trim()].join("\n").trim().to_owned();
        let failure = |how: String| match printed() {
            output if output.is_empty() => Ending::Failed(format!("it {how} and printed no error")),
            output => Ending::Failed(format!("it {how}: {output}")),
        };
        // A closing error is often vaguer than the failed request before it, but better worded.
        let explained = |trouble: Option<Ending>, said: String| match trouble {
            Some(Ending::Unauthorized(_)) => Ending::Unauthorized(said),
            Some(Ending::Limited { .. }) => refusal::limited(said),
            _ => Ending::Failed(said),
        };
        // An agent that we end reports that as its own failure, which would hide why we did.
        let was_refused = end == End::Stopped && self.is_refused();
        let verdict = self.verdict.take().filter(|verdict| match verdict {
            Ending::Failed(_) => !was_refused && end != End::TimedOut,
            // Copilot shuts down in good order, and calls that a success.
            Ending::Finished => !was_refused,
            _ => true,
        });
        match (end, verdict, self.trouble.take()) {
            (End::Interrupted, ..) => Ending::Interrupted,
            (End::Stopped, ..) if self.ran_out_of_budget => Ending::OverBudget,
            (_, Some(Ending::Failed(said)), trouble) => explained(trouble, said),
            (_, Some(verdict), _) if verdict != Ending::Finished => verdict,
            (End::Exited(0), ..) | (End::Stopped | End::TimedOut, Some(_), _) => Ending::Finished,
            (_, _, Some(Ending::Unauthorized(said))) if said.is_empty() => Ending::Unauthorized(printed()),
            (_, _, Some(trouble @ (Ending::Limited { .. } | Ending::Unauthorized(_)))) => trouble,
            (End::TimedOut, ..) => Ending::TimedOut,
            (End::Signalled(signal), ..) => failure(format!("was ended by signal {signal}")),
            (_, _, Some(trouble)) => trouble,
            (End::Stopped, ..) => failure("was stopped".to_owned()),
            (End::Exited(code), ..) => refusal::in_output(stderr)
                .or_else(|| refusal::in_output(stdout))
                .unwrap_or_else(|| failure(format!("exited with status {code}"))),
        }
    }
}
