//! The task graph. A small one is drawn whole, with titles. A large one is drawn as a graph of its
//! phases and then each phase by itself, which stays readable at hundreds of tasks.

use std::collections::{BTreeSet, HashMap};

use super::html::{Html, legend, markup};
use super::layout::{CARD, Item, PILL, draw};
use super::{folded, meter};
use crate::ops::report::{FeatureReport, Node, Report};
use crate::ops::{status, tasks::State};
use crate::ui::Tone;
use crate::ui::report::content::{self, Table, if_any, plain};

const MOST_DRAWN_WHOLE: usize = 24;
/// With more features than this, only those under way start unfolded.
const FEW_FEATURES: usize = 3;

pub fn section(report: &Report) -> Html {
    let features: Vec<&FeatureReport> = report.features.iter().filter(|feature| !feature.graph.is_empty()).collect();
    if features.is_empty() {
        return Html::default();
    }
    let nodes = || features.iter().flat_map(|feature| &feature.graph);
    let mut key =
        vec![("done", "Done"), ("active", "Active"), ("ready", "Ready"), ("todo", "Todo"), ("blocked", "Blocked")];
    key.retain(|(class, _)| nodes().any(|node| state(node).1 == *class));
    key.extend(nodes().any(|node| node.failures > 0).then_some(("badge", "Failed attempts")));
    key.extend(nodes().filter(|node| node.is_critical).nth(1).map(|_| ("critical", "Critical path")));
    let part = |feature: &&FeatureReport| {
        if content::only(report).is_some() {
            return of_feature(&feature.graph);
        }
        let is_under_way = feature.status.state != status::State::Done && !feature.attempts.is_empty();
        markup!(
            "<details class=feature {}><summary>{}</summary>{}</details>",
            if is_under_way || features.len() <= FEW_FEATURES { "open" } else { "" },
            heading(&content::name(feature), &feature.graph.iter().collect::<Vec<_>>()),
            of_feature(&feature.graph)
        )
    };
    super::section("Task graph", legend(&key), features.iter().map(part).collect())
}

fn state(node: &Node) -> (Tone, &'static str) {
    match node.task.state {
        State::Done => (Tone::Good, "done"),
        State::Active => (Tone::Strong, "active"),
        _ if node.is_blocked => (Tone::Caution, "blocked"),
        State::Ready => (Tone::Plain, "ready"),
        State::Pending => (Tone::Faint, "todo"),
    }
}

fn done_among(nodes: &[&Node]) -> usize {
    nodes.iter().filter(|node| node.task.state == State::Done).count()
}

fn heading(title: &str, nodes: &[&Node]) -> Html {
    let (done, total) = (done_among(nodes), nodes.len());
    markup!("<span class=part><b>{}</b><small>{}/{}</small>{}</span>", title, done, total, meter(done, total))
}

fn of_feature(nodes: &[Node]) -> Html {
    let mut ranked: Vec<&Node> = nodes.iter().collect();
    ranked.sort_by_key(|node| node.rank);
    let mut drawn = match nodes.len() <= MOST_DRAWN_WHOLE {
        true => draw(&task_items(nodes, &ranked), CARD, "Tasks, and what each waits for"),
        false => by_phase(nodes, &ranked),
    };
    let row = |node @ Node { task, .. }: &Node| {
        let (tone, name) = state(node);
        vec![
            plain(&task.id),
            (tone, name.to_owned()),
            plain(&task.title),
            plain(waits_for(node)),
            if_any(node.failures),
        ]
    };
    let heads = ["Task", "State", "Title", "Depends on", "#Failures"];
    drawn += folded(&Table::new("Tasks", &heads, nodes.iter().map(row).collect()));
    drawn
}

fn waits_for(node: &Node) -> String {
    crate::ui::views::listed(&node.task.depends_on, 5, ", ")
}

/// Boxes for the `chosen` tasks, which are in the order of their ranks, with the edges among them.
fn task_items(nodes: &[Node], chosen: &[&Node]) -> Vec<Item> {
    let places: HashMap<usize, usize> = chosen.iter().enumerate().map(|(place, node)| (node.rank, place)).collect();
    let item = |node: &&Node| {
        let (task, class) = (&node.task, state(node).1);
        let needs =
            if task.depends_on.is_empty() { String::new() } else { format!("\nDepends on {}", waits_for(node)) };
        Item {
            name: task.id.clone(),
            text: task.title.clone(),
            tooltip: format!("{} ({class}): {}{needs}", task.id, task.title),
            class,
            is_critical: node.is_critical,
            badge: Some(node.failures).filter(|failures| *failures > 0),
            progress: None,
            after: node.depends_on.iter().filter_map(|on| places.get(&nodes[*on].rank).copied()).collect(),
        }
    };
    chosen.iter().map(item).collect()
}

fn by_phase(nodes: &[Node], ranked: &[&Node]) -> Html {
    let (mut places, mut phases) = (HashMap::new(), Vec::<Vec<&Node>>::new());
    for node in ranked {
        let place = *places.entry(node.task.phase_number).or_insert(phases.len());
        phases.resize(phases.len().max(place + 1), Vec::new());
        phases[place].push(node);
    }
    let item = |(place, members): (usize, &Vec<&Node>)| {
        let needed = members.iter().flat_map(|node| &node.depends_on).map(|on| places[&nodes[*on].task.phase_number]);
        phase_item(members, needed.filter(|other| *other < place).collect())
    };
    let items: Vec<Item> = phases.iter().enumerate().map(item).collect();
    let mut drawn =
        if items.len() > 1 { draw(&items, CARD, "Phases, and what each waits for") } else { Html::default() };
    phases.sort_by_key(|members| members[0].task.phase_number);
    // While work is left, the phases that are done make way for it.
    let is_finished = done_among(ranked) == ranked.len();
    for members in &phases {
        let tasks = draw(&task_items(nodes, members), PILL, "The phase's tasks, and what each waits for");
        let unfolded = if is_finished || done_among(members) < members.len() { "open" } else { "" };
        let heading = heading(&members[0].task.phase, members);
        drawn += markup!("<details class=phase {}><summary>{}</summary>{}</details>", unfolded, heading, tasks);
    }
    drawn
}

fn phase_item(members: &[&Node], after: BTreeSet<usize>) -> Item {
    let (task, done) = (&members[0].task, done_among(members));
    let has = |class: &&str| members.iter().any(|node| state(node).1 == *class);
    let (name, text) = task.phase.split_once(": ").unwrap_or(("Tasks", &task.phase));
    Item {
        name: format!("{name} · {done}/{}", members.len()),
        text: text.to_owned(),
        tooltip: format!("{}\n{done} of {} done", task.phase, members.len()),
        class: ["blocked", "active", "ready", "todo"].into_iter().find(has).unwrap_or("done"),
        is_critical: members.iter().any(|node| node.is_critical),
        badge: None,
        progress: Some(done as f64 / members.len() as f64),
        after: after.into_iter().collect(),
    }
}
