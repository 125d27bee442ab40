//! The user's choices, as far as they bear on the decision.

use super::steps::profile;
use crate::config::{Escalation, Land, Settings, Unit};
use crate::spec::docs::traits::Rating;
use crate::store::Step;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub skip: Vec<Step>,
    pub unit: Option<Unit>,
    pub optional_tasks: bool,
    pub land: Option<Land>,
    pub rating: Option<Rating>,
    pub escalation: Escalation,
    /// Run the steps of `complete` in place of landing.
    pub wrap_up: bool,
    /// Land a feature from `new` like any other.
    pub lands_new: bool,
    pub max_rounds: usize,
    pub max_retries: u32,
}

impl Policy {
    pub fn new(settings: &Settings) -> anyhow::Result<Policy> {
        let optional = || Step::ALL.iter().copied().filter(|step| profile(*step).optional);
        let named = |name: &String| {
            optional().find(|step| step.name() == name).ok_or_else(|| {
                let known = optional().map(Step::name).collect::<Vec<_>>().join(", ");
                settings.values.invalid("skip", format!("{name} is not an optional step; those are {known}"))
            })
        };
        Ok(Policy {
            skip: settings.skip.iter().map(named).collect::<Result<_, _>>()?,
            unit: settings.unit,
            optional_tasks: settings.optional_tasks,
            land: settings.land,
            rating: settings.values.parsed("rating")?,
            escalation: settings.values.parsed("escalation")?.unwrap_or_default(),
            wrap_up: false,
            lands_new: false,
            max_rounds: settings.values.parsed("maxRounds")?.unwrap_or(5),
            max_retries: settings.max_retries,
        })
    }

    /// Whether a feature stops until its proposed tasks are approved or dismissed.
    pub fn waits_for_discoveries(&self) -> bool {
        self.escalation != Escalation::Skip && !self.wrap_up
    }
}
