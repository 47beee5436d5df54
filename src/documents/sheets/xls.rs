//! XLS. The library gives the values. How they are shown is taken from the file's records, as [MS-XLS] lays them out.

use std::{collections::HashMap, io::Cursor};

use anyhow::{Context, Result};
use office_oxide::{DocumentFormat, cfb::CfbReader, xls};

use super::{
    numbers::Numbers,
    sheet::{Sheet, Workbook, styled},
};
use crate::{documents::office, domain::Document};

const STREAM: &str = "Workbook";

const EOF: u16 = 0x0a;
const DATE_1904: u16 = 0x22;
const FONT: u16 = 0x31;
const COL_INFO: u16 = 0x7d;
const BOUND_SHEET: u16 = 0x85;
const XF: u16 = 0xe0;
const ROW: u16 = 0x208;
const FORMAT: u16 = 0x41e;
const OBJ: u16 = 0x5d;

pub fn is_workbook(bytes: &[u8]) -> bool {
    CfbReader::new(Cursor::new(bytes)).is_ok_and(|file| file.has_root_entry(STREAM))
}

pub fn read(name: &str, bytes: &[u8]) -> Result<Vec<Document>> {
    let opened = office::open(bytes, DocumentFormat::Xls)?;
    let book = opened.as_xls().context("it is corrupt")?;
    let mut workbook = Workbook::new(name, book.sheets.len())?;
    let stream = CfbReader::new(Cursor::new(bytes))?.open_stream(STREAM)?;
    let globals = Globals::read(&stream);
    for source in &book.sheets {
        let start = globals.sheet_starts.get(&source.name).and_then(|start| stream.get(*start..));
        workbook.add(&source.name, source.hidden, |sheet| {
            records(start.unwrap_or_default()).for_each(|record| note_layout(sheet, record));
            fill(sheet, source, &globals)
        })?;
    }
    if let Some(first) = workbook.documents.first_mut().filter(|_| globals.has_marked_fonts) {
        let doubt = "where only part of a cell is struck out or raised, its marks may be wrong; save it as XLSX";
        first.omissions.push(doubt.into());
    }
    Ok(workbook.documents)
}

fn fill(sheet: &mut Sheet, source: &xls::Sheet, globals: &Globals) -> Result<()> {
    for (row, (values, styles)) in (0..).zip(source.rows.iter().zip(&source.xf)) {
        for (column, (value, style)) in (0..).zip(values.iter().zip(styles)) {
            let style = globals.styles.get(usize::from(*style));
            let text = match (value, style) {
                (xls::CellValue::Number(number), Some(style)) => style.numbers.show(*number),
                _ => value.as_text(),
            };
            sheet.put((row, column), &styled(&text, style.is_some_and(|style| style.struck)))?;
        }
    }
    for &(top, bottom, left, right) in &source.merged_cells {
        sheet.merges.insert((top.into(), left.into()), (bottom.into(), right.into()));
    }
    source.comments.iter().try_for_each(|note| sheet.put_comment((note.row.into(), note.col.into()), &note.text))
}

fn note_layout(sheet: &mut Sheet, record: Record) {
    const COMMENT_OR_FILTER: [u16; 2] = [0x19, 0x14];
    match record.kind {
        ROW if record.word(12) & 0x20 != 0 => drop(sheet.hidden_rows.insert(record.word(0).into())),
        COL_INFO if record.word(8) & 1 != 0 => sheet.hide_columns(record.word(0).into(), record.word(2).into()),
        OBJ if !COMMENT_OR_FILTER.contains(&record.word(4)) => sheet.has_drawings = true,
        _ => {}
    }
}

#[derive(Default)]
struct Globals {
    styles: Vec<CellStyle>,
    /// Where in the stream each sheet's records start, by its name.
    sheet_starts: HashMap<String, usize>,
    /// Whether any font is struck out, raised or lowered.
    has_marked_fonts: bool,
}

struct CellStyle {
    numbers: Numbers,
    struck: bool,
}

impl Globals {
    fn read(stream: &[u8]) -> Self {
        let all = |kind| records(stream).filter(move |record| record.kind == kind);
        let counts_from_1904 = all(DATE_1904).any(|record| record.word(0) == 1);
        let codes: HashMap<_, _> = all(FORMAT).map(|record| (record.word(0), record.text(4, record.word(2)))).collect();
        let struck: Vec<_> = all(FONT).map(|font| font.word(2) & 8 != 0).collect();
        let style = |record: Record| {
            // No font has the number 4.
            let (font, format) = (record.word(0) - u16::from(record.word(0) > 4), record.word(2));
            CellStyle {
                numbers: Numbers::new(format.into(), codes.get(&format).map(String::as_str), counts_from_1904),
                struck: struck.get(usize::from(font)) == Some(&true),
            }
        };
        let start = |record: Record| {
            (record.text(7, record.word(6) & 0xff), usize::from(record.word(0)) | usize::from(record.word(2)) << 16)
        };
        Self {
            styles: all(XF).take(u16::MAX.into()).map(style).collect(),
            sheet_starts: all(BOUND_SHEET).map(start).collect(),
            has_marked_fonts: struck.contains(&true) || all(FONT).any(|font| font.word(8) != 0),
        }
    }
}

#[derive(Clone, Copy)]
struct Record<'a> {
    kind: u16,
    data: &'a [u8],
}

impl Record<'_> {
    /// 0 past the end.
    fn word(self, at: usize) -> u16 {
        self.data.get(at..at + 2).map_or(0, |bytes| u16::from_le_bytes([bytes[0], bytes[1]]))
    }

    /// A flag says whether each character has one byte or two.
    fn text(self, at: usize, length: u16) -> String {
        let Some([flags, bytes @ ..]) = self.data.get(at..) else { return String::new() };
        let units = bytes.chunks_exact(1 + usize::from(flags & 1)).take(length.into());
        let units: Vec<_> = units.map(|unit| u16::from_le_bytes([unit[0], *unit.get(1).unwrap_or(&0)])).collect();
        String::from_utf16_lossy(&units)
    }
}

/// Up to the end of the part that they start in.
fn records(mut stream: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let (&[a, b, c, d], rest) = stream.split_first_chunk()?;
        let (data, rest) = rest.split_at_checked(u16::from_le_bytes([c, d]).into())?;
        stream = rest;
        Some(Record { kind: u16::from_le_bytes([a, b]), data }).filter(|record| record.kind != EOF)
    })
}
