//! Which font a glyph is in. The interpreter tells only which font program drew it, so each font is made to draw one.

use std::collections::{HashMap, HashSet};

use hayro_interpret::{
    font::{Glyph, GlyphId, GlyphRun},
    hayro_cmap::BfString,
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

/// What a font says of one glyph.
#[derive(Clone)]
pub struct Character {
    pub code: u32,
    /// In thousandths of the glyph's size.
    pub advance: Option<f32>,
    pub text: Option<BfString>,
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
    /// A font or a form is missing or could not be loaded, so its text may never have been drawn.
    pub lacks_resource: bool,
    forms: HashSet<ObjRef>,
    /// For each program, the glyphs last seen, by the low byte of their codes.
    characters: HashMap<u128, Vec<Option<(GlyphId, Character)>>>,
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

    /// For each glyph of a run. They are remembered, since the interpreter looks each up by name, which is slow.
    pub fn characters(&mut self, run: &GlyphRun) -> Vec<Character> {
        let look_up =
            |glyph: &Glyph| Character { code: glyph.char_code(), advance: advance(glyph), text: glyph.as_unicode() };
        let is_of_one_font = |program: &u128| self.by_program.get(program).is_some_and(|faces| faces.len() == 1);
        let Some(program) = program(run).filter(is_of_one_font) else {
            return run.glyphs().iter().map(|glyph| look_up(glyph)).collect();
        };
        let seen = self.characters.entry(program).or_insert_with(|| vec![None; 256]);
        let mut recall = |glyph: &Glyph| {
            let Glyph::Outline(outline) = glyph else { return look_up(glyph) };
            let (id, code) = (outline.glyph_id(), glyph.char_code());
            let slot = &mut seen[usize::from(code as u8)];
            slot.take_if(|(other, character)| (*other, character.code) != (id, code));
            slot.get_or_insert_with(|| (id, look_up(glyph))).1.clone()
        };
        run.glyphs().iter().map(|glyph| recall(glyph)).collect()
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

fn advance(glyph: &Glyph) -> Option<f32> {
    match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    }
}
