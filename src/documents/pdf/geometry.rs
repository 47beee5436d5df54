//! Positions along and across lines of writing, in points.

use hayro_interpret::kurbo::{Point, Vec2};

/// Directions of writing are told apart to this many in a full turn, so that a skewed scan has only one.
const TURNS: f64 = 24.0;

/// A direction of writing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame(u8);

impl Frame {
    pub fn along(direction: Vec2) -> Self {
        if direction.y == 0.0 && direction.x > 0.0 {
            return Self(0);
        }
        Self((direction.atan2() / std::f64::consts::TAU * TURNS).round().rem_euclid(TURNS) as u8)
    }

    /// With `x` along the writing, and `y` growing from each line to the next. Placing a point twice gives it back.
    pub fn place(self, point: Point) -> Point {
        if self.0 == 0 {
            return Point::new(point.x, -point.y);
        }
        let direction = Vec2::from_angle(f64::from(self.0) / TURNS * std::f64::consts::TAU);
        Point::new(point.to_vec2().dot(direction), point.to_vec2().cross(direction))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub start: f64,
    pub end: f64,
}

impl Extent {
    pub fn new(start: f64, end: f64) -> Self {
        Self { start, end }
    }

    pub fn width(self) -> f64 {
        self.end - self.start
    }

    pub fn middle(self) -> f64 {
        self.start.midpoint(self.end)
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// The space up to one that follows. Its width is negative if they overlap.
    pub fn gap_to(self, next: Self) -> Self {
        Self::new(self.end, next.start)
    }
}

/// Extents that do not touch, in order.
#[derive(Clone, Default)]
pub struct Extents(pub Vec<Extent>);

impl Extents {
    /// Joins those that are no further apart than `slack`.
    pub fn merged(mut extents: Vec<Extent>, slack: f64) -> Self {
        extents.sort_by(|a, b| a.start.total_cmp(&b.start));
        extents.dedup_by(|next, last| (next.start <= last.end + slack).then(|| *last = last.union(*next)).is_some());
        Self(extents)
    }

    /// The indices of those that overlap it. If none does, the range is empty and starts at the next one.
    pub fn overlapping(&self, extent: Extent) -> std::ops::Range<usize> {
        let first = self.0.partition_point(|other| other.end < extent.start);
        first..self.0.partition_point(|other| other.start <= extent.end).max(first)
    }

    pub fn at(&self, position: f64) -> Option<Extent> {
        self.overlapping(Extent::new(position, position)).next().map(|index| self.0[index])
    }
}
