//! PDF: the text of each page, and which pages have little or none.

mod layout;
mod page;
mod streams;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use hayro_interpret::{
    InterpreterCache,
    hayro_syntax::{DecryptionError, LoadPdfError, Pdf, object::Dict},
};
use rayon::prelude::*;

use self::page::PageText;
use super::{headings, limits, panics::guarded, places, split::UnsplitText};
use crate::domain::{Document, Unit};

/// Type this much larger than the body's makes a heading.
const HEADING_SCALE: f64 = 1.15;

pub fn read(bytes: Vec<u8>) -> Result<Document> {
    let pdf = open(bytes)?;
    streams::check(&pdf)?;
    let pages = extract(&pdf)?;
    let numbers = |wanted: fn(&PageText) -> bool| -> Vec<u32> {
        (1..).zip(&pages).filter(|(_, page)| wanted(page)).map(|(number, _)| number).collect()
    };
    let pages_without_text = numbers(|page| page.lines.is_empty());
    if pages_without_text.len() == pages.len() {
        ensure!(
            numbers(PageText::is_garbled).is_empty(),
            "its fonts do not say which letters they draw; run OCR on it first"
        );
        bail!("none of its pages has text; if it is a scan, run OCR on it first");
    }
    let omissions = [
        ("the pictures that fill", numbers(PageText::is_stamped_scan), "were not read"),
        ("some text on", numbers(PageText::is_garbled), "could not be decoded"),
    ];
    let omissions = omissions.iter().filter(|(_, pages, _)| !pages.is_empty());
    let omissions =
        omissions.map(|(before, pages, after)| format!("{before} {} {after}", places::pages(pages))).collect();
    Ok(Document { pages_without_text, omissions, ..draft(&pages).finish(Unit::Page, pages.len() as u32) })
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
    let pages = pdf.pages().par_iter().map_init(InterpreterCache::new, |cache, page| {
        let text = guarded(|| Ok(page::read(page, cache)))?;
        let more = text.lines.iter().map(|line| line.text.len()).sum();
        limits::check_text(bytes.fetch_add(more, Relaxed) + more)?;
        Ok(text)
    });
    pages.collect()
}

fn draft(pages: &[PageText]) -> UnsplitText {
    let lines: Vec<_> =
        (1..).zip(pages).flat_map(|(number, page)| page.lines.iter().map(move |line| (number, line))).collect();
    let texts: Vec<_> = lines.iter().map(|(_, line)| line.text.as_str()).collect();
    let mut sizes: Vec<_> =
        lines.iter().flat_map(|(_, line)| std::iter::repeat_n(line.size, line.text.len() / 16)).collect();
    sizes.sort_by(f64::total_cmp);
    let body = sizes.get(sizes.len() / 2).copied().unwrap_or(f64::INFINITY);
    let is_large = |index: usize| lines[index].1.size >= HEADING_SCALE * body;
    let headings = headings::guess(&texts, is_large);
    // A large title may be wrapped.
    let continues = |index: usize| index > 0 && is_large(index) && lines[index - 1].1.size == lines[index].1.size;
    let mut draft = UnsplitText::default();
    for (index, (number, line)) in lines.iter().enumerate() {
        if !continues(index) && headings.binary_search(&index).is_ok() {
            let wrapped = (index + 1..lines.len()).take_while(|next| continues(*next)).count();
            // More lines than a title has are a body in larger type.
            if wrapped < 3 {
                draft.head(&texts[index..=index + wrapped].join(" "));
            }
        }
        draft.extend(*number, &line.text);
    }
    draft
}
