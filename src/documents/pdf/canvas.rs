//! What a page paints under and over its text, and so which glyphs a reader cannot see.

use hayro_interpret::kurbo::{BezPath, PathEl, Point, Rect, Shape};

use super::{
    drawing::{THICKEST_RULE, subpaths},
    glyphs::{Glyph, Ink},
};
use crate::documents::colour::{Colour, PAPER, look_alike};

/// Areas are indexed by this many level strips of the page.
const STRIPS: usize = 64;
/// Where more areas than this lie in one strip, it is a drawing, and all text there is taken to show.
const MOST_IN_STRIP: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// It hides all that is under its bounds.
    Solid(Colour),
    Picture,
    /// Translucent, patterned, as thin as a rule, or not a rectangle.
    Other,
}

#[derive(Clone, Copy)]
struct Area {
    bounds: Rect,
    fill: Fill,
    /// How many bytes of text were drawn before it.
    after: usize,
}

#[derive(Default)]
pub struct Canvas {
    paper: Rect,
    /// Each in the order of drawing. Empty until something is painted.
    strips: Vec<Vec<Area>>,
    /// For each open clip, the bounds that it leaves, and whether it leaves all within them.
    clips: Vec<(Rect, bool)>,
    /// For each open group, whether it and those around it are opaque.
    groups: Vec<bool>,
    has_artwork: bool,
}

impl Canvas {
    pub fn new(paper: Rect) -> Self {
        Self { paper: paper.abs(), ..Self::default() }
    }

    pub fn push_clip(&mut self, path: &BezPath) {
        let (outer, is_exact) = self.clip();
        self.clips.push((outer.intersect(path.bounding_box()), is_exact && is_rectangle(path.elements())));
    }

    pub fn pop_clip(&mut self) {
        self.clips.pop();
    }

    pub fn push_group(&mut self, is_opaque: bool) {
        self.groups.push(is_opaque && self.is_opaque());
    }

    pub fn pop_group(&mut self) {
        self.groups.pop();
    }

    /// `after` is how many bytes of text have been drawn.
    pub fn fill_path(&mut self, path: &BezPath, fill: Fill, after: usize) {
        let whole = path.bounding_box();
        // One outline around the others may be a frame, with nothing inside.
        let is_frame = subpaths(path).nth(1).is_some() && subpaths(path).any(|part| part.bounding_box() == whole);
        for part in subpaths(path) {
            self.paint(part.bounding_box(), if is_rectangle(part) && !is_frame { fill } else { Fill::Other }, after);
        }
    }

    pub fn paint(&mut self, bounds: Rect, fill: Fill, after: usize) {
        let (clip, is_exact) = self.clip();
        let bounds = bounds.intersect(clip);
        let may_hide = is_exact && self.is_opaque() && bounds.size().min_side() > THICKEST_RULE;
        let fill = if may_hide || fill == Fill::Picture { fill } else { Fill::Other };
        self.has_artwork |= !matches!(fill, Fill::Solid(_));
        self.strips.resize_with(STRIPS, Vec::new);
        for strip in self.strip(bounds.y0)..=self.strip(bounds.y1) {
            if self.strips[strip].len() <= MOST_IN_STRIP {
                self.strips[strip].push(Area { bounds, fill, after });
            }
        }
    }

    /// Whether a glyph is covered, or drawn in the colour of what is under it.
    pub fn hides(&self, glyph: &Glyph) -> bool {
        let Some(areas) = self.areas_at(glyph) else { return false };
        for Area { fill, after, .. } in areas {
            match (*fill, *after > glyph.text.start) {
                // A coloured box is more likely a highlight.
                (Fill::Solid(colour), true) if look_alike(colour, [colour[0]; 3]) => return true,
                (Fill::Solid(_) | Fill::Other, true) => {}
                (Fill::Solid(colour), false) => return self.is_lost_on(glyph.ink, colour),
                (Fill::Picture | Fill::Other, _) => return false,
            }
        }
        self.is_lost_on(glyph.ink, PAPER)
    }

    pub fn has_picture_at(&self, glyph: &Glyph) -> bool {
        self.areas_at(glyph).is_some_and(|mut areas| areas.any(|area| area.fill == Fill::Picture))
    }

    fn is_lost_on(&self, ink: Ink, background: Colour) -> bool {
        match ink {
            Ink::Solid(colour) => look_alike(colour, background),
            // Such text usually spells out a scan, or letters that are drawn as shapes.
            Ink::Invisible => !self.has_artwork,
            Ink::Other => false,
        }
    }

    /// From the top. None where there are too many to tell.
    fn areas_at(&self, glyph: &Glyph) -> Option<impl Iterator<Item = &Area>> {
        let centre = glyph.centre();
        let strip = self.strips.get(self.strip(centre.y)).map_or(&[][..], Vec::as_slice);
        (strip.len() <= MOST_IN_STRIP).then(|| strip.iter().rev().filter(move |area| area.bounds.contains(centre)))
    }

    fn strip(&self, y: f64) -> usize {
        (((y - self.paper.y0) / self.paper.height() * STRIPS as f64) as usize).min(STRIPS - 1)
    }

    fn clip(&self) -> (Rect, bool) {
        self.clips.last().copied().unwrap_or((self.paper, true))
    }

    fn is_opaque(&self) -> bool {
        self.groups.last() != Some(&false)
    }
}

fn is_rectangle(path: &[PathEl]) -> bool {
    let Rect { x0, y0, x1, y1 } = path.bounding_box();
    let is_visited =
        |corner: Point| path.iter().filter_map(PathEl::end_point).any(|point| point.distance(corner) < 0.1);
    path.len() <= 6 && [(x0, y0), (x0, y1), (x1, y0), (x1, y1)].map(Point::from).into_iter().all(is_visited)
}
