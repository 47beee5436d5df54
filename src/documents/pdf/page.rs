//! Listens to one page being drawn, and keeps its glyphs and rules.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, Paint, SoftMask,
    font::{self, GlyphRun},
    hayro_cmap::{BfString, WritingMode},
    hayro_syntax::{
        content::TypedIter,
        object::Dict,
        page::{Page, Resources},
    },
    interpret, interpret_page,
    kurbo::{Affine, BezPath, Point, Rect, Vec2},
};

use super::{
    annotations,
    drawing::Drawing,
    fonts::{self, FontCache, Fonts},
    geometry::{Extent, Frame},
    glyphs::{Glyph, Glyphs},
    lines::{self, Layer},
};
use crate::documents::symbols::{SymbolDecoder, SymbolFont};

/// Glyphs are measured in thousandths of their size.
const EM: f64 = 1000.0;
/// A stamp, header or caption has less text than this.
const STAMP_BYTES: usize = 200;

pub struct PageText {
    /// The one with the most lines comes first.
    pub layers: Vec<Layer>,
    pub notes: Vec<String>,
    pub bytes: usize,
    pub symbols: SymbolDecoder,
    /// It has signs such as ∑, whose limits stand above and below them.
    pub has_formula: bool,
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
        self.pictured > 0.4 && (1..STAMP_BYTES).contains(&self.bytes)
    }
}

pub fn read<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>, font_cache: &mut FontCache) -> PageText {
    let paper = page.media_box();
    let paper = Rect::new(paper.x0, paper.y0, paper.x1, paper.y1);
    let bad_font = Arc::new(AtomicBool::new(false));
    let flag = bad_font.clone();
    let warning_sink = Arc::new(move |warning| {
        flag.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Relaxed);
    });
    let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
    let context = || Context::new(Affine::IDENTITY, paper, cache, page.xref(), settings.clone());
    let probe = |operations: &[u8], resources: &Resources<'a>| {
        let mut listener = Listener::default();
        interpret(TypedIter::new(operations), resources, &mut context(), &mut listener);
        listener.program
    };
    let mut listener = Listener { fonts: Fonts::of(page, font_cache, &probe), ..Listener::default() };
    interpret_page(page, &mut context(), &mut listener);
    listener.drawing.lines.extend(annotations::strike_outs(page));
    listener.add_tick_boxes();
    let Listener { glyphs, drawing, fonts, symbols, drawn, undecoded, picture_area, .. } = listener;
    let mut layers = if undecoded < drawn { lines::layers(&glyphs, &drawing) } else { Vec::new() };
    layers.sort_by_key(|layer| usize::MAX - layer.lines.len());
    let notes = annotations::notes(page);
    let phrases = layers.iter().flat_map(|layer| &layer.lines).flat_map(|line| &line.phrases);
    PageText {
        bytes: phrases.map(|phrase| &phrase.text).chain(&notes).map(String::len).sum(),
        layers,
        notes,
        symbols,
        has_formula: !glyphs.text.is_ascii() && glyphs.text.contains(['∑', '∏', '∫', '√']),
        glyphs: drawn,
        undecoded,
        lacks_resource: bad_font.load(Relaxed) || fonts.lacks_resource,
        pictured: picture_area / paper.area().abs(),
    }
}

#[derive(Default)]
struct Listener {
    fonts: Fonts,
    /// The font program of the last run.
    program: Option<u128>,
    glyphs: Glyphs,
    drawing: Drawing,
    symbols: SymbolDecoder,
    drawn: usize,
    undecoded: usize,
    picture_area: f64,
    /// For each open marked span, the text that stands for its glyphs. The first of them takes it all.
    actual_texts: Vec<Option<String>>,
}

impl Listener {
    fn text_of(&mut self, glyph: &font::Glyph, font: Option<SymbolFont>) -> BfString {
        self.drawn += 1;
        let is_letter = |c: &char| !c.is_control() || c.is_whitespace();
        let actual =
            self.actual_texts.iter_mut().flatten().next().map(|actual| BfString::String(std::mem::take(actual)));
        // A symbol font that names no characters has its own codes.
        let by_code = || {
            font.and(u8::try_from(glyph.char_code()).ok().filter(|code| *code >= b' '))
                .map(|code| BfString::Char(code.into()))
        };
        let mut decode = |c| self.symbols.decode(c, font);
        match actual.or_else(|| glyph.as_unicode()).or_else(by_code) {
            Some(BfString::Char(c)) if is_letter(&c) => BfString::Char(decode(c)),
            Some(BfString::String(text)) => BfString::String(text.chars().filter(is_letter).map(decode).collect()),
            _ => {
                self.undecoded += 1;
                BfString::Char(decode(char::REPLACEMENT_CHARACTER))
            }
        }
    }

    fn add_tick_boxes(&mut self) {
        for (square, is_ticked) in self.drawing.tick_boxes() {
            let (extent, size) = (Extent::new(square.x0, square.x1), square.height());
            let glyph =
                Glyph { extent, size, baseline: -square.y0 - 0.15 * size, is_drawn_box: true, ..Glyph::default() };
            self.glyphs.push(glyph, if is_ticked { "☒" } else { "☐" });
        }
    }
}

impl<'a> Device<'a> for Listener {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let Some(first) = run.glyphs().first().map(|glyph| glyph.transform()) else { return };
        self.program = fonts::program(run);
        let face = self.fonts.face(run);
        let (bold, symbols) = face.map_or((false, None), |face| (face.bold, face.symbols));
        // A stand-in for a font that is not embedded is stretched glyph by glyph, which its advances are not.
        let stretched = (run.glyphs().len() == 1 && face.is_some_and(|face| face.is_stretched))
            || run.glyphs().iter().any(|glyph| axes(glyph.transform()).0 != axes(first).0);
        for (index, glyph) in run.glyphs().iter().enumerate() {
            let transform = props.transform * glyph.transform();
            let (across, up) = axes(transform);
            let size = EM * up.hypot();
            let advance = fonts::advance(glyph);
            let scale = if stretched { up.hypot() } else { across.hypot() };
            let (direction, width) = match run.writing_mode() {
                WritingMode::Horizontal => (across, scale * advance.map_or(EM / 2.0, f64::from)),
                WritingMode::Vertical => (-up, size),
            };
            let frame = Frame::along(direction);
            let Point { x, y: baseline } = frame.place(transform * Point::ZERO);
            let extent = Extent::new(x, x + width.max(0.0));
            let placed = Glyph { frame, extent, baseline, size, bold, starts_run: index == 0, ..Glyph::default() };
            match self.text_of(glyph, symbols) {
                BfString::Char(c) => self.glyphs.push(placed, c.encode_utf8(&mut [0; 4])),
                BfString::String(text) => self.glyphs.push(placed, &text),
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.picture_area += props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.actual_texts.push(properties.and_then(|properties| annotations::string(properties, b"ActualText")));
    }

    fn end_marked_content(&mut self) {
        self.actual_texts.pop();
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let pen = match mode {
            DrawMode::Invisible => return,
            DrawMode::Fill(_) => None,
            DrawMode::Stroke(pen) | DrawMode::FillAndStroke(_, pen) => Some(f64::from(pen.line_width)),
        };
        let is_white = match &props.paint {
            Paint::Color(color) => matches!(color.to_rgba().to_rgba8(), [250..=255, 250..=255, 250..=255, _] | [.., 0]),
            Paint::Pattern(_) => false,
        };
        let scale = props.transform.determinant().abs().sqrt();
        self.drawing.add(&(props.transform * path), pen.map(|pen| pen * scale), is_white);
    }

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
