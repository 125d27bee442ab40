//! The task graph as Mermaid and as DOT. Nodes are named by number and all text is a quoted label,
//! so no title can become syntax.

use std::collections::HashMap;

use super::text::on_one_line;
use crate::ops::graph::{Node, Report};
use crate::ops::tasks::State;

const LONGEST_TITLE: usize = 48;

fn fill(state: State) -> &'static str {
    match state {
        State::Pending => "#f3f4f6",
        State::Ready => "#dbeafe",
        State::Active => "#fde68a",
        State::Done => "#bbf7d0",
    }
}

struct Drawing<'a> {
    /// Each epic's title and its tasks, each with its number.
    epics: Vec<(&'a str, Vec<(usize, &'a Node)>)>,
    /// From a task to one that depends on it, and whether that is on the critical path.
    edges: Vec<(usize, usize, bool)>,
    /// From a feature to one that depends on it, as indexes into `epics`.
    between_epics: Vec<(usize, usize)>,
}

impl Drawing<'_> {
    fn of(report: &Report) -> Drawing<'_> {
        let numbered: Vec<(usize, &Node)> = report.tasks.iter().enumerate().collect();
        let numbers: HashMap<&str, usize> = numbered.iter().map(|(number, node)| (node.id.as_str(), *number)).collect();
        let critical: HashMap<&String, &String> =
            report.critical_path.windows(2).map(|pair| (&pair[0], &pair[1])).collect();
        let mut edges = Vec::new();
        for (to, node) in &numbered {
            edges.extend(
                node.depends_on.iter().map(|on| (numbers[on.as_str()], *to, critical.get(on) == Some(&&node.id))),
            );
        }
        let groups = numbered.chunk_by(|one, other| one.1.epic == other.1.epic);
        let epics: Vec<_> = groups.map(|group| (group[0].1.epic.as_str(), group.to_vec())).collect();
        let place = |title: &String| epics.iter().position(|(epic, _)| epic == title);
        let features = report.teams.iter().filter(|_| report.feature.is_none());
        let between =
            features.flat_map(|team| team.depends_on.iter().filter_map(|on| place(on).zip(place(&team.epic))));
        Drawing { between_epics: between.collect(), epics, edges }
    }
}

fn label(node: &Node) -> String {
    let title: String = node.title.chars().take(LONGEST_TITLE).collect();
    let id = node.id.strip_prefix(&format!("{}:", node.feature)).unwrap_or(&node.id);
    format!("{id} {title}{}", if title.len() < node.title.len() { "…" } else { "" })
}

pub fn mermaid(report: &Report) -> String {
    let quoted = |text: &str| {
        let plain = |c: char| {
            if c.is_ascii_punctuation() && !"./-_,".contains(c) { format!("#{};", c as u32) } else { c.into() }
        };
        format!("\"{}\"", on_one_line(text).chars().map(plain).collect::<String>())
    };
    let (drawing, mut lines) = (Drawing::of(report), vec!["flowchart TD".to_owned()]);
    for (number, (title, nodes)) in drawing.epics.iter().enumerate() {
        lines.push(format!("  subgraph e{number}[{}]", quoted(title)));
        let line = |(number, node): &(usize, &Node)| {
            format!("    t{number}[{}]:::{}", quoted(&label(node)), node.state.name())
        };
        lines.extend(nodes.iter().map(line).chain(["  end".to_owned()]));
    }
    for &(from, to, is_critical) in &drawing.edges {
        lines.push(format!("  t{from} {} t{to}", if is_critical { "==>" } else { "-->" }));
    }
    lines.extend(drawing.between_epics.iter().map(|(from, to)| format!("  e{from} --> e{to}")));
    for state in [State::Pending, State::Ready, State::Active, State::Done] {
        lines.push(format!("  classDef {} fill:{},color:#111", state.name(), fill(state)));
    }
    lines.join("\n") + "\n"
}

pub fn dot(report: &Report) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", on_one_line(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
    };
    let head = ["digraph tasks {", "  compound=true;", "  node [shape=box, style=\"rounded,filled\"];"];
    let (drawing, mut lines) = (Drawing::of(report), head.map(str::to_owned).to_vec());
    for (number, (title, nodes)) in drawing.epics.iter().enumerate() {
        lines.push(format!("  subgraph cluster_{number} {{\n    label={};", quoted(title)));
        let line = |(number, node): &(usize, &Node)| {
            format!("    t{number} [label={}, fillcolor=\"{}\"];", quoted(&label(node)), fill(node.state))
        };
        lines.extend(nodes.iter().map(line).chain(["  }".to_owned()]));
    }
    for &(from, to, is_critical) in &drawing.edges {
        lines.push(format!("  t{from} -> t{to}{};", if is_critical { " [penwidth=3]" } else { "" }));
    }
    for &(from, to) in &drawing.between_epics {
        let (tails, heads) = (&drawing.epics[from].1, &drawing.epics[to].1);
        lines.push(format!(
            "  t{} -> t{} [ltail=cluster_{from}, lhead=cluster_{to}];",
            tails[tails.len() - 1].0,
            heads[0].0
        ));
    }
    lines.join("\n") + "\n}\n"
}
