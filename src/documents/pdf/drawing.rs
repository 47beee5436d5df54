//! What a page draws besides text: the straight lines that rule tables and strike words out, and tick boxes.

use std::collections::{BTreeMap, HashSet};

use hayro_interpret::kurbo::{BezPath, Line, PathEl, PathSeg, Point, Rect, Shape, Vec2};

use super::geometry::{Extent, Extents, Frame};

/// In points. Anything thicker is shading.
pub const THICKEST_RULE: f64 = 3.0;
const BOX_SIDES: std::ops::Range<f64> = 6.0..18.0;
/// Rules are placed to this part of a point.
const STEPS: f64 = 4.0;
/// A search passes no more rules than this, however dense a drawing is.
const MOST_SEARCHED: usize = 64;

#[derive(Default)]
pub struct Drawing {
    pub lines: Vec<Line>,
    /// Each with whether it is an outline.
    squares: Vec<(Rect, bool)>,
    /// Where small slanted strokes have their middles.
    ticks: HashSet<(i32, i32)>,
}

impl Drawing {
    /// `pen` is the width of the stroke, and None for a fill.
    pub fn add(&mut self, path: &BezPath, pen: Option<f64>, is_white: bool) {
        for elements in subpaths(path) {
            let bounds = elements.bounding_box();
            let (long, short) = (bounds.size().max_side(), bounds.size().min_side());
            let sides = elements.path_segments(0.1).filter_map(|segment| match segment {
                PathSeg::Line(line) => Some(line),
                _ => None,
            });
            let (straight, slanted): (Vec<_>, Vec<_>) = sides.partition(is_straight);
            if !slanted.is_empty() && long < BOX_SIDES.end && short > 2.0 {
                self.ticks.insert(grid_cell(bounds.center()));
            } else if is_white {
            } else if straight.len() >= 3 && BOX_SIDES.contains(&long) && short > 0.9 * long {
                self.squares.push((bounds, pen.is_some()));
            } else if pen.is_some_and(|pen| pen <= THICKEST_RULE) {
                self.lines.extend(straight);
            } else if pen.is_none() && short <= THICKEST_RULE && long > 2.0 * short {
                let half = if bounds.width() > short { Vec2::new(long / 2.0, 0.0) } else { Vec2::new(0.0, long / 2.0) };
                self.lines.push(Line::new(bounds.center() - half, bounds.center() + half));
            }
        }
    }

    /// Each with whether it is ticked.
    pub fn tick_boxes(&self) -> impl Iterator<Item = (Rect, bool)> {
        self.squares.iter().filter_map(|(square, is_outline)| {
            let (x, y) = grid_cell(square.center());
            let is_ticked = (-1..=1).any(|across| (-1..=1).any(|up| self.ticks.contains(&(x + across, y + up))));
            (is_ticked || *is_outline).then_some((*square, is_ticked))
        })
    }
}

pub fn subpaths(path: &BezPath) -> impl Iterator<Item = &[PathEl]> {
    let starts = |element: &PathEl| matches!(element, PathEl::MoveTo(_));
    path.elements().chunk_by(move |_, next| !starts(next)).filter(move |elements| starts(&elements[0]))
}

fn grid_cell(point: Point) -> (i32, i32) {
    (i32::from((point.x / 2.0) as i16), i32::from((point.y / 2.0) as i16))
}

fn is_straight(line: &Line) -> bool {
    let size = Rect::from_points(line.p0, line.p1).size();
    size.min_side() <= (0.05 * size.max_side()).min(THICKEST_RULE)
}

/// The straight lines of a page, as they lie for one direction of writing.
pub struct Rules {
    pub level: Parallels,
    pub upright: Parallels,
}

/// Lines in one direction, by where they cross the other.
pub struct Parallels(BTreeMap<i64, Extents>);

impl Rules {
    pub fn new(lines: &[Line], frame: Frame) -> Self {
        let placed = lines.iter().map(|line| Line::new(frame.place(line.p0), frame.place(line.p1))).filter(is_straight);
        let (level, upright): (Vec<_>, Vec<_>) =
            placed.map(|line| Rect::from_points(line.p0, line.p1)).partition(|rule| rule.width() > rule.height());
        Self {
            level: Parallels::new(level.iter().map(|rule| (rule.center().y, Extent::new(rule.x0, rule.x1)))),
            upright: Parallels::new(upright.iter().map(|rule| (rule.center().x, Extent::new(rule.y0, rule.y1)))),
        }
    }
}

impl Parallels {
    fn new(rules: impl Iterator<Item = (f64, Extent)>) -> Self {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for (place, extent) in rules {
            by_place.entry(step(place)).or_default().push(extent);
        }
        Self(by_place.into_iter().map(|(place, extents)| (place, Extents::merged(extents, 1.0))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A rule that lies within `band`, and runs past `position`.
    pub fn find(&self, band: Extent, position: f64) -> Option<Extent> {
        if self.is_empty() || step(band.start) > step(band.end) {
            return None;
        }
        self.0.range(step(band.start)..=step(band.end)).take(MOST_SEARCHED).find_map(|(_, rules)| rules.at(position))
    }
}

fn step(place: f64) -> i64 {
    (place * STEPS).round() as i64
}
