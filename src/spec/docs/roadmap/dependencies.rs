//! From a planned feature's dependencies as they are written to the ids that they mean.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{Planned, Roadmap, is_numbered_id, milestone_title, too_large, words};
use crate::limits;
use crate::spec::docs::outline::{numbered, opens_with, says_none, slug};

pub(super) fn resolve(roadmap: &mut Roadmap) -> Result<()> {
    let names = Names::of(roadmap);
    let (mut resolved, mut count) = (Vec::new(), 0);
    for feature in roadmap.features() {
        let dependencies = names.resolve(feature);
        count += dependencies.len();
        if count > limits::ROADMAP_DEPENDENCIES {
            return Err(too_large(feature.line, limits::ROADMAP_DEPENDENCIES, "dependencies"));
        }
        resolved.push(dependencies);
    }
    let features = roadmap.milestones.iter_mut().flat_map(|milestone| &mut milestone.features);
    for (feature, dependencies) in features.zip(resolved) {
        feature.dependencies = dependencies;
    }
    Ok(())
}

/// Every way to refer to features: by id, number, name or milestone.
struct Names<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> Names<'a> {
    fn of(roadmap: &'a Roadmap) -> Self {
        let mut names: HashMap<String, Vec<&str>> = HashMap::new();
        for milestone in &roadmap.milestones {
            names
                .entry(milestone.id.clone())
                .or_default()
                .extend(milestone.features.iter().map(|feature| feature.id.as_str()));
            for id in milestone.features.iter().map(|feature| feature.id.as_str()) {
                let short = numbered(id).into_iter().flat_map(|(number, name)| [number.to_string(), slug(name)]);
                short.chain([slug(id)]).for_each(|name| names.entry(name).or_default().push(id));
            }
        }
        Names(names)
    }

    fn resolve(&self, feature: &Planned) -> Vec<String> {
        let mut found = Vec::new();
        for line in feature.dependencies.iter().filter(|line| !says_none(line) || self.0.contains_key(&slug(line))) {
            // Brackets hold remarks, such as "(can run beside 004)", unless nothing else names a feature.
            let parts: Vec<&str> = line.split(['(', ')']).collect();
            let before = found.len();
            for skip in [0, 1] {
                let phrases = parts.iter().skip(skip).step_by(2).flat_map(|part| part.split([',', ';', '+', '&']));
                if found.len() == before {
                    phrases.for_each(|phrase| self.phrase(phrase.trim(), &feature.id, &mut found));
                }
            }
        }
        // Where the search was cut short, all that it found counts, so that the roadmap is refused.
        let (mut seen, is_whole) = (HashSet::new(), found.len() <= limits::ROADMAP_DEPENDENCIES);
        found.retain(|id: &String| !is_whole || seen.insert(id.clone()));
        found
    }

    fn phrase(&self, phrase: &str, own_id: &str, found: &mut Vec<String>) {
        if found.len() > limits::ROADMAP_DEPENDENCIES {
            return;
        }
        // Of its own milestone, a feature can only wait for what comes before it.
        let known =
            |name: &str| Some(self.0.get(name)?.iter().take_while(|id| **id != own_id).map(|id| (*id).to_owned()));
        if let Some(ids) = known(&slug(phrase)) {
            return found.extend(ids);
        }
        if let Some((first, second)) = phrase.split_once(" and ").filter(|_| phrase.len() < 500) {
            return [first, second].iter().for_each(|part| self.phrase(part, own_id, found));
        }
        let names_feature = words(phrase).any(is_numbered_id);
        let quoted: HashSet<&str> = phrase.split('`').skip(1).step_by(2).collect();
        let mut previous = "";
        for word in words(phrase) {
            if found.len() > limits::ROADMAP_DEPENDENCIES {
                return;
            }
            let after = |label| opens_with(previous, label);
            let is_padded = |number: &str| number.len() == 3 && number.starts_with('0');
            let milestone = if after("milestone") {
                milestone_title(&format!("M{}", word.trim_start_matches('M'))).map(|(id, _)| id)
            } else {
                milestone_title(word).map(|(id, _)| id)
            };
            let is_quoted = quoted.contains(word);
            let range = word
                .split_once('-')
                .filter(|(from, to)| is_padded(from) && is_padded(to))
                .and_then(|(from, to)| Some(from.parse::<u64>().ok()?..=to.parse().ok()?));
            let number = word.parse::<u64>().ok().filter(|_| is_padded(word) || after("feature") || after("features"));
            if let Some(range) = range {
                found.extend(range.filter_map(|number| known(&number.to_string())).flatten());
            } else if let Some(name) = milestone.filter(|_| !names_feature).or(number.map(|number| number.to_string()))
            {
                found.extend(known(&name).map_or(vec![word.to_owned()], Iterator::collect));
            } else if let Some(ids) = known(&slug(word)).filter(|_| is_quoted || word.contains(['-', '_'])) {
                found.extend(ids);
            } else if is_numbered_id(word) && (is_quoted || word.starts_with('0') || word == phrase) {
                found.push(word.to_owned());
            }
            previous = word;
        }
    }
}
