//! Draws a graph without cycles from left to right: a box stands one column after the last that it
//! waits for. Columns wrap like words in a text, so a long chain needs no sideways scrolling.
//! A column that would be too tall is set as a framed block, and its edges meet the frame.

use std::collections::BTreeSet;

use super::html::{Html, markup};
use crate::ui::text::{fitted, on_one_line, wrapped};

const WIDTH: f64 = 1072.0;
/// Room at both sides for the line that leads from one row of columns to the next.
const MARGIN: f64 = 26.0;
const BETWEEN_LINES: f64 = 30.0;
const BETWEEN_BOXES: f64 = 7.0;
const FRAME: f64 = 5.0;

pub struct Item {
    pub name: String,
    /// Shown under the name, where the box has room.
    pub text: String,
    pub tooltip: String,
    pub class: &'static str,
    pub is_critical: bool,
    pub badge: Option<usize>,
    /// The share that is done, for a box that stands for several tasks.
    pub progress: Option<f64>,
    /// Indexes of earlier items.
    pub after: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Size {
    width: f64,
    height: f64,
    columns: usize,
    /// The most boxes in a column that is not set as a block.
    tallest: usize,
    text_lines: usize,
}

pub const CARD: Size = Size { width: 146.0, height: 62.0, columns: 6, tallest: 6, text_lines: 2 };
pub const PILL: Size = Size { width: 50.0, height: 22.0, columns: 14, tallest: 4, text_lines: 0 };

/// Where a box's edges meet it, or its frame.
#[derive(Clone, Copy, Default)]
struct Ports {
    line: usize,
    left: f64,
    right: f64,
    y: f64,
}

/// The boxes of one depth.
struct Block<'a> {
    members: &'a [usize],
    first_column: usize,
    columns: usize,
    rows: usize,
}

/// The items of each column, each near those that it waits for.
fn columns(items: &[Item]) -> Vec<Vec<usize>> {
    let (mut depths, mut columns) = (Vec::<usize>::new(), Vec::<Vec<usize>>::new());
    for (index, item) in items.iter().enumerate() {
        let depth = item.after.iter().map(|on| depths[*on] + 1).max().unwrap_or(0);
        depths.push(depth);
        columns.resize(columns.len().max(depth + 1), Vec::new());
        columns[depth].push(index);
    }
    let mut heights = vec![0.0; items.len()];
    for column in &mut columns {
        for &index in column.iter() {
            let after = &items[index].after;
            heights[index] = after.iter().map(|on| heights[*on]).sum::<f64>() / after.len().max(1) as f64;
        }
        column.sort_by(|one, other| heights[*one].total_cmp(&heights[*other]));
        column.iter().enumerate().for_each(|(row, index)| heights[*index] = row as f64 - column.len() as f64 / 2.0);
    }
    columns
}

fn into_lines(columns: &[Vec<usize>], size: Size) -> Vec<Vec<Block<'_>>> {
    let (mut lines, mut used) = (Vec::<Vec<Block>>::new(), size.columns);
    for members in columns {
        let wide = members.len().div_ceil(size.tallest).min(size.columns);
        if used + wide > size.columns {
            lines.push(Vec::new());
            used = 0;
        }
        let block = Block { members, first_column: used, columns: wide, rows: members.len().div_ceil(wide) };
        lines.last_mut().expect("the first block begins a line").push(block);
        used += wide;
    }
    lines
}

/// The boxes that are placed so far.
struct Canvas<'a> {
    items: &'a [Item],
    size: Size,
    margin: f64,
    ports: Vec<Ports>,
    frames: Html,
    boxes: Html,
}

impl Block<'_> {
    fn height(&self, size: Size) -> f64 {
        self.rows as f64 * (size.height + BETWEEN_BOXES) - BETWEEN_BOXES
    }
}

impl Canvas<'_> {
    /// Sets a block on its `line`, centred on that line's `middle`.
    fn place(&mut self, block: &Block, line: usize, middle: f64) {
        let (size, is_framed) = (self.size, block.columns > 1);
        let stride = (WIDTH - 2.0 * self.margin - size.width) / (size.columns - 1) as f64;
        let (width, height) = ((block.columns - 1) as f64 * stride + size.width, block.height(size));
        let (left, top) = (self.margin + block.first_column as f64 * stride, middle - height / 2.0);
        let step = if is_framed { (width + BETWEEN_BOXES) / block.columns as f64 } else { stride };
        let own = Size { width: if is_framed { step - BETWEEN_BOXES } else { size.width }, ..size };
        let frame = is_framed.then_some(Ports { line, left: left - FRAME, right: left + width + FRAME, y: middle });
        for (place, &index) in block.members.iter().enumerate() {
            let x = left + (place % block.columns) as f64 * step;
            let y = top + (place / block.columns) as f64 * (size.height + BETWEEN_BOXES);
            self.ports[index] =
                frame.unwrap_or(Ports { line, left: x, right: x + size.width, y: y + size.height / 2.0 });
            self.boxes += boxed(&self.items[index], (x, y), own);
        }
        if let Some(frame) = frame {
            self.frames += markup!(
                "<rect class=frame x='{}' y='{}' width='{}' height='{}' rx='9'/>",
                frame.left,
                top - FRAME,
                frame.right - frame.left,
                height + 2.0 * FRAME
            );
        }
    }
}

pub fn draw(items: &[Item], size: Size, description: &str) -> Html {
    let columns = columns(items);
    let lines = into_lines(&columns, size);
    let margin = if lines.len() > 1 || size.text_lines == 0 { MARGIN } else { FRAME + 1.0 };
    let ports = vec![Ports::default(); items.len()];
    let mut canvas = Canvas { items, size, margin, ports, frames: Html::default(), boxes: Html::default() };
    let (mut levels, mut top) = (Vec::new(), 8.0);
    for (line, blocks) in lines.iter().enumerate() {
        let height = blocks.iter().map(|block| block.height(size)).fold(0.0, f64::max);
        let middle = top + height / 2.0;
        blocks.iter().for_each(|block| canvas.place(block, line, middle));
        top += height + BETWEEN_LINES;
        levels.push((middle, top - BETWEEN_LINES / 2.0));
    }
    markup!(
        "<div class=scroll><svg viewBox='0 0 {} {}' role=img aria-label='{}'>{}{}{}</svg></div>",
        WIDTH,
        top - BETWEEN_LINES + FRAME + 1.0,
        description,
        edges(items, &canvas.ports, &levels, size),
        canvas.frames,
        canvas.boxes
    )
}

/// `levels` has, for each line of columns, its middle and the middle of the gap below it.
fn edges(items: &[Item], ports: &[Ports], levels: &[(f64, f64)], size: Size) -> Html {
    let (left, right) = (9.0, WIDTH - 9.0);
    let mut line_ends = vec![0.0_f64; levels.len()];
    ports.iter().for_each(|it| line_ends[it.line] = line_ends[it.line].max(it.right));
    // A set, since edges share their ends at frames and between lines.
    let mut paths: BTreeSet<(bool, String)> = BTreeSet::new();
    for (item, to) in items.iter().zip(ports) {
        let critical = item.after.iter().filter(|on| item.is_critical && items[**on].is_critical).max();
        for on in item.after.iter().filter(|on| Some(*on) == critical || !is_implied(items, item, **on)) {
            let (from, mut add) = (ports[*on], |path: String| paths.insert((Some(on) == critical, path)));
            let (start, end) = ((from.right, from.y), (to.left, to.y));
            if from.line == to.line {
                add(curve(start, end, end.0 - start.0 > size.width, size));
                continue;
            }
            let ((middle, gap), next) = (levels[from.line], levels[to.line].0);
            add(curve(start, (right, middle), from.right < line_ends[from.line], size));
            add(format!("M{right} {middle}q6 0 6 6V{}q0 6 -6 6H{left}q-6 0 -6 6V{}q0 6 6 6", gap - 6.0, next - 6.0));
            add(curve((left, next), end, end.0 - left > size.width, size));
        }
    }
    let path = |is_critical: bool| paths.iter().filter(|it| it.0 == is_critical).map(|it| &*it.1).collect::<String>();
    markup!("<path class=edge d='{}'/><path class='edge critical' d='{}'/>", path(false), path(true))
}

/// Whether `item` also waits for `on` through another box, so that the edge says nothing new. Only short
/// lists are searched, which keeps the cost linear.
fn is_implied(items: &[Item], item: &Item, on: usize) -> bool {
    const SHORT: usize = 8;
    item.after.iter().take(SHORT).any(|other| items[*other].after.iter().take(SHORT).any(|earlier| *earlier == on))
}

/// One that `passes` other columns runs in the gap above its level, so it does not seem to end at their boxes.
fn curve(from: (f64, f64), to: (f64, f64), passes: bool, size: Size) -> String {
    const TURN: f64 = 18.0;
    let bend = |(x, y): (f64, f64), (to_x, to_y): (f64, f64)| {
        format!("C{0:.0} {y:.1} {0:.0} {to_y:.1} {to_x:.0} {to_y:.1}", (x + to_x) / 2.0)
    };
    let way = if passes {
        let level = from.1 - (size.height + BETWEEN_BOXES) / 2.0;
        format!("{}H{:.0}{}", bend(from, (from.0 + TURN, level)), to.0 - TURN, bend((to.0 - TURN, level), to))
    } else {
        bend(from, to)
    };
    format!("M{:.0} {:.1}{way}", from.0, from.1)
}

fn boxed(item: &Item, (x, y): (f64, f64), size: Size) -> Html {
    let mut inside = match size.text_lines {
        0 => markup!("<text class=pill x='{}' y='15'>{}</text>", size.width / 2.0, fitted(&item.name, 6)),
        _ => markup!("<text class=name x='10' y='18'>{}</text>", fitted(&item.name, 18)),
    };
    for (row, text) in caption(&item.text, 19, size.text_lines).iter().enumerate() {
        inside += markup!("<text x='10' y='{}'>{}</text>", 34 + 14 * row, text);
    }
    if let Some(share) = item.progress.filter(|share| *share > 0.0 && *share < 1.0) {
        inside += markup!("<path class=progress d='M11 {}h{}'/>", size.height - 6.0, (size.width - 22.0) * share);
    }
    if let Some(number) = item.badge {
        inside += markup!(
            "<circle cx='{0}' cy='1' r='6.5'/><text class=badge x='{0}' y='4'>{1}</text>",
            size.width - 3.0,
            number
        );
    }
    markup!(
        "\n<g class='{}' transform='translate({} {})'><title>{}</title><rect width='{}' height='{}' rx='6'/>{}</g>",
        item.class,
        x,
        y,
        item.tooltip,
        size.width,
        size.height,
        inside
    )
}

/// At most `most` lines of `width` columns. The last takes the rest, and is cut.
fn caption(text: &str, width: usize, most: usize) -> Vec<String> {
    if most == 0 || text.trim().is_empty() {
        return Vec::new();
    }
    let mut lines = wrapped(&on_one_line(text).split_whitespace().collect::<Vec<_>>().join(" "), width);
    if lines.len() > most {
        let rest = lines.split_off(most - 1).join(" ");
        lines.push(rest);
    }
    lines.iter().map(|line| fitted(line, width).into_owned()).collect()
}
