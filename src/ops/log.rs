//! `log`: what has happened, and with `--follow` what is happening.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::Context;
use crate::git::Oid;
use crate::process::interrupt;
use crate::runner::agent::activity_of;
use crate::store::{Event, FEATURES, Happened, Timestamp};

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Line {
    Event(Box<Event>),
    Activity { r#type: &'static str, timestamp: Timestamp, feature: String, text: String },
}

/// Where the events of one feature, or of all, end now.
fn tips(context: &Context, feature: Option<&str>) -> Result<Vec<Oid>> {
    match feature {
        Some(feature) => Ok(Vec::from_iter(context.store().recorded(feature)?.tip)),
        None => Ok(context.repo.list_refs(FEATURES)?.into_iter().map(|(_, tip)| tip).collect()),
    }
}

/// Each feature's events in their own order, and features interleaved by time.
fn events(context: &Context, tips: &[Oid]) -> Result<Vec<(Oid, Event)>> {
    let mut all = Vec::new();
    for tip in tips {
        let mut latest = Timestamp::default();
        all.extend(context.store().events(&[*tip])?.into_iter().map(|(id, event)| {
            latest = latest.max(event.timestamp);
            (latest, id, event)
        }));
    }
    all.sort_by_key(|(time, ..)| *time);
    Ok(all.into_iter().map(|(_, id, event)| (id, event)).collect())
}

/// A running step's transcript, and how much of it has been shown.
struct Transcript {
    feature: String,
    agent: String,
    clock: u64,
    offset: u64,
}

impl Transcript {
    fn read_on(&mut self, context: &Context, show: &mut dyn FnMut(Line) -> Result<()>) -> Result<()> {
        let Ok(mut file) = std::fs::File::open(context.store().transcript_path(&self.feature, self.clock)) else {
            return Ok(());
        };
        file.seek(SeekFrom::Start(self.offset))?;
        let (mut reader, mut line) = (BufReader::new(file), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            if let Some(text) = activity_of(&self.agent, String::from_utf8_lossy(&line).trim_end()) {
                show(Line::Activity {
                    r#type: "activity",
                    timestamp: Timestamp::now(),
                    feature: self.feature.clone(),
                    text,
                })?;
            }
            line.clear();
        }
        Ok(())
    }
}

/// Shows the events, oldest first. With `follow`, goes on with new ones and with what running agents
/// do, until the run that it has seen ends or it is interrupted.
pub fn log(
    context: &Context,
    feature: Option<&str>,
    follow: bool,
    show: &mut dyn FnMut(Line) -> Result<()>,
) -> Result<()> {
    let feature = feature.map(|wanted| context.catalog()?.find(wanted)).transpose()?.map(|folder| folder.id);
    let (mut seen, mut known_tips) = (HashSet::new(), HashSet::new());
    let mut running: HashMap<String, Transcript> = HashMap::new();
    let (mut is_backlog, mut has_seen_a_run) = (true, false);
    loop {
        let is_held = follow && is_held(context, feature.as_deref())?;
        let mut moved = tips(context, feature.as_deref())?;
        moved.retain(|tip| known_tips.insert(*tip));
        for (_, event) in events(context, &moved)?.into_iter().filter(|(id, _)| seen.insert(*id)) {
            let lane = |lane: &str| format!("{}\0{lane}", event.feature);
            let ended = match &event.happened {
                Happened::StepStarted { work, agent, .. } => running.insert(
                    lane(&work.lane),
                    Transcript { feature: event.feature.clone(), agent: agent.clone(), clock: event.clock, offset: 0 },
                ),
                Happened::StepPassed(passed) => running.remove(&lane(&passed.work.lane)),
                Happened::StepFailed(failed) => running.remove(&lane(&failed.work.lane)),
                Happened::StepSkipped { .. } => running.remove(&lane("")),
                _ => None,
            };
            ended.filter(|_| !is_backlog).map(|mut transcript| transcript.read_on(context, show)).transpose()?;
            show(Line::Event(Box::new(event)))?;
        }
        if !follow {
            return Ok(());
        }
        running.values_mut().try_for_each(|transcript| transcript.read_on(context, show))?;
        if (has_seen_a_run && !is_held) || !interrupt::sleep(Duration::from_millis(250)) {
            return Ok(());
        }
        (is_backlog, has_seen_a_run) = (false, has_seen_a_run || (is_held && feature.is_some()));
    }
}

fn is_held(context: &Context, feature: Option<&str>) -> Result<bool> {
    feature.map_or(Ok(false), |feature| Ok(!context.store().live_claims(feature)?.is_empty()))
}
