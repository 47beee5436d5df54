//! Listens to one page being drawn, and keeps its glyphs and rules.

use std::{
    cmp::Reverse,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, Paint, SoftMask,
    font::GlyphRun,
    hayro_cmap::{BfString, WritingMode},
    hayro_syntax::{
        content::TypedIter,
        object::Dict,
        page::{Page, Resources},
    },
    interpret, interpret_page,
    kurbo::{Affine, BezPath, Point, Rect, Shape, Vec2},
};

use super::{
    annotations,
    canvas::{Canvas, Fill},
    doubts::Doubt,
    drawing::{Drawing, THICKEST_RULE},
    fonts::{self, Character, FontCache, Fonts},
    fractions,
    geometry::{Extent, Frame},
    glyphs::{Glyph, Glyphs, Ink},
    lines::{self, Layer},
};
use crate::documents::{
    notation::HIDDEN,
    symbols::{SymbolDecoder, SymbolFont},
};

/// Glyphs are measured in thousandths of their size.
const EM: f64 = 1000.0;
/// Pictures that cover less than this share of a page are taken for logos.
const LOGO_SHARE: f64 = 0.1;
/// A stamp or a caption on a picture has fewer glyphs than this. More are a scan's text, or have it as a background.
const STAMP_GLYPHS: usize = 200;

pub struct PageText {
    /// The one with the most lines comes first.
    pub layers: Vec<Layer>,
    pub notes: Vec<String>,
    pub bytes: usize,
    pub doubts: Vec<Doubt>,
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
    let fonts = Fonts::of(page, font_cache, &probe);
    let mut listener = Listener { fonts, canvas: Canvas::new(paper), ..Listener::default() };
    interpret_page(page, &mut context(), &mut listener);
    listener.fonts.lacks_resource |= bad_font.load(Relaxed);
    listener.drawing.lines.extend(annotations::strike_outs(page));
    listener.add_tick_boxes();
    listener.finish(annotations::notes(page), paper)
}

#[derive(Default)]
struct Listener {
    fonts: Fonts,
    /// The font program of the last run.
    program: Option<u128>,
    glyphs: Glyphs,
    drawing: Drawing,
    canvas: Canvas,
    symbols: SymbolDecoder,
    drawn: usize,
    undecoded: usize,
    picture_area: f64,
    /// For each open marked span, the text that stands for its glyphs. The first of them takes it all.
    actual_texts: Vec<Option<String>>,
}

impl Listener {
    fn finish(mut self, notes: Vec<String>, paper: Rect) -> PageText {
        self.glyphs.all.iter_mut().for_each(|glyph| glyph.hidden = self.canvas.hides(glyph));
        let Self { glyphs, symbols, drawn, undecoded, .. } = &self;
        let mut layers = if undecoded < drawn { lines::layers(glyphs, &self.drawing) } else { Vec::new() };
        layers.sort_by_key(|layer| Reverse(layer.lines.len()));
        let phrases = layers.iter().flat_map(|layer| &layer.lines).flat_map(|line| &line.phrases);
        let texts = phrases.map(|phrase| &phrase.text);
        let bytes = texts.clone().chain(&notes).map(String::len).sum();
        // More than the odd bullet or symbol is unknown.
        let is_garbled = self.fonts.lacks_resource || undecoded * 20 > *drawn;
        let has_formula = (!glyphs.text.is_ascii() && glyphs.text.contains(['∑', '∏', '∫', '√']))
            || layers.iter().any(|layer| fractions::are_any(glyphs, layer.frame, &layer.rules));
        let doubts = [
            (Doubt::Pictures, bytes > 0 && self.has_unread_pictures(paper)),
            (Doubt::Garbled, is_garbled),
            (Doubt::UnknownSymbols, symbols.unknown && !is_garbled),
            (Doubt::GuessedSymbols, symbols.guessed),
            (Doubt::Formula, has_formula),
            (Doubt::CrossedText, layers.iter().any(|layer| layer.has_crossed_text)),
            (Doubt::HiddenText, texts.clone().any(|text| text.contains(HIDDEN))),
        ];
        let doubts = doubts.into_iter().filter_map(|(doubt, holds)| holds.then_some(doubt)).collect();
        PageText { layers, notes, bytes, doubts }
    }

    fn has_unread_pictures(&self, paper: Rect) -> bool {
        let mut on_pictures = self.glyphs.all.iter().filter(|glyph| self.canvas.has_picture_at(glyph));
        self.picture_area > LOGO_SHARE * paper.area().abs() && on_pictures.nth(STAMP_GLYPHS).is_none()
    }

    fn text_of(&mut self, character: Character, font: Option<SymbolFont>) -> BfString {
        self.drawn += 1;
        let is_letter = |c: &char| !c.is_control() || c.is_whitespace();
        let actual =
            self.actual_texts.iter_mut().flatten().next().map(|actual| BfString::String(std::mem::take(actual)));
        // A symbol font that names no characters has its own codes.
        let by_code = || {
            font.and(u8::try_from(character.code).ok().filter(|code| *code >= b' '))
                .map(|code| BfString::Char(code.into()))
        };
        let mut decode = |c| self.symbols.decode(c, font);
        match actual.or(character.text).or_else(by_code) {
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
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let Some(first) = run.glyphs().first().map(|glyph| glyph.transform()) else { return };
        self.program = fonts::program(run);
        let face = self.fonts.face(run);
        let (bold, symbols) = face.map_or((false, None), |face| (face.bold, face.symbols));
        let ink = if matches!(mode, DrawMode::Invisible) { Ink::Invisible } else { ink(&props) };
        // A stand-in for a font that is not embedded is stretched glyph by glyph, which its advances are not.
        let stretched = (run.glyphs().len() == 1 && face.is_some_and(|face| face.is_stretched))
            || run.glyphs().iter().any(|glyph| axes(glyph.transform()).0 != axes(first).0);
        for (index, (glyph, character)) in run.glyphs().iter().zip(self.fonts.characters(run)).enumerate() {
            let transform = props.transform * glyph.transform();
            let (across, up) = axes(transform);
            let height = up.hypot();
            let size = EM * height;
            let scale = if stretched { height } else { across.hypot() };
            let (direction, width) = match run.writing_mode() {
                WritingMode::Horizontal => (across, scale * character.advance.map_or(EM / 2.0, f64::from)),
                WritingMode::Vertical => (-up, size),
            };
            let frame = Frame::along(direction);
            let Point { x, y: baseline } = frame.place(transform * Point::ZERO);
            let extent = Extent::new(x, x + width.max(0.0));
            let placed = Glyph { frame, extent, baseline, size, bold, ink, starts_run: index == 0, ..Glyph::default() };
            match self.text_of(character, symbols) {
                BfString::Char(c) => self.glyphs.push(placed, c.encode_utf8(&mut [0; 4])),
                BfString::String(text) => self.glyphs.push(placed, &text),
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.picture_area += props.transform.determinant().abs() * pixels.area();
        self.canvas.paint(props.transform.transform_rect_bbox(pixels), Fill::Picture, self.glyphs.text.len());
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.actual_texts.push(properties.and_then(|properties| annotations::string(properties, b"ActualText")));
    }

    fn end_marked_content(&mut self) {
        self.actual_texts.pop();
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let scale = props.transform.determinant().abs().sqrt();
        let pen = match mode {
            DrawMode::Invisible => return,
            DrawMode::Fill(_) => None,
            DrawMode::Stroke(pen) | DrawMode::FillAndStroke(_, pen) => Some(scale * f64::from(pen.line_width)),
        };
        let (path, ink, after) = (props.transform * path, ink(&props), self.glyphs.text.len());
        self.drawing.add(&path, pen, matches!(ink, Ink::Solid([250..=255, 250..=255, 250..=255]) | Ink::Invisible));
        match (ink, pen) {
            (Ink::Invisible, _) => {}
            (_, Some(..=THICKEST_RULE)) if matches!(mode, DrawMode::Stroke(_)) => {}
            (_, Some(pen)) => self.canvas.paint(path.bounding_box().inset(pen / 2.0), Fill::Other, after),
            (Ink::Solid(colour), None) => self.canvas.fill_path(&path, Fill::Solid(colour), after),
            (Ink::Other, None) => self.canvas.fill_path(&path, Fill::Other, after),
        }
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.canvas.push_clip(&clip.path);
    }

    fn pop_clip(&mut self) {
        self.canvas.pop_clip();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        self.canvas.push_group(opacity == 1.0 && mask.is_none() && blend == BlendMode::Normal);
    }

    fn pop_transparency_group(&mut self) {
        self.canvas.pop_group();
    }
}

fn ink(props: &DrawProps) -> Ink {
    let Paint::Color(colour) = &props.paint else { return Ink::Other };
    match colour.to_rgba().to_rgba8() {
        [.., 0] => Ink::Invisible,
        [red, green, blue, 255] if props.soft_mask.is_none() && props.blend_mode == BlendMode::Normal => {
            Ink::Solid([red, green, blue])
        }
        _ => Ink::Other,
    }
}

/// Where a step across and a step up go.
fn axes(transform: Affine) -> (Vec2, Vec2) {
    let [a, b, c, d, ..] = transform.as_coeffs();
    (Vec2::new(a, b), Vec2::new(c, d))
}
