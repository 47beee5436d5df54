//! PPTX: each slide's text, tables and chart data, and then its speaker's notes.

use anyhow::Result;
use indexmap::IndexSet;
use office_oxide::{
    DocumentFormat,
    ir::{DocumentIR, Element, Section},
};

use super::{html, limits, office, split::UnsplitText};
use crate::domain::{Document, Unit};

pub fn read(bytes: &[u8]) -> Result<Document> {
    let mut deck = office::open(bytes, DocumentFormat::Pptx)?.to_ir();
    let slides = std::mem::take(&mut deck.sections);
    let (mut draft, mut omissions) = (UnsplitText::default(), IndexSet::new());
    let length = slides.len() as u32;
    for (number, mut slide) in (1..).zip(slides) {
        let has_pictures = slide.elements.iter().any(|element| matches!(element, Element::Image(_)));
        omissions.extend(has_pictures.then(|| html::PICTURES_UNREAD.into()));
        let label = if slide.hidden { "<p>(Hidden slide)</p>" } else { "" };
        let notes = slide.speaker_notes.take().map(|elements| Section { elements, ..Section::default() });
        let notes = notes.map(|notes| format!("<p>Speaker notes:</p>{}", to_html(&mut deck, notes)));
        let page = html::parse(&format!("{}{label}{}", to_html(&mut deck, slide), notes.unwrap_or_default()))?;
        omissions.extend(page.omissions());
        page.write(&mut draft, || number);
        limits::check_text(draft.bytes())?;
    }
    Ok(Document { omissions: Vec::from_iter(omissions), ..draft.finish(Unit::Slide, length) })
}

fn to_html(deck: &mut DocumentIR, section: Section) -> String {
    deck.sections = vec![section];
    deck.to_html()
}
