//! DOCX: finds the parts of the package that hold text, and reads them in turn.

mod body;
mod math;
mod numbering;
mod shading;
mod styles;
mod table;

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail};
use zip::{ZipArchive, result::ZipError};

pub(super) use self::numbering::spell;
use self::{body::Reader, numbering::Numbering, styles::Styles};
use super::{
    limits::{self, OFFICE_UNPACKED_BYTES},
    xml::{self, attribute},
};
use crate::domain::Document;

const NOT_WORD: &str = "it is a zip archive, not DOCX; unpack it first";

pub fn read(bytes: &[u8]) -> Result<Document> {
    let mut package = Package { archive: ZipArchive::new(Cursor::new(bytes)).context("it is corrupt")?, unpacked: 0 };
    if package.archive.index_for_name("_rels/.rels").is_none() {
        bail!(NOT_WORD);
    }
    let main = package.related("", &["officeDocument"])?.into_iter().find(|name| name.starts_with("word/"));
    let main = main.context(NOT_WORD)?;
    let kinds = ["styles", "numbering", "footnotes", "endnotes", "comments", "header", "footer"];
    let names = package.related(&main, &kinds)?;
    let texts = [main].iter().chain(&names).map(|name| package.part(name)).collect::<Result<Vec<_>>>()?;
    let parts = texts.iter().map(|text| xml::parse(text)).collect::<Result<Vec<_>>>()?;
    let roots: Vec<_> = parts.iter().map(roxmltree::Document::root_element).collect();
    let root = |name| roots.iter().copied().find(|root| root.has_tag_name(name));

    let styles = Styles::new(&roots);
    let mut reader = Reader::new(&styles, Numbering::new(root("numbering"), &styles), &roots);
    reader.body(roots[0])?;
    reader.margins(&roots)?;
    Ok(reader.finish())
}

struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    unpacked: u64,
}

impl Package<'_> {
    fn part(&mut self, name: &str) -> Result<String> {
        let corrupt = || format!("it is corrupt: {name}");
        let file = match self.archive.by_name(name) {
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                bail!("it is encrypted with a password; save a copy without one")
            }
            file => file.with_context(corrupt)?,
        };
        let size = file.size();
        self.unpacked = self.unpacked.saturating_add(size);
        limits::check_unpacked(self.unpacked, OFFICE_UNPACKED_BYTES)?;
        // One that is longer than it says is cut, and so fails to parse.
        let mut bytes = Vec::new();
        file.take(size + 1).read_to_end(&mut bytes).with_context(corrupt)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
    }

    /// The names of the parts of these kinds that a part refers to.
    fn related(&mut self, part: &str, kinds: &[&str]) -> Result<Vec<String>> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let name = format!("{folder}_rels/{file}.rels");
        if self.archive.index_for_name(&name).is_none() {
            return Ok(Vec::new());
        }
        let text = self.part(&name)?;
        let relationships = xml::parse(&text)?;
        let target = |relationship| {
            let kind = attribute(relationship, "Type")?.rsplit('/').next()?;
            let target = attribute(relationship, "Target").filter(|_| kinds.contains(&kind))?;
            Some(target.strip_prefix('/').map_or_else(|| format!("{folder}{target}"), str::to_owned))
        };
        Ok(relationships.root_element().children().filter_map(target).collect())
    }
}
