//! Listens to one page being drawn, and keeps its glyphs.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, SoftMask,
    font::{Glyph, GlyphRun},
    hayro_cmap::{BfString, WritingMode},
    hayro_syntax::{
        content::ops::TypedInstruction,
        object::{self, Array, Dict, Name},
        page::Page,
    },
    interpret_page,
    kurbo::{Affine, BezPath, Point, Rect, Vec2},
};

use super::layout::{Layout, Line, Placed};

/// Glyphs are measured in thousandths of their size.
const EM: f64 = 1000.0;
/// A stamp, header or caption has less text than this.
const STAMP_BYTES: usize = 200;

pub struct PageText {
    pub lines: Vec<Line>,
    glyphs: usize,
    undecoded: usize,
    /// A font or a form could not be loaded, so its text may never have been drawn.
    lacks_resource: bool,
    /// How much of the page pictures cover.
    pictured: f64,
}

impl PageText {
    /// More than the odd bullet or symbol is unknown.
    pub fn is_garbled(&self) -> bool {
        self.lacks_resource || self.undecoded * 20 > self.glyphs
    }

    /// A picture with a few words on top, such as a page number.
    pub fn is_stamped_scan(&self) -> bool {
        let bytes = self.lines.iter().map(|line| line.text.len()).sum();
        self.pictured > 0.4 && (1..STAMP_BYTES).contains(&bytes)
    }
}

pub fn read<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> PageText {
    let paper = page.media_box();
    let paper = Rect::new(paper.x0, paper.y0, paper.x1, paper.y1);
    let bad_font = Arc::new(AtomicBool::new(false));
    let flag = bad_font.clone();
    let warning_sink = Arc::new(move |warning| {
        flag.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Relaxed);
    });
    let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
    let mut context = Context::new(Affine::IDENTITY, paper, cache, page.xref(), settings);
    let mut listener = Listener::default();
    interpret_page(page, &mut context, &mut listener);
    let Listener { layout, glyphs, undecoded, picture_area, .. } = listener;
    let mut lines = if undecoded < glyphs { layout.finish() } else { Vec::new() };
    let annotations = page.raw().get::<Array>(b"Annots");
    let mut notes: Vec<_> = annotations.iter().flat_map(Array::iter::<Dict>).filter_map(|dict| note(&dict)).collect();
    notes.dedup();
    lines.extend(notes.into_iter().map(|text| Line { text, size: 0.0 }));
    let lacks_resource = bad_font.load(Relaxed) || names_missing_resource(page);
    PageText { lines, glyphs, undecoded, lacks_resource, pictured: picture_area / paper.area().abs() }
}

/// The interpreter gives no warning of these.
fn names_missing_resource(page: &Page) -> bool {
    let mut operations = page.typed_operations();
    let mut fonts = HashSet::new();
    while let Some(operation) = operations.next() {
        let missing = match operation {
            TypedInstruction::TextFont(font) => {
                fonts.insert(font.0.to_vec()) && page.resources().get_font(font.0).is_none()
            }
            TypedInstruction::XObject(object) => page.resources().get_x_object(object.0).is_none(),
            _ => false,
        };
        if missing {
            return true;
        }
    }
    false
}

/// A comment that is not drawn on the page, or a filled-in field, which may not be.
fn note(annotation: &Dict) -> Option<String> {
    let (label, text) = match &*annotation.get::<Name>(b"Subtype")? {
        b"Link" | b"Popup" => return None,
        b"FreeText" if annotation.contains_key(b"AP") => return None,
        b"Widget" => {
            let field = if annotation.contains_key(b"T") { annotation.clone() } else { annotation.get(b"Parent")? };
            let choice = || Some(field.get::<Name>(b"V")?.as_str().to_owned()).filter(|choice| choice != "Off");
            (string(&field, b"T")?, string(&field, b"V").or_else(choice)?)
        }
        _ => ("Comment".to_owned(), string(annotation, b"Contents")?),
    };
    (!text.trim().is_empty()).then(|| format!("[{label}: {text}]"))
}

/// A text string: Unicode behind a byte-order mark, or else PDF's own variant of Latin-1.
fn string(dict: &Dict, key: &[u8]) -> Option<String> {
    const FROM_128: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
    let string = dict.get::<object::String>(key)?;
    let bytes = string.as_bytes();
    let special = |byte: u8| FROM_128.chars().nth(byte.checked_sub(128)?.into());
    let text: String = match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into(),
        None => bytes.iter().map(|byte| special(*byte).unwrap_or(char::from(*byte))).collect(),
    };
    Some(text.replace(char::is_control, " "))
}

#[derive(Default)]
struct Listener {
    layout: Layout,
    glyphs: usize,
    undecoded: usize,
    picture_area: f64,
    /// For each open marked span, the text that stands for its glyphs. The first of them takes it all.
    actual_texts: Vec<Option<String>>,
    /// Where the last run began, and its codes.
    last_run: (Point, Vec<u32>),
}

impl Listener {
    /// Whether this run is the last one again, as its outline or to make it bold.
    fn is_overprint(&mut self, run: &GlyphRun, first: Affine) -> bool {
        let this = (first * Point::ZERO, run.glyphs().iter().map(|glyph| glyph.char_code()).collect());
        let last = std::mem::replace(&mut self.last_run, this);
        last.1 == self.last_run.1 && last.0.distance(self.last_run.0) < 0.08 * EM * axes(first).1.hypot()
    }

    fn text_of(&mut self, glyph: &Glyph) -> BfString {
        self.glyphs += 1;
        if let Some(actual) = self.actual_texts.iter_mut().flatten().next() {
            return BfString::String(std::mem::take(actual));
        }
        let is_letter = |c: &char| !c.is_control() || c.is_whitespace();
        match glyph.as_unicode() {
            Some(BfString::Char(c)) if is_letter(&c) => BfString::Char(c),
            Some(BfString::String(text)) => BfString::String(text.chars().filter(is_letter).collect()),
            _ => {
                self.undecoded += 1;
                BfString::Char(char::REPLACEMENT_CHARACTER)
            }
        }
    }
}

impl<'a> Device<'a> for Listener {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let Some(first) = run.glyphs().first().map(|glyph| glyph.transform()) else { return };
        if self.is_overprint(run, props.transform * first) {
            return;
        }
        // A stand-in for a font that is not embedded is stretched glyph by glyph, which its advances are not.
        let stretched = run.glyphs().iter().any(|glyph| axes(glyph.transform()).0 != axes(first).0);
        for glyph in run.glyphs() {
            let transform = props.transform * glyph.transform();
            let (across, up) = axes(transform);
            let size = EM * up.hypot();
            let advance = match &**glyph {
                Glyph::Outline(glyph) => glyph.advance_width(),
                Glyph::Type3(glyph) => glyph.advance_width(),
            };
            let scale = if stretched { up.hypot() } else { across.hypot() };
            let (direction, width) = match run.writing_mode() {
                WritingMode::Horizontal => (across.normalize(), scale * advance.map_or(EM / 2.0, f64::from)),
                WritingMode::Vertical => (-up.normalize(), size),
            };
            let placed = Placed { origin: transform * Point::ZERO, direction, width, size };
            match self.text_of(glyph) {
                BfString::Char(c) => self.layout.push(placed, c.encode_utf8(&mut [0; 4])),
                BfString::String(text) => self.layout.push(placed, &text),
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.picture_area += props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.actual_texts.push(properties.and_then(|properties| string(properties, b"ActualText")));
    }

    fn end_marked_content(&mut self) {
        self.actual_texts.pop();
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_clip(&mut self) {}
    fn pop_transparency_group(&mut self) {}
}

/// Where a step across and a step up go.
fn axes(transform: Affine) -> (Vec2, Vec2) {
    let [a, b, c, d, ..] = transform.as_coeffs();
    (Vec2::new(a, b), Vec2::new(c, d))
}
