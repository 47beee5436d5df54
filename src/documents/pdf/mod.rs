//! PDF: the text of each page, and where it cannot be trusted.
//!
//! `page` gathers glyphs, `lines` joins them, `margins` sets running headers aside, `layout` finds tables and columns,
//! and `writer` puts it all under the headings that `titles` finds.

mod annotations;
mod band;
mod bidi;
mod canvas;
mod columns;
mod doubts;
mod drawing;
mod fonts;
mod fractions;
mod geometry;
mod glyphs;
mod layout;
mod lines;
mod margins;
mod page;
mod phrase;
mod rows;
mod streams;
mod table;
mod titles;
mod writer;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use hayro_interpret::{
    InterpreterCache,
    hayro_syntax::{DecryptionError, LoadPdfError, Pdf, object::Dict},
};
use rayon::prelude::*;

use self::{doubts::Doubt, fonts::FontCache, page::PageText};
use super::{limits, panics::guarded};
use crate::domain::{Document, Unit};

pub fn read(bytes: Vec<u8>) -> Result<Document> {
    let pdf = open(bytes)?;
    streams::check(&pdf)?;
    let pages = extract(&pdf)?;
    let blank = (1..).zip(&pages).filter(|(_, page)| page.bytes == 0);
    let pages_without_text: Vec<_> = blank.map(|(number, _)| number).collect();
    if pages_without_text.len() == pages.len() {
        let is_garbled = pages.iter().any(|page| page.doubts.contains(&Doubt::Garbled));
        ensure!(!is_garbled, "its fonts do not say which letters they draw; run OCR on it first");
        bail!("none of its pages has text; if it is a scan, run OCR on it first");
    }
    let length = pages.len() as u32;
    let (draft, doubts) = writer::draft(&lay_out(pages)?);
    Ok(Document { pages_without_text, omissions: doubts::notes(doubts), ..draft.finish(Unit::Page, length) })
}

/// The parser makes what it can of a damaged file, so a loss of pages has to be looked for.
fn open(bytes: Vec<u8>) -> Result<Pdf> {
    let last = |word: &[u8]| bytes.windows(word.len()).rposition(|window| window == word);
    let cut_short = last(b"%%EOF") < last(b"endobj");
    let pdf = match Pdf::new(bytes) {
        Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected)) => {
            bail!("it is encrypted with a password; save a copy without one")
        }
        Err(LoadPdfError::Decryption(cause)) => bail!("it is encrypted ({cause}); save a copy that is not"),
        _ if cut_short => bail!("it is corrupt: its end is missing"),
        Err(LoadPdfError::Invalid) => bail!("it is corrupt, or not a PDF"),
        Ok(pdf) => pdf,
    };
    let found = pdf.pages().len();
    ensure!(found <= limits::PAGES, "it has {found} pages, over the limit of {}", limits::PAGES);
    let tree = pdf.xref().get::<Dict>(pdf.xref().root_id()).and_then(|root| root.get::<Dict>(b"Pages"));
    let Some(tree) = tree else { bail!("it is corrupt: its list of pages is missing") };
    let stated = tree.get::<usize>(b"Count").unwrap_or(found);
    ensure!(found >= stated, "it is corrupt: only {found} of its {stated} pages are there");
    Ok(pdf)
}

/// Reads the pages on every core, and stops once there is too much text.
fn extract(pdf: &Pdf) -> Result<Vec<PageText>> {
    let bytes = AtomicUsize::new(0);
    let pages = pdf.pages().par_iter().map_init(
        || (InterpreterCache::new(), FontCache::new()),
        |(cache, fonts), page| {
            let text = guarded(|| Ok(page::read(page, cache, fonts)))?;
            limits::check_text(bytes.fetch_add(text.bytes, Relaxed) + text.bytes)?;
            Ok(text)
        },
    );
    pages.collect()
}

fn lay_out(mut pages: Vec<PageText>) -> Result<Vec<writer::Page>> {
    let main_lines = pages.iter_mut().map(|page| page.layers.first_mut().map(|layer| &mut layer.lines));
    let margins = margins::take(main_lines.collect());
    let arrange = |(page, margins): (PageText, Vec<String>)| {
        guarded(|| {
            let (blocks, doubt) = layout::blocks(&page.layers);
            let doubts = page.doubts.into_iter().chain(doubt).collect();
            Ok(writer::Page { blocks, notes: [page.notes, margins].concat(), doubts })
        })
    };
    pages.into_par_iter().zip(margins).map(arrange).collect()
}
