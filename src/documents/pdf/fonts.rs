//! Which font a glyph is in. The interpreter tells only which font program drew it, so each font is made to draw one.

use std::collections::{HashMap, HashSet};

use hayro_interpret::{
    font::{Glyph, GlyphRun},
    hayro_syntax::{
        content::{TypedIter, ops::TypedInstruction},
        object::{Dict, Name, ObjRef},
        page::{Page, Resources},
    },
};

use crate::{documents::symbols::SymbolFont, regex};

/// Forms may hold forms.
const DEEPEST_FORM: usize = 16;

#[derive(Clone, Default)]
pub struct Face {
    pub bold: bool,
    pub symbols: Option<SymbolFont>,
    /// It is not embedded, so another font is stretched to its widths.
    pub is_stretched: bool,
    /// Of a symbol font, by code.
    widths: HashMap<u32, f32>,
}

/// The fonts seen so far in a file, each with its program's key.
pub type FontCache = HashMap<ObjRef, Option<(u128, Face)>>;

/// Draws these operations, and gives the key of the font program that they used.
pub type Probe<'p, 'a> = &'p dyn Fn(&[u8], &Resources<'a>) -> Option<u128>;

/// Those of one page.
#[derive(Default)]
pub struct Fonts {
    /// Fonts that are not embedded may share a stand-in.
    by_program: HashMap<u128, Vec<Face>>,
    /// The page names a font or a form that is not there. The interpreter gives no warning of that.
    pub lacks_resource: bool,
    forms: HashSet<ObjRef>,
}

impl Fonts {
    pub fn of<'a>(page: &Page<'a>, cache: &mut FontCache, probe: Probe<'_, 'a>) -> Self {
        let mut fonts = Self::default();
        fonts.scan(page.typed_operations(), page.resources(), cache, probe, 0);
        fonts
    }

    fn scan<'a>(
        &mut self,
        mut operations: TypedIter,
        resources: &Resources<'a>,
        cache: &mut FontCache,
        probe: Probe<'_, 'a>,
        depth: usize,
    ) {
        let mut seen = HashSet::new();
        while let Some(operation) = operations.next() {
            match operation {
                TypedInstruction::TextFont(font) if seen.insert(font.0.to_vec()) => {
                    self.add(font.0, resources, cache, probe)
                }
                TypedInstruction::XObject(object) => {
                    let stream = resources.get_x_object(object.0);
                    self.lacks_resource |= stream.is_none();
                    let is_new = resources.x_objects.get_ref(&**object.0).is_some_and(|id| self.forms.insert(id));
                    let form =
                        stream.filter(|stream| stream.dict().get::<Name>(b"Subtype").as_deref() == Some(b"Form"));
                    if let Some(form) = form.filter(|_| is_new && depth < DEEPEST_FORM)
                        && let Ok(content) = form.decoded()
                    {
                        let own = form.dict().get::<Dict>(b"Resources").map(Resources::new);
                        self.scan(TypedIter::new(&content), own.as_ref().unwrap_or(resources), cache, probe, depth + 1);
                    }
                }
                _ => {}
            }
        }
    }

    fn add<'a>(&mut self, name: &Name, resources: &Resources<'a>, cache: &mut FontCache, probe: Probe<'_, 'a>) {
        let Some(font) = resources.get_font(name) else { return self.lacks_resource = true };
        let identify = || {
            let escaped: String = name.iter().map(|byte| format!("#{byte:02x}")).collect();
            Some((probe(format!("BT /{escaped} 1 Tf <0141> Tj ET").as_bytes(), resources)?, Face::new(&font)))
        };
        let known = match resources.fonts.get_ref(&**name) {
            Some(id) => cache.entry(id).or_insert_with(identify).clone(),
            None => identify(),
        };
        if let Some((program, face)) = known {
            self.by_program.entry(program).or_default().push(face);
        }
    }

    pub fn face(&self, run: &GlyphRun) -> Option<&Face> {
        let faces = self.by_program.get(&program(run)?)?;
        let has_widths = |face: &&Face| {
            run.glyphs()
                .iter()
                .all(|glyph| advance(glyph).is_some_and(|width| face.widths.get(&glyph.char_code()) == Some(&width)))
        };
        faces.iter().find(has_widths).or_else(|| faces.iter().min_by_key(|face| (face.symbols.is_some(), face.bold)))
    }
}

impl Face {
    fn new(font: &Dict) -> Self {
        let name = font.get::<Name>(b"BaseFont");
        let name = name.as_ref().map_or("", |name| name.as_str());
        let symbols = SymbolFont::named(name);
        let first = font.get::<u16>(b"FirstChar").unwrap_or(0);
        let widths = symbols.and_then(|_| font.get::<Vec<f32>>(b"Widths")).unwrap_or_default();
        let bold = regex!("(?i:bold|black|heavy|demi)|CMBX|-Medi$").is_match(name);
        let is_embedded = font
            .get::<Dict>(b"FontDescriptor")
            .is_some_and(|about| about.keys().any(|key| key.starts_with(b"FontFile")));
        Self {
            bold,
            symbols,
            is_stretched: !is_embedded && font.contains_key(b"Widths"),
            widths: (first.into()..).zip(widths).collect(),
        }
    }
}

pub fn program(run: &GlyphRun) -> Option<u128> {
    match &**run.glyphs().first()? {
        Glyph::Outline(glyph) => Some(glyph.identifier().font_key()),
        Glyph::Type3(_) => None,
    }
}

/// In thousandths of the glyph's size.
pub fn advance(glyph: &Glyph) -> Option<f32> {
    match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    }
}
