//! A row for each worker, with a bar for each attempt. Long pauses are cut out and marked, since a
//! night between two runs would otherwise leave no room for the work.

use std::collections::BTreeMap;

use super::html::{Html, markup};
use super::{in_order, result_class, result_legend, tooltip};
use crate::ops::report::{Attempt, Report, busy_periods};
use crate::store::Timestamp;
use crate::ui::report::units::time;

/// The least width of the bars' area on a desktop, by which it is judged whether a label fits.
const TRACK_PIXELS: f64 = 900.0;
const LETTER_PIXELS: f64 = 6.6;

/// Turns moments into seconds on an axis that lacks the long pauses.
struct Axis {
    /// The start of each unbroken stretch, its place on the axis, and the pause before it.
    stretches: Vec<(Timestamp, f64, f64)>,
    length: f64,
}

impl Axis {
    fn new(report: &Report) -> Axis {
        let longest_pause = (report.effort.active_seconds / 20.0).max(5.0);
        let (mut axis, mut last_end) = (Axis { stretches: Vec::new(), length: 0.0 }, None);
        for (from, to) in busy_periods(report.attempts().map(|(_, attempt)| attempt)) {
            match last_end.replace(to).map(|end| from.since(end).as_secs_f64()) {
                Some(pause) if pause <= longest_pause => axis.length += pause,
                pause => axis.stretches.push((from, axis.length, pause.unwrap_or(0.0))),
            }
            axis.length += to.since(from).as_secs_f64();
        }
        Axis { length: axis.length.max(0.001), ..axis }
    }

    fn percent(&self, seconds: f64) -> f64 {
        100.0 * seconds / self.length
    }

    fn place(&self, moment: Timestamp) -> f64 {
        let (start, place, _) = self.stretches[self.stretches.partition_point(|(start, ..)| *start <= moment) - 1];
        self.percent(place + moment.since(start).as_secs_f64())
    }

    fn ticks(&self) -> Html {
        const ROUND: [f64; 16] =
            [0.1, 0.5, 1., 2., 5., 10., 30., 60., 120., 300., 600., 900., 1800., 3600., 7200., 14400.];
        let least = self.length / 9.0;
        let step = ROUND.into_iter().find(|step| *step >= least).unwrap_or((least / 36000.0).ceil() * 36000.0);
        let marks = (0..).map(|count| f64::from(count) * step).take_while(|seconds| *seconds < self.length * 0.97);
        let tick = |seconds| {
            let label = time(seconds).replace(" 00s", "").replace(" 00m", "");
            markup!("<span class=tick style='left:{}%'>{}</span>", self.percent(seconds), label)
        };
        marks.map(tick).collect()
    }

    fn pauses(&self) -> Html {
        const LABEL_PERCENT: f64 = 12.0;
        let mut free_from = 0.0;
        let mark = |(_, place, pause): &(Timestamp, f64, f64)| {
            let (left, words) = (self.percent(*place), format!("{} pause", time(*pause)));
            let has_room = left >= free_from;
            free_from = if has_room { left + LABEL_PERCENT } else { free_from };
            let label = if has_room { words.as_str() } else { "" };
            markup!("<span class=pause style='left:{}%' title='{}'><small>{}</small></span>", left, words, label)
        };
        self.stretches.iter().skip(1).map(mark).collect()
    }
}

/// One line of bars that do not overlap.
struct Track {
    free_from: Timestamp,
    seconds: f64,
    bars: Html,
}

pub fn section(report: &Report) -> Html {
    let Some((from, to)) = report.effort.started.zip(report.effort.ended) else { return Html::default() };
    let axis = Axis::new(report);
    // By length first, so that `worker 10` comes after `worker 9`.
    let mut workers: BTreeMap<(usize, &str), Vec<Track>> = BTreeMap::new();
    for (feature, attempt) in in_order(report) {
        let tracks = workers.entry((attempt.worker.len(), &attempt.worker)).or_default();
        let index = tracks.iter().position(|track| track.free_from <= attempt.started).unwrap_or(tracks.len());
        if index == tracks.len() {
            tracks.push(Track { free_from: from, seconds: 0.0, bars: Html::default() });
        }
        let (track, width) = (&mut tracks[index], axis.percent(attempt.seconds));
        (track.free_from, track.seconds) = (attempt.ended(), track.seconds + attempt.seconds);
        track.bars += markup!(
            "<i class='{}' style='left:{}%;width:{}%' title='{}'>{}</i>",
            result_class(attempt),
            axis.place(attempt.started),
            width,
            tooltip(feature, attempt),
            label(attempt, width / 100.0 * TRACK_PIXELS)
        );
    }
    let rows = workers.iter().flat_map(|((_, name), tracks)| tracks.iter().map(move |track| (name, track)));
    let rows = rows.map(|(name, track)| {
        markup!(
            "\n<div class=worker><b title='{0}'>{0}</b><div>{1}</div><small>{2}</small></div>",
            name,
            track.bars,
            time(track.seconds)
        )
    });
    let body = markup!(
        "<div class=scroll><div class=timeline><div class=axis>{}{}</div>{}</div></div><p class=note>From {} to {}.</p>",
        axis.ticks(),
        axis.pauses(),
        rows.collect::<Html>(),
        from.to_string(),
        to.to_string()
    );
    super::section("Timeline", result_legend(report), body)
}

/// The longest name of the attempt that fits in its bar.
fn label(attempt: &Attempt, pixels: f64) -> String {
    let names = [attempt.label.clone(), attempt.tasks.join(" "), attempt.step.to_string()];
    let fits = |name: &String| !name.is_empty() && name.chars().count() as f64 * LETTER_PIXELS + 6.0 <= pixels;
    names.into_iter().find(fits).unwrap_or_default()
}
