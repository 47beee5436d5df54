//! What was added to a page afterwards: comments, filled-in fields and strike-outs.

use hayro_interpret::{
    hayro_syntax::{
        object::{self, Array, Dict, Name},
        page::Page,
    },
    kurbo::{Line, Point},
};

fn annotations<'a>(page: &Page<'a>) -> Vec<Dict<'a>> {
    page.raw().get::<Array>(b"Annots").iter().flat_map(Array::iter::<Dict>).collect()
}

pub fn notes(page: &Page) -> Vec<String> {
    let mut notes: Vec<_> = annotations(page).iter().filter_map(note).collect();
    notes.dedup();
    notes
}

/// The line through the middle of each stretch that is marked as struck out.
pub fn strike_outs(page: &Page) -> Vec<Line> {
    let mut lines = Vec::new();
    for annotation in annotations(page) {
        if annotation.get::<Name>(b"Subtype").as_deref() != Some(b"StrikeOut") {
            continue;
        }
        let corners = |[x0, y0, x1, y1]: [f64; 4]| vec![x0, y1, x1, y1, x0, y0, x1, y0];
        let quads = annotation.get::<Vec<f64>>(b"QuadPoints").or_else(|| annotation.get(b"Rect").map(corners));
        for quad in quads.unwrap_or_default().chunks_exact(8) {
            let [a, b, c, d] = [0, 2, 4, 6].map(|at| Point::new(quad[at], quad[at + 1]));
            // Producers differ in the order of the last two corners.
            let (c, d) = if a.distance(c) < a.distance(d) { (c, d) } else { (d, c) };
            lines.push(Line::new(a.midpoint(c), b.midpoint(d)));
        }
    }
    lines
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
pub fn string(dict: &Dict, key: &[u8]) -> Option<String> {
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
